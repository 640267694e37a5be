import subprocess
import sys

import pytest

from annotator.db.tables import Model
from tests.lab import read_rows


def test_help_and_predict_do_without_the_heavy_libraries(few, tmp_path):
    def imported(*arguments):
        command = [sys.executable, "-X", "importtime", "-m", "annotator", *map(str, arguments)]
        log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
        return {line.rpartition("|")[2].strip() for line in log.splitlines()}

    assert not imported("--help") & {"numpy", "sqlalchemy", "flask", "pydantic", "torch"}
    assert imported("predict", few, "--output", "out.csv") & {"onnxruntime", "torch", "celery"} == {"onnxruntime"}


def test_the_workspace_is_the_option_then_the_variable_then_the_folder(lab, few, monkeypatch):
    monkeypatch.chdir(few)
    assert "is not a workspace" in lab.add(few, status=1)
    monkeypatch.setenv("ANNOTATOR_WORKSPACE", str(lab.root))
    assert "Added 3" in lab.add(few)
    monkeypatch.setenv("ANNOTATOR_WORKSPACE", str(few))
    assert "Added 0" in lab.add(few, "--workspace", lab.root)
    assert "Added 0" in lab.run("--workspace", lab.root, "import", few, "--dataset", "set")


def test_init_overwrites_nothing(lab, few):
    (few / "params.yaml").write_text("mine")
    assert "in the way" in lab.run("init", few, status=1)
    (lab.root / "params.yaml").write_text("mine")
    lab.run("init", lab.root)
    assert (lab.root / "params.yaml").read_text() == (few / "params.yaml").read_text() == "mine"


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["export", "out", "--dataset", "sat"], "The workspace has: set"),
        (["export", "out", "--dataset", "set", "--format", "pdf"], "Choose from: table"),
        (["train", "--dataset", "set"], "no labels"),
        (["train", "--dataset", "set", "--model", "slow"], "Choose from: fast"),
        (["import", ".", "--dataset", "a;b"], "cannot name a dataset"),
        (["import", "nowhere", "--dataset", "set"], "no such file"),
        (["import", ".", "--dataset", "set"], "holds no images"),
        (["import", "../few", "--dataset", "set", "--kind", "face"], "is of kind eye"),
        (["import", "../few", "--dataset", "SET"], "only in case"),
        (["import", "../few", "--dataset", "set", "--prefix", "a.png"], "both a file and a folder"),
        (["predict", "../few", "--output", "../few/a.png"], "never replace"),
        (["link"], "annotator serve"),
    ],
)
def test_a_mistake_is_answered_with_its_fix(lab, few, arguments, advice):
    lab.add(few)
    assert advice in lab.run(*arguments, status=1)


def test_predict_writes_a_row_per_eye_and_never_over_labels(lab, eyes, faces):
    for folder, kind in ((eyes, "eye"), (faces, "face")):
        lab.run("predict", folder, "--kind", kind, "--output", "out.csv")
        rows, labels = read_rows(lab.root / "out.csv"), read_rows(folder / "labels.csv")
        assert [(row["image"], row.get("eye")) for row in rows] == [(row["image"], row.get("eye")) for row in labels]
        assert {row["source"] for row in rows} == {"predicted"}
    assert "never replace" in lab.run("predict", eyes, "--output", eyes / "labels.csv", status=1)


@pytest.mark.slow
@pytest.mark.parametrize("source", ["eyes", "faces"])
def test_a_model_is_trained_and_kept_unless_the_time_was_up_first(lab, source, request, monkeypatch):
    monkeypatch.setattr("annotator.cli.models._MOST_STEPS", 5)
    folder = request.getfixturevalue(source)
    lab.add(folder)
    lab.run("predict", folder, "--dataset", "set", "--output", "before.csv")
    assert "Allow --seconds" in lab.run("train", "--dataset", "set", "--seconds", 0.001, status=1)
    lab.run("train", "--dataset", "set")
    assert [model.steps for model in lab.records(Model)] == [0, 4 + 1]
    lab.client().post("/datasets/set/models/2")
    lab.run("predict", folder, "--dataset", "set", "--output", "after.csv")
    assert len(list(lab.workspace.models.iterdir())) == 1
    assert read_rows(lab.root / "before.csv") != read_rows(lab.root / "after.csv")


@pytest.mark.slow
def test_the_demo_is_made_once(lab):
    assert "demo: Added 300 frames" in lab.run("demo")
    assert lab.run("demo") == ""
