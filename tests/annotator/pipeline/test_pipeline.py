"""Real git and DVC."""

import hashlib
import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import ml.models.fast.train
from annotator.cli import main
from annotator.messages.scores import main_scores
from annotator.pipeline import train
from annotator.pipeline.folds import read_folds
from annotator.pipeline.reports.summary import Run
from annotator.versioning.snapshots.read import Snapshot
from benchmarks.services import wait_for
from ml.metrics.bootstrap import differences, intervals, median_differences, sketches
from ml.metrics.scores import FrameScore, sums
from ml.pupil import State
from tests.lab import read_rows, relabel, run, shorten

CHECKOUT = Path(__file__).parents[3]


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def make_folds(lab, dataset="set"):
    lab.run("stage", "snapshot", dataset)
    return lab.run("stage", "folds", dataset), read_folds(lab.root, dataset)


@pytest.mark.slow
def test_repro_scores_what_can_be_scored_and_gives_the_same_again(lab, eyes, few):
    lab.add(eyes)
    lab.add(few, dataset="007")
    client = lab.client()
    relabel(client, 1, None)
    relabel(client, 2, {"state": "closed"})
    shorten(lab.root, 2)
    assert "007 is versioned, but gets no scores: it has 0 labels of 0 subjects" in run("dvc", "repro")

    rows = read_rows(lab.root / "results/set/fast/predictions.csv")
    assert sorted(row["image"] for row in rows) == sorted(row["image"] for row in lab.rows())
    assert {row["fold"] for row in rows} == {"0", "1"}
    assert len({(row["subject"], row["fold"]) for row in rows}) == 6
    metrics = json.loads(run("dvc", "metrics", "show", "--json"))[""]["data"]["results/set/fast/metrics.json"]["data"]
    assert metrics["good"] > 70
    scores = json.loads((lab.root / "results/set.json").read_text())["runs"]["fast"]
    assert (scores["overall"]["values"], scores["corrected"]["values"]["rows"]) == (metrics, 59)
    assert scores["overall"]["intervals"]["iou"][0] < metrics["iou"] < scores["overall"]["intervals"]["iou"][1]
    assert len(scores["sums"]) == 6
    assert not scores["sums"].keys() & {hashlib.sha256(row["subject"].encode()).hexdigest()[:3] for row in rows}
    assert "results/set/fast/errors.csv" in json.loads(run("dvc", "plots", "show", "--json"))["data"]

    report = client.get("/datasets/set/report")
    assert "Accepted untouched from a model: 1." in report.text
    assert "<small>open " in report.text  # in place of `state`, for a subject who never blinks
    assert "default-src 'none'" in report.headers["Content-Security-Policy"]
    link = re.search(r'href="([^"]+)">\s*<svg(?:(?!</a>).)*closed, called open', report.text, re.DOTALL)[1]
    assert client.get(link.replace("&amp;", "&")).location.endswith("frame=2")

    before = files_in(lab.root / "results"), files_in(lab.root / "snapshots")
    assert re.findall(r"Running stage '(\w+)", run("dvc", "repro")) == ["snapshot", "snapshot"]
    run("dvc", "repro", "--force", "evaluate@set-fast")
    assert (files_in(lab.root / "results"), files_in(lab.root / "snapshots")) == before

    (lab.root / "face.png").write_bytes(b"biometric")
    run("git", "add", "--all")
    assert {Path(name).suffix for name in run("git", "ls-files").split()} == {"", ".yaml", ".lock", ".json", ".md"}
    assert "rendered-1" not in run("git", "diff", "--cached")
    assert run("dvc", "config", "core.analytics").strip() == "false"

    summary = lab.root / "results/set.json"
    for tag, frames in (("v1", 59), ("v2", 60), ("v3", 61)):
        summary.write_text(json.dumps(json.loads(summary.read_text()) | {"frames": frames}))
        run("git", "commit", "--all", "-m", tag)
        run("git", "tag", tag)
    run("git", "checkout", "v2")
    lab.run("stage", "report", "set")
    page = (lab.root / "results/set.html").read_text()
    assert re.findall(r'"row">fast, (v\d)', page) == ["v1"]
    assert page.count("within noise") >= 6
    assert "<th>outlines</th>" in page and "<th>size_unbiased</th>" in page
    assert f" {metrics['size']:.2f} (" in lab.run("card", "--dataset", "set")

    assert "trained on 60 labels" in lab.run("adopt", "--dataset", "set")
    assert "has no final fast model" in lab.run("adopt", "--dataset", "007", status=1)
    with (lab.root / "params.yaml").open("a") as file:
        file.write("only: [set]")
    assert "`only` in params.yaml leaves it out" in lab.run("adopt", "--dataset", "007", status=1)
    shutil.rmtree(lab.root / "results")
    assert client.post("/api/frames/1/fit", json={"point": [100, 100]}).status_code == 200


