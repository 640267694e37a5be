"""The wheel and the manual."""

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from annotator.cli import main
from annotator.db.filters import FILTERS
from annotator.settings import Settings

CHECKOUT = Path(__file__).parents[2]
MANUAL = "".join(path.read_text() for path in (CHECKOUT / "README.md", *CHECKOUT.glob("docs/*.md")))


@pytest.mark.slow
def test_the_wheel_runs_outside_the_checkout(tmp_path, few):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, CHECKOUT]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    script = f"""
import annotator, ml, pathlib
from annotator.cli import main
from annotator.settings import ASSETS
from annotator.accounts.links import first_link
from annotator.web.app import create_app
from annotator.workspace import Workspace
assert all("/site/" in str(place) for place in (annotator.__file__, ml.__file__, ASSETS))
main(["init", "ws"], standalone_mode=False)
main(["import", {str(few)!r}, "--dataset", "set", "--workspace", "ws"], standalone_mode=False)
workspace = Workspace(pathlib.Path("ws"))
workspace.address_file.write_text("http://localhost")
client = create_app(workspace).test_client()
client.get(first_link(workspace))
print([client.get(path).status_code for path in ("/datasets/set/label", "/static/pages/label/main.js")])
print(list(client.get("/api/datasets/set/queue").json["frames"][0]["proposal"]["eyes"]))
"""
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    said = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment, text=True)
    assert said.splitlines()[-2:] == ["[200, 200]", "['only']"]
    assert (tmp_path / "ws/dvc.yaml").read_text() == (CHECKOUT / "dvc.yaml").read_text()


def test_the_server_and_the_worker_load_no_torch_and_no_telemetry():
    script = (
        "import os, sys, annotator.web.server, annotator.worker.app, annotator.worker.run, ml.models.fast.predictor;"
    )
    script += "print('torch' in sys.modules, os.environ['ORT_DISABLE_TELEMETRY'])"
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "0"}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True) == "False 1\n"


def test_the_manual_names_every_command_option_setting_filter_and_api_route(lab):
    words = [f"annotator {name}" for name in main.commands]
    for command in main.commands.values():
        words += [p.opts[0] for p in command.params if p.opts[0].startswith("--") and not p.hidden]
    words += [f"ANNOTATOR_{name.upper()}" for name in Settings.__annotations__]
    for rule in lab.client(None).application.url_map.iter_rules():
        if rule.rule.startswith("/api/"):
            words.append(re.sub(r"<int.*?>", "ID", rule.rule).replace("<name>", "NAME"))
    assert [word for word in words if not is_in_manual(word)] == []
    assert [name for name in FILTERS if not re.search(rf"`{name}[=`]", MANUAL)] == []
    assert not is_in_manual("annotator imp")
    assert not is_in_manual("/api/frames/ID")


def is_in_manual(word):
    """As a whole word: `--every` is not found in `--every-other`, nor a route in one that goes on from it."""
    return bool(re.search(rf"(?<![\w-]){re.escape(word)}(?![\w/-])", MANUAL))


def test_pages_load_nothing_from_elsewhere():
    files = [path for folder in ("templates", "static") for path in (CHECKOUT / folder).rglob("*.*")]
    assert len(files) > 30
    files = [path for path in files if "vendor" not in path.parts]  # Their comments name their home pages.
    assert [path.name for path in files if re.search(r"https?://(?!www\.w3\.org/)", path.read_text())] == []


def test_only_one_module_writes_a_label():
    sources = {path.relative_to(CHECKOUT).as_posix(): path.read_text() for path in CHECKOUT.glob("annotator/**/*.py")}
    writes = re.compile(r"insert\(Revision\)|(?<!class )\bRevision\(|Revision.__table__.insert")
    assert [name for name, source in sources.items() if writes.search(source)] == ["annotator/db/labels.py"]
