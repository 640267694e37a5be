"""Real git and DVC."""

import json
import shutil
import subprocess
from pathlib import Path

import ml.fast.train
from annotator.pipeline import cross_validate
from tests.lab import read_rows, save_of, send

CHECKOUT = Path(__file__).parents[2]


def run(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def shorten(root, folds):
    (root / "params.yaml").write_text(f"models: [fast]\nfolds: {{count: {folds}}}\ntrain: {{steps: 2, seed: 0}}\n")


def test_repro_versions_every_dataset_and_scores_those_that_can_be(lab, eyes, few):
    lab.add(eyes)
    lab.add(few, dataset="007")
    shorten(lab.root, 3)
    assert "007 is versioned, but gets no scores: it has 0 labels of 0 subjects" in run("dvc", "repro")
    assert read_rows(lab.root / "snapshots/set/labels.csv") == lab.rows()
    assert len(read_rows(lab.root / "snapshots/007/labels.csv")) == 3

    rows = read_rows(lab.root / "results/set/fast/predictions.csv")
    assert sorted(row["image"] for row in rows) == sorted(row["image"] for row in lab.rows())
    assert {row["fold"] for row in rows} == {"0", "1", "2"}
    assert len({(row["subject"], row["fold"]) for row in rows}) == 6
    metrics = json.loads(run("dvc", "metrics", "show", "--json"))[""]["data"]
    assert metrics["results/set/fast/metrics.json"]["data"]["good"] > 70

    assert "stage train" not in run("dvc", "repro")
    (lab.root / "face.png").write_bytes(b"biometric")
    run("git", "add", "--all")
    assert {Path(name).suffix for name in run("git", "ls-files").split()} == {"", ".yaml", ".lock", ".json"}
    assert run("dvc", "config", "core.analytics").strip() == "false"


def test_a_changed_label_changes_the_snapshots_table_alone(lab, eyes):
    def files():
        lab.run("stage", "snapshot", "set")
        return {path.name: path.read_bytes() for path in (lab.root / "snapshots").rglob("*.*")}

    lab.add(eyes)
    before, client = files(), lab.client()
    send(client, save_of(client.get("/api/datasets/set/frames/1").json, {"only": {"state": "hidden"}}))
    assert [name for name, content in files().items() if before[name] != content] == ["labels.csv"]
    shutil.rmtree(lab.workspace.home)
    assert files()["labels.csv"].count(b"\n") == 61  # A clone without the database keeps its snapshot.


def test_a_fold_trains_on_no_frame_of_its_own_subjects(lab, eyes, monkeypatch):
    lab.add(eyes)
    for stage in ("snapshot", "folds"):
        lab.run("stage", stage, "set")
    taught = []
    monkeypatch.setattr(
        ml.fast.train, "fit", lambda _, examples, *__: taught.append([e.pupil.centre for e in examples]) or 1
    )
    monkeypatch.setattr(cross_validate, "_shares", [0.0])
    cross_validate._train_fold(lab.root, "set", "fast", 0)
    trial, seen = taught
    assert set(trial) < set(seen)
    folds = json.loads((lab.root / "results/set/folds.json").read_text())["subjects"]
    others = [row for row in lab.rows() if folds[row["subject"]] != 0]
    assert 0 < len(seen) == len(others) < 60
    assert {centre for centre in seen if centre} == {(float(r["x"]), float(r["y"])) for r in others if "x" in r}


def test_repro_at_the_checkouts_root_runs_on_the_demo(tmp_path):
    run("git", "init", cwd=tmp_path)
    (tmp_path / ".dvc").mkdir()
    for name in (".dvc/config", ".dvc/.gitignore", ".dvcignore", ".gitignore", "dvc.yaml"):
        shutil.copy(CHECKOUT / name, tmp_path / name)
    (tmp_path / "datasets.yaml").write_text('datasets: ["demo"]')  # as it is until something is imported there
    shorten(tmp_path, 2)
    assert "demo, fast, by subject: rows 60" in run("dvc", "repro", cwd=tmp_path)


def test_a_snapshot_imports_again_and_the_list_loses_no_dataset(lab, eyes):
    (lab.root / "datasets.yaml").write_text("datasets: [pulled]")
    lab.add(eyes)
    assert '["pulled", "set"]' in (lab.root / "datasets.yaml").read_text()
    (lab.root / "datasets.yaml").write_text("datasets: [pulled]")
    assert "lacked set" in lab.run("stage", "snapshot", "pulled", status=1)
    lab.run("stage", "snapshot", "set")
    lab.add(*lab.root.glob("snapshots/set/images/*.zip"), "snapshots/set/labels.csv", dataset="restored")
    assert sorted(map(str, lab.rows("restored"))) == sorted(map(str, lab.rows()))