@pytest.mark.slow
def test_a_killed_run_and_two_at_once_leave_nothing_that_the_next_cannot_mend(lab, eyes):
    lab.add(eyes)
    shorten(lab.root, 2)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    first = subprocess.Popen(["dvc", "repro"], **quiet)
    wait_for((lab.root / "results/set/fast/weights/folds.txt").exists)
    relabel(lab.client(), 1, {"state": "hidden"})
    assert "Another DVC command is running" in lab.run("version", "v1", status=1)
    first.kill()
    first.wait()
    run("dvc", "repro")
    assert len(read_rows(lab.root / "results/set/fast/predictions.csv")) == 60
    assert "drawn 1" in lab.run("card", "--dataset", "set")


def test_a_snapshot_grows_by_what_is_new_and_rewrites_nothing_large(lab, eyes, few, faces):
    def taken():
        lab.run("stage", "snapshot", "set")
        return files_in(lab.root / "snapshots/set")

    lab.add(eyes)
    first = taken()
    relabel(lab.client(), 1, {"state": "hidden"})
    second = taken()
    assert [name.split("/")[0] for name in second.keys() ^ first.keys()] == ["history", "history"]
    lab.add(new := next(faces.rglob("*.png")))
    third = taken()
    assert {name for name in second if name.endswith(".zip")} < third.keys()
    (pack,) = (name for name in third.keys() - second.keys() if name.endswith(".zip"))
    assert len(third[pack]) < new.stat().st_size + 300


def test_a_subject_keeps_its_fold_as_labels_and_subjects_come(lab, eyes, tmp_path):
    lab.add(eyes)
    shorten(lab.root, 3)
    _, before = make_folds(lab)
    shutil.copytree(eyes, more := tmp_path / "more")
    (more / "labels.csv").write_text(re.sub(r",rendered-[12],", ",large,", (eyes / "labels.csv").read_text()))
    lab.add(more, "--prefix", "more")
    shorten(lab.root, 2)
    assert make_folds(lab)[1].numbers == [0, 1]
    shorten(lab.root, 3)
    _, after = make_folds(lab)
    assert after.subjects == before.subjects | {"large": after.subjects["large"]}


def test_merging_subjects_leaves_no_fold_empty(lab, eyes, tmp_path):
    lab.add(eyes)
    shorten(lab.root, 3)
    _, before = make_folds(lab)
    gone, stays = ([subject for subject, fold in before.subjects.items() if fold == each] for each in (0, 1))
    shutil.copytree(eyes, merged := tmp_path / "merged")
    (merged / "labels.csv").write_text(
        re.sub(f",({'|'.join(gone)}),", f",{stays[0]},", (eyes / "labels.csv").read_text())
    )
    lab.add(merged)
    output, after = make_folds(lab)
    assert (after.numbers, "1 subject changed fold" in output) == ([0, 1, 2], True)
    assert make_folds(lab)[1] == after


