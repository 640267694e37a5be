"""Promotion, the history of models, the active-learning order and an exported model."""

import shutil
import subprocess
import sys
from functools import partial

import numpy as np
import pytest

from annotator.db.datasets import read_frames
from annotator.db.tables import Dataset, Model, ModelStatus
from annotator.models.promotion import Contender, Incumbent, decide_promotion
from annotator.models.proposals import propose_all
from annotator.models.train import samples_of
from ml.config import STARTERS
from ml.data.splits import hold_out
from ml.inference.calibration import Calibration, write_calibration
from ml.pupil import Kind
from ml.recipes.calibrated import TrainResult
from tests.lab import queue, read_rows, save_of, send


@pytest.fixture(autouse=True)
def short_training(monkeypatch):
    monkeypatch.setattr("annotator.cli.models._MOST_STEPS", 3)


def add_shifted(lab, eyes, shift):
    """Import centres alone, each moved right by `shift(whether it will be held out)` pixels."""
    rows = read_rows(eyes / "labels.csv")
    held, _ = hold_out([row["subject"] for row in rows], range(len(rows)))
    lines = ["image,subject,state,x,y"]
    for i, row in enumerate(rows):
        x = float(row["x"]) + shift(i in held) if "x" in row else ""
        lines.append(f"{row['image']},{row['subject']},{row['state']},{x},{row.get('y', '')}")
    shutil.copytree(eyes, lab.scratch / "shifted")
    (lab.scratch / "shifted/labels.csv").write_text("\n".join(lines))
    lab.add(lab.scratch / "shifted")


def predicted_xs(lab, eyes, *options):
    lab.run("predict", eyes, "--output", "out.csv", *options)
    return np.array([float(row.get("x", "nan")) for row in read_rows(lab.root / "out.csv")])


@pytest.mark.slow
def test_a_model_that_has_learned_the_labs_offset_takes_over(lab, eyes):
    add_shifted(lab, eyes, lambda _: 2)
    assert "set now uses fast" in lab.run("train", "--dataset", "set")
    shifts = predicted_xs(lab, eyes, "--dataset", "set") - predicted_xs(lab, eyes)
    assert np.nanmedian(shifts) == pytest.approx(2, abs=0.3)
    assert "for model 2" in lab.run("train", "--dataset", "set")


def test_a_worse_model_is_set_aside_until_the_owner_picks_it(any_lab, eyes, few):
    lab = any_lab
    add_shifted(lab, eyes, lambda held: 0 if held else 2)
    lab.add(few)
    assert "is worse, and is set aside" in lab.run("train", "--dataset", "set")
    client = lab.client()
    assert "Set aside" in client.get("/jobs").text
    assert queue(client)[0]["proposal"]["model"] == 1
    for model, title in ((2, "fast, trained on"), (1, "starter")):
        client.post(f"/datasets/set/models/{model}")
        assert client.get("/api/datasets/set").json["model"]["title"].startswith(title)
        assert queue(client)[0]["proposal"]["model"] == lab.records(Model)[-1].id
    assert "retrains by itself after 20 more" in client.get("/jobs").text
    assert client.post("/datasets/set/models/99").status_code == 404


def test_accepted_labels_let_a_similar_model_in_and_keep_a_wrong_one_out(lab, eyes):
    lab.add(eyes, "--frames-only")
    client = lab.client()
    send(client, *map(save_of, queue(client, 60)))
    with lab.workspace.database.reading() as session:
        frames = list(read_frames(session, lab.records(Dataset)[0]))
    samples = [samples_of(partial(lab.workspace.frames.grey, f.digest, 0), f, Kind.EYE, None)[0] for f in frames]
    folder = shutil.copytree(STARTERS / "eye", lab.scratch / "candidate")
    starter, candidate = Contender("fast", STARTERS / "eye", Kind.EYE), Contender("fast", folder, Kind.EYE)
    for shift, status in ((0.3, ModelStatus.PROMOTED), (5, ModelStatus.REJECTED)):
        write_calibration(folder, Calibration((shift, 0), 320, edge_share=1))
        result = TrainResult(1, samples, candidate.predict(samples), is_cross_validated=False)
        assert decide_promotion(candidate, result, Incumbent(starter, starter))[0] == status


def test_the_active_learning_order_begins_with_uncertain_frames_and_keeps_two_users_apart(any_lab, eyes):
    def next_frames(client, count, *skip):
        skipped = "".join(f"&skip={frame['id']}" for frame in skip)
        return client.get(f"/api/datasets/set/queue?order=teaching&count={count}{skipped}").json["frames"]

    lab = any_lab
    lab.add(eyes, "--frames-only")
    client = lab.client()
    queue(client, 60)  # Proposed for on demand, they are ranked all the same.
    propose_all(lab.workspace, lab.records(Dataset)[0], 1, lambda *_: None)
    everything = next_frames(client, 100)
    uncertainties = [1 - frame["proposal"]["eyes"]["only"]["confidence"] for frame in everything]
    assert len(uncertainties) == 60
    assert np.mean(uncertainties[:8]) > 3 * np.mean(uncertainties[20:])
    send(client, save_of(everything[0]))
    assert next_frames(client, 2, everything[1]) == everything[2:4]
    send(client, save_of(everything[1], {}, flag="odd"))
    assert next_frames(client, 100)[-1]["id"] == everything[1]["id"]
    other = lab.client("second")
    client.post("/api/datasets/set/leases", json={"frames": []})
    assert not {frame["id"] for frame in next_frames(client, 4)} & {frame["id"] for frame in next_frames(other, 4)}
    assert len(next_frames(other, 100)) == 55


@pytest.mark.slow
def test_an_exported_model_answers_in_three_lines_and_without_torch(lab, eyes):
    add_shifted(lab, eyes, lambda _: 2)
    lab.run("train", "--dataset", "set")
    lab.run("export-model", "model", "--dataset", "set")
    assert "exists" in lab.run("export-model", "model", "--dataset", "set", status=1)
    lab.run("predict", eyes, "--dataset", "set", "--output", "out.csv")
    row = next(row for row in read_rows(lab.root / "out.csv") if "x" in row)
    program = f"""import cv2, sys
from ml.portable import open_model
[proposal] = open_model("model")([cv2.imread({str(eyes / row["image"])!r}, cv2.IMREAD_ANYDEPTH)])
print(proposal["only"].pupil.centre.x, "torch" in sys.modules)"""
    x, has_torch = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert (float(x), has_torch) == (pytest.approx(float(row["x"]), abs=0.01), "False")
    assert not {"trial", "taught.json"} & {path.name for path in (lab.root / "model").iterdir()}
