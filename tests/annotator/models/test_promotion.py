"""The gate, the history, the teaching order and an exported model."""

import shutil
import subprocess
import sys
import zipfile
from functools import partial

import numpy as np
import pytest

from annotator.db.datasets import read_frames
from annotator.db.tables import Dataset, Model
from annotator.models.promotion import Incumbent, judge
from annotator.models.proposals import propose_all
from annotator.models.train import sample_of
from ml.config import STARTERS
from ml.data.splits import hold_out
from ml.inference.calibration import Calibration, write_calibration
from ml.pupil import Kind
from tests.lab import queue, read_rows, save_of, send


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    monkeypatch.setattr("annotator.cli.learning._MOST_STEPS", 3)


def add_shifted(lab, eyes, shift):
    """Centres alone, each moved right by `shift(whether the gate will hold it out)` pixels."""
    rows = [row for row in read_rows(eyes / "labels.csv") if "x" in row]
    held, _ = hold_out([row["subject"] for row in rows], range(len(rows)))
    lines = [f"{r['image']},{r['subject']},{float(r['x']) + shift(i in held)},{r['y']}" for i, r in enumerate(rows)]
    shutil.copytree(eyes, lab.scratch / "shifted")
    (lab.scratch / "shifted/labels.csv").write_text("\n".join(["image,subject,x,y", *lines]))
    lab.add(lab.scratch / "shifted")


def predicted_xs(lab, eyes, *options):
    lab.run("predict", eyes, "--output", "out.csv", *options)
    return np.array([float(row.get("x", "nan")) for row in read_rows(lab.root / "out.csv")])


def test_a_model_that_has_learned_the_labs_habit_takes_over(lab, eyes):
    add_shifted(lab, eyes, lambda _: 2)
    assert "set now uses fast" in lab.run("train", "--dataset", "set")
    assert np.nanmedian(predicted_xs(lab, eyes, "--dataset", "set") - predicted_xs(lab, eyes)) == pytest.approx(
        2, abs=0.3
    )
    assert "for model 2" in lab.run("train", "--dataset", "set")


def test_a_worse_model_is_set_aside_until_the_owner_picks_it(any_lab, eyes):
    lab = any_lab
    add_shifted(lab, eyes, lambda held: 0 if held else 2)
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


def test_accepted_labels_let_a_like_model_in_and_keep_a_wrong_one_out(lab, eyes):
    lab.add(eyes, "--frames-only")
    client = lab.client()
    send(client, *map(save_of, queue(client, 60)))
    with lab.workspace.database.reading() as session:
        frames = list(read_frames(session, lab.records(Dataset)[0]))
    lessons = [sample_of(partial(lab.workspace.frames.grey, f.digest, 0), f.labels, None, f.id) for f in frames]
    folder = shutil.copytree(STARTERS / "eye", lab.scratch / "candidate")
    for shift, passes in ((0.3, True), (5, False)):
        write_calibration(folder, Calibration((shift, 0), 320, edge_share=1))
        assert judge("fast", folder, Kind.EYE, Incumbent("fast", STARTERS / "eye", "it"), lessons)[0] == passes


def test_the_teaching_order_begins_with_unsure_frames_and_parts_two_users(any_lab, eyes):
    def cards(client, count, *skip):
        skipped = "".join(f"&skip={card['id']}" for card in skip)
        return client.get(f"/api/datasets/set/queue?order=teaching&count={count}{skipped}").json["frames"]

    lab = any_lab
    lab.add(eyes, "--frames-only")
    client = lab.client()
    queue(client, 60)  # Proposed for on demand, they get their places all the same.
    propose_all(lab.workspace, lab.records(Dataset)[0], 1, lambda *_: None)
    everything = cards(client, 100)
    doubts = [1 - card["proposal"]["eyes"]["only"]["confidence"] for card in everything]
    assert len(doubts) == 60
    assert np.mean(doubts[:8]) > 3 * np.mean(doubts[20:])
    send(client, save_of(everything[0]))
    assert cards(client, 2, everything[1]) == everything[2:4]
    send(client, save_of(everything[1], {}, flag="odd"))
    assert cards(client, 100)[-1]["id"] == everything[1]["id"]
    other = lab.client("second")
    client.post("/api/datasets/set/leases", json={"frames": []})
    assert not {card["id"] for card in cards(client, 4)} & {card["id"] for card in cards(other, 4)}
    assert len(cards(other, 100)) == 55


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
    assert sorted(path.suffix for path in (lab.root / "model").iterdir()) == [".json", ".json", ".onnx", ".onnx"]


def test_two_cores_give_the_same_table_from_a_zip_and_name_a_bad_file(lab, eyes):
    archive, tables = shutil.make_archive(lab.scratch / "eyes", "zip", eyes), []
    for threads in (1, 2):
        lab.run("predict", archive, "--threads", threads, "--output", "out.csv")
        tables.append((lab.root / "out.csv").read_text())
    assert tables[0] == tables[1]
    with zipfile.ZipFile(archive, "a") as more:
        more.writestr("bad.png", b"broken")
    assert "bad.png: it is corrupt" in lab.run("predict", archive, "--threads", 2, "--output", "out.csv", status=1)
    assert (lab.root / "out.csv").read_text() == tables[0]