def test_an_interval_of_state_is_over_every_state_and_the_median_gets_a_verdict():
    awake, missed = (FrameScore(1, [], [(state, State.OPEN)], None) for state in (State.OPEN, State.CLOSED))
    assert intervals([[awake, missed]] * 3 + [[awake]] * 30)["state"] == (50, 50)
    assert "state" not in intervals([[awake, missed]] + [[awake]] * 5)
    assert not differences(*({name: sums(own) for name in "abc"} for own in ([awake], [awake, missed])))

    def run_with(shift):
        subjects = {
            str(n): [FrameScore(1, [(shift + n / 50 + e / 999, 1)], [], None) for e in range(99)] for n in range(6)
        }
        return {n: sums(own) for n, own in subjects.items()}, sketches(subjects)

    assert median_differences(run_with(0.01), run_with(0))["rpe_median"] == pytest.approx((1, 1), abs=0.2)


def test_frames_without_a_subject_go_with_their_duplicates_and_their_file(lab, eyes, tmp_path):
    (folder := tmp_path / "nameless").mkdir()
    images = [Image.open(path).copy() for path in sorted(eyes.rglob("*.png"))[:14]]
    for number, image in enumerate(images[:12]):
        image.save(folder / f"{number}.png")
        image.resize((200, 150)).save(folder / f"{number}.jpg", quality=70)
    images[12].save(folder / "pages.tif", save_all=True, append_images=images[13:])
    subjects = {"3.png": "known"}
    rows = [f"{path.name},0,open,{subjects.get(path.name, '')}" for path in folder.iterdir()]
    (folder / "labels.csv").write_text("\n".join(["image,frame,state,subject", *rows, "pages.tif,1,open,"]))
    lab.add(folder)
    output, folds = make_folds(lab)
    assert "26 labels of 13 groups, in 5 folds by subject, and without one by video and near-duplicate" in output
    assert folds.groups["3.jpg"] == "known"
    assert folds.groups["7.jpg"] == folds.groups["7.png"]


@pytest.mark.parametrize(
    ("setting", "status", "expected"),
    [
        ("only: [other]", 0, "`only` in params.yaml leaves it out"),
        ("only: [set]", 0, "60 labels of 6 subjects"),
        ("folds: {count: 3, by: random}", 0, "at random, which flatters"),
        ("only: [typo]", 1, "no dataset named 'typo'"),
        ("models: [slow]", 1, "no model named 'slow'"),
    ],
)
def test_parameters_narrow_the_datasets_and_mark_random_folds(lab, eyes, few, setting, status, expected):
    lab.add(eyes)
    lab.add(few, dataset="other")
    with (lab.root / "params.yaml").open("a") as file:
        file.write(setting)
    lab.run("stage", "snapshot", "set")
    assert expected in lab.run("stage", "folds", "set", status=status)


@pytest.mark.slow
def test_a_fold_trains_on_no_frame_of_its_own_subjects_and_the_final_model_on_all(lab, eyes, monkeypatch):
    lab.add(eyes)
    _, folds = make_folds(lab)
    trained_on = []
    monkeypatch.setattr(
        ml.models.fast.train, "fit", lambda _, examples, *__: trained_on.append([e.pupil.centre for e in examples]) or 1
    )
    train.train_one(lab.root, "set", "fast", 0, lab.scratch / "fold", lambda _: None)
    *trials, seen = trained_on
    assert trials and all(set(trial) < set(seen) for trial in trials)
    train.train_one(lab.root, "set", "fast", None, lab.scratch / "final", lambda _: None)
    final = trained_on[-1]
    others = [row for row in lab.rows() if folds.subjects[row["subject"]] != 0]
    assert 0 < len(seen) == len(others) < len(final) == 60
    labelled = sorted((float(row["x"]), float(row["y"])) for row in others if "x" in row)
    # Training takes the labels' steady offset out.
    for centre, label in zip(sorted(filter(None, seen)), labelled, strict=True):
        assert centre == pytest.approx(label, abs=0.3)


