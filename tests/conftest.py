import os
import shutil
import sys
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import settings

from annotator.admin.init import create_workspace
from annotator.db.database import Database
from annotator.importing.demo import write_rendered
from annotator.workspace import Workspace
from benchmarks import services
from ml.pupil import Kind
from tests.lab import Lab

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="Fail a test that would be skipped.")
    parser.addoption("--postgresql", action="store_true", help="Run on PostgreSQL what would run on SQLite alone.")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        on_postgresql = item.callspec.params.get("any_lab") == "postgresql" if hasattr(item, "callspec") else False
        if on_postgresql or {"browser", "postgresql", "redis_url"} & set(item.fixturenames):
            item.add_marker("slow")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"Not allowed to skip: {report.longrepr[-1]}"
    return report


@pytest.fixture(autouse=True)
def own_environment(monkeypatch):
    for name in [name for name in os.environ if name.startswith("ANNOTATOR_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


@pytest.fixture
def lab(request, tmp_path, monkeypatch):
    """An empty workspace, which is also the current folder."""
    on_postgresql = request.config.getoption("--postgresql") and not request.node.get_closest_marker("sqlite")
    yield from _lab(request, tmp_path, monkeypatch, on_postgresql)


@pytest.fixture(params=["sqlite", "postgresql"])
def any_lab(request, tmp_path, monkeypatch):
    """The same, once on each database."""
    yield from _lab(request, tmp_path, monkeypatch, request.param == "postgresql")


def _lab(request, tmp_path, monkeypatch, on_postgresql):
    if on_postgresql:
        monkeypatch.setenv("ANNOTATOR_DATABASE_URL", services.new_database(request.getfixturevalue("postgresql")))
    shutil.copytree(request.getfixturevalue("blank"), tmp_path / "workspace")
    lab = Lab(Workspace(tmp_path / "workspace"), tmp_path)
    monkeypatch.chdir(lab.root)
    yield lab
    lab.close()


@pytest.fixture(scope="session")
def blank(tmp_path_factory):
    """Copying a workspace is quicker than making one."""
    create_workspace(root := tmp_path_factory.mktemp("blank"))
    Workspace(root, sqlite=True).database.close()
    return root


@pytest.fixture(scope="session")
def postgresql():
    if not services.INITDB:
        pytest.skip("PostgreSQL is not installed")
    with services.postgresql("-F") as server:
        with closing(Database(f"{server.url}/template1")) as template:  # which each new database is a copy of
            template.upgrade()
        yield server.url


@pytest.fixture
def redis_url():
    if not shutil.which("redis-server"):
        pytest.skip("Redis is not installed")
    with services.redis() as server:
        yield server.url


@pytest.fixture(scope="session")
def eyes(tmp_path_factory):
    """Sixty rendered close-ups of six subjects, with their labels. Do not change the folder."""
    folder = tmp_path_factory.mktemp("eyes")
    write_rendered(folder, Kind.EYE, 60, 60)
    return folder


@pytest.fixture(scope="session")
def faces(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faces")
    write_rendered(folder, Kind.FACE, 8, 8)
    return folder


@pytest.fixture
def few(eyes, tmp_path):
    """A folder of a.png, b.png and c.png, 320 x 240, without a table."""
    folder = tmp_path / "few"
    folder.mkdir()
    for name, image in zip("abc", sorted(eyes.rglob("*.png")), strict=False):
        shutil.copy(image, folder / f"{name}.png")
    return folder


@pytest.fixture
def mixed(any_lab, few):
    rows = ['a.png,ann,open,50,60,10,10,"say ""hi"""', "b.png,007,closed,,,,,Up", "c.png,,,,,,,up"]
    (few / "labels.csv").write_text("\n".join(["image,subject,state,x,y,rx,ry,gaze", *rows]))
    any_lab.add(few)
    return any_lab