@pytest.mark.slow
def test_an_experiment_at_the_checkouts_root_runs_on_the_demo(tmp_path, monkeypatch):
    run("git", "init", cwd=tmp_path)
    (tmp_path / ".dvc").mkdir()
    for name in (".dvc/config", ".dvc/.gitignore", ".dvcignore", ".gitignore", "dvc.yaml", "params.yaml"):
        shutil.copy(CHECKOUT / name, tmp_path / name)
    (tmp_path / "datasets.yaml").write_text('datasets: ["demo"]')  # as it is until something is imported there
    run("git", "add", "--all", cwd=tmp_path)
    run("git", "commit", "-m", "Start", cwd=tmp_path)
    output = run("dvc", "exp", "run", "-S", "folds.count=2", "-S", "train.steps=2", cwd=tmp_path)
    assert "demo, fast, by subject: rows 60" in output
    assert json.loads(run("dvc", "params", "diff", "--json", cwd=tmp_path))["params.yaml"]["folds.count"]["new"] == 2

    run("git", "add", "dvc.lock", cwd=tmp_path)
    run("git", "commit", "-m", "Run", cwd=tmp_path)
    run("git", "clone", tmp_path, clone := tmp_path / "clone")
    monkeypatch.chdir(clone)
    assert "Run `dvc pull`" in CliRunner().invoke(main, ["stage", "snapshot", "demo"]).output


def test_the_list_loses_no_dataset(lab, eyes):
    (lab.root / "datasets.yaml").write_text("datasets: [pulled]")
    lab.add(eyes)
    assert '["pulled", "set"]' in (lab.root / "datasets.yaml").read_text()
    (lab.root / "datasets.yaml").write_text("datasets: [pulled]")
    assert "lacked set" in lab.run("stage", "snapshot", "pulled", status=1)


def test_a_folds_model_does_not_learn_from_a_copy_of_a_frame_that_it_is_scored_on(lab, eyes, tmp_path):
    lab.add(eyes)
    shorten(lab.root, 2)
    _, folds = make_folds(lab)
    assert not folds.duplicates
    original = read_rows(eyes / "labels.csv")[0]
    fold = folds.subjects[original["subject"]]
    other = next(subject for subject, number in folds.subjects.items() if number != fold)
    with Image.open(eyes / original["image"]) as image:
        image.save(tmp_path / "copy.jpg", quality=70)
    (tmp_path / "copy.csv").write_text(f"image,subject,state\ncopy.jpg,{other},open")
    lab.add(tmp_path / "copy.csv")
    output, folds = make_folds(lab)
    assert "2 frames with a duplicate in another fold" in output
    with Snapshot(lab.root / "snapshots/set") as snapshot:
        unused = [frame.path for frame in snapshot.frames() if not any(folds.may_train_on(frame, n) for n in (0, 1))]
        assert all(folds.may_train_on(frame, None) for frame in snapshot.frames())
    assert unused == [original["image"], "copy.jpg"]


def test_a_version_of_0_3_is_compared_and_says_what_its_scores_rest_on():
    scores = {"values": {"rows": 9, "good": 100, "rpe_median": 2, "state": 100}}
    old_sums = [3, 3, 2.7, 0.06, 3, 0, 0, 3, 0, 0, 0, 0, 0, 0, 0]
    errors = {key: [0.01, 0.02, 0.03] for key in "abc"}
    old = Run.model_validate({"overall": scores, "sums": dict.fromkeys("abc", old_sums), "errors": errors})
    assert main_scores(old.overall) == "good 100 (9 outlines), state 100 (9 states)"
    now = {key: [FrameScore(1, [(0.05, 0.9)], [], None, [1.1])] * 3 for key in "abc"}
    totals, old_totals = {key: sums(own) for key, own in now.items()}, {key: np.array(old.sums[key]) for key in now}
    assert differences(totals, old_totals)["rpe_mean"] == pytest.approx((3, 3))
    medians = median_differences((totals, sketches(now)), (old_totals, old.sketches))
    assert medians == {"rpe_median": pytest.approx((3, 3))}
