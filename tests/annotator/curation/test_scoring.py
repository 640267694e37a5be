"""`annotator score`, and the same from a dataset's page."""

import io
import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from annotator.db.datasets import read_frames
from annotator.db.tables import Dataset, Frame, Job, Model
from annotator.jobs.queue import Attempt
from annotator.models.learned import record_learned
from annotator.models.train import train_dataset
from annotator.progress import silent
from annotator.worker.tasks import run_task
from annotator.workspace import Workspace
from ml.config import STARTERS
from tests.erasing import add_stack
from tests.lab import API, Lab, edit, ids, read_rows, relabel, save_of, send, shorten
from tests.rigs import HALVES, card, pupil_in, set_regions, two_eyes, write_stills
from tests.videos import write_video

LABELS = "image,subject,state,x,y,rx,ry\na.png,ann,open,50,60,20,20\nb.png,bob,open,70,80,,\nc.png,bob,closed,,,,"
TABLE = "image,state,x,y,rx,ry\na.png,open,51,60,22,22\nb.png,open,73,84,9,9"


def score(lab, *options, dataset="set"):
    result = lab.invoke("score", "--dataset", dataset, "--json", *options)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def refusal(lab, *options, dataset="set"):
    return lab.run("score", "--dataset", dataset, *options, status=1)


def table(lab, text):
    (path := lab.scratch / "tool.csv").write_text(text)
    return "--predictions", path


def train(lab):
    train_dataset(lab.workspace, lab.records(Dataset)[0], "fast", 2, silent)
    return lab.records(Model)[-1].id


def work(lab):
    """Run the newest job, and return its page's address."""
    job = lab.records(Job)[-1]
    Attempt.claim(lab.workspace, job.id).finish(run_task(lab.workspace, job, silent))
    return f"/jobs/{job.id}"


@pytest.fixture
def three(any_lab, few):
    (few / "labels.csv").write_text(LABELS)
    any_lab.add(few, "--prefix", "rig")
    return any_lab


def test_a_table_is_scored_on_outlines_bare_centres_and_states(three):
    result = score(three, *table(three, f"{TABLE}\nelsewhere.png,open,1,1,1,1"))
    values = result["overall"]["values"]
    assert values["size"] == pytest.approx(10, abs=0.5)
    expected = {"outlines": 1, "good": 100, "centres": 1, "px_median": 5, "states": 3, "state": 50}
    assert values.items() >= expected.items()
    assert (result["labels"], result["unanswered"], result["unknown_rows"]) == (3, 1, 1)
    assert result["subjects"]["bob"]["values"]["rows"] == 2
    printed = " ".join(three.run("score", "--dataset", "set", *table(three, TABLE)).split())
    assert "px_median 5.000 1 centre " in printed
    assert "the table has no row for them: 1 label." in printed

    centres = score(three, *table(three, "image,x,y\na.png,51,60"), "--output", page := three.scratch / "score.html")
    for scores in (centres["overall"], centres["subjects"]["ann"]):
        assert scores["values"]["good"] == 100
        assert not scores["recalls"] and scores["values"].keys().isdisjoint({"iou", "size", "state"})
    assert "wrong states" not in page.read_text()


def test_a_tables_rows_find_their_frames_or_say_why_not(lab, few, faces):
    lab.add(few, dataset="bare")
    assert "bare has no labels" in refusal(lab, dataset="bare")
    (few / "labels.csv").write_text(LABELS)
    lab.add(few, "--prefix", "rig")
    mask = np.hypot(*(np.mgrid[:240, :320] - np.array([60, 50])[:, None, None])) < 20
    Image.fromarray(mask).save(lab.scratch / "mask.png")
    for text, good in [
        ("image,x,y\nexport/images/rig/a.png,50,60", 100),
        ("image,x,y\nrig/a.png,50,60\nother/rig/a.png,9,9", 100),
        ("image,x,y\nC:\\data\\rig\\a.png,50,60\n/data/rig/b.png,NaN,NaN", 100),
        ("image,mask\na.png,mask.png", 100),
        ("image,x,y,rx,ry\na.png,1e9,60,1e9,1e9", 0),
    ]:
        assert score(lab, *table(lab, text))["overall"]["values"]["good"] == good, text
    lab.add(faces, dataset="faces")
    face = read_rows(faces / "labels.csv")[0]["image"]
    assert "row 2: the frame has two eyes" in refusal(lab, *table(lab, f"image,x,y\n{face},5,5"), dataset="faces")
    assert score(lab, "--predictions", faces / "labels.csv", dataset="faces")["overall"]["values"]["e<=0.025"] == 100
    for text, expected in [
        ("image,x,y\nz.png,1,1", "tool.csv: it names no labelled frame. It has 'z.png', and a frame's path is like"),
        ("image,x,y\na.png,1,1\na.png,2,2", "row 3: row 2 already describes"),
        ("image,px,py\na.png,1,1", "no row has a pupil or a state"),
        ("image,x,y\na.png,1,one", "row 2: y: 'one' is not a number"),
        ("image,mask\na.png,lost.png", "row 2: lost.png: there is no such mask"),
    ]:
        assert expected in refusal(lab, *table(lab, text))
    lab.add(few, "--prefix", "second")
    assert "could be 'rig/a.png' or 'second/a.png'" in refusal(lab, *table(lab, TABLE))
    assert "not both" in lab.run("score", "--dataset", "set", "--model", "starter", *table(lab, TABLE), status=2)
    for model, expected in [("slow", "no model or folder named"), ("99", "no model 99"), ("3", "is of kind face")]:
        assert expected in refusal(lab, "--model", model)


def test_the_starter_scores_as_its_table_does_and_accepted_labels_are_set_apart(lab, eyes):
    lab.add(eyes)
    relabel(lab.client(), 1, None)
    lab.run("predict", eyes, "--output", predicted := lab.scratch / "starter.csv")
    result = score(lab)
    assert result["overall"] == score(lab, "--predictions", predicted)["overall"]
    assert result["overall"]["values"]["good"] > 70
    assert (result["model"], result["accepted"], result["without_accepted"]["values"]["rows"]) == ("starter", 1, 59)
    next(lab.workspace.frames.root.glob("??/*")).unlink()
    printed = lab.run("score", "--dataset", "set", "--model", "starter", "--output", page := lab.scratch / "score.html")
    for text in (printed, page.read_text()):
        for expected in ("on 59 labels of set", "Skipped 1 frame", "size_unbiased"):
            assert expected in text


@pytest.mark.slow
def test_no_model_is_scored_on_a_frame_that_it_has_learned_from(lab, eyes, tmp_path):
    lab.add(eyes)
    add_stack(lab)
    client, held_out = lab.client(), [1, 2, 3, 4]
    edit(client, "leave out", frames=held_out)
    number = train(lab)
    assert "learned from every one of the 60 labelled frames of set. Label or" in refusal(lab, "--model", number)
    shorten(lab.root, 9)  # too many for folds, so there is only the final model
    for stage in (["snapshot", "set"], ["folds", "set"], ["train", "set", "fast"]):
        lab.run("stage", *stage)
    edit(client, "bring back", frames=held_out, filter="left_out=1")
    lab.run("adopt", "--dataset", "set")
    lab.run("export-model", exported := tmp_path / "model", "--dataset", "set")

    learned = read_rows(eyes / "labels.csv")[-2:]
    (copies := tmp_path / "copies").mkdir()
    shutil.copy(eyes / learned[0]["image"], copies / "renamed.png")
    with Image.open(eyes / learned[1]["image"]) as image:
        image.save(copies / "compressed.jpg", quality=90)
    (copies / "labels.csv").write_text("image,state\nrenamed.png,open\ncompressed.jpg,open")
    lab.add(copies)
    for model in (number, "fast", exported):
        result = score(lab, "--model", model)
        assert (result["labels"], result["learned"], result["of_known_subjects"]) == (4, 62, 4), model
    lab.add(copies, dataset="copies")
    assert "nothing to score" in refusal(lab, "--model", number, dataset="copies")

    lab.run("init", other := tmp_path / "other")
    lab.add(eyes, "--prefix", "copy", "--workspace", other)
    assert score(lab, "--model", exported, "--workspace", other)["labels"] == 4

    lab.run("start-from", exported, "--dataset", "set", "--workspace", other)
    assert score(lab, "--workspace", other)["labels"] == 4
    lab.run("erase", "s1", "--dataset", "set", "--yes")  # which gives the stack's other pages a new file
    assert score(lab, "--model", number)["labels"] == 4


def test_a_model_of_0_3_is_scored_only_on_later_labels(lab, few, tmp_path, monkeypatch):
    with zipfile.ZipFile(Path(__file__).parents[2] / "stored/0.3.zip") as archive:
        archive.extractall(root := tmp_path / "old")
    (stored,) = (root / ".annotator/models").iterdir()
    shutil.copytree(stored, exported := tmp_path / "exported", ignore=shutil.ignore_patterns("trial", "*.safetensors"))
    (exported / "model.json").write_text('{"architecture": "fast", "kind": "eye"}')
    (few / "labels.csv").write_text(LABELS)
    lab.add(few)
    assert "Nothing says which frames" in refusal(lab, "--model", exported)

    monkeypatch.chdir(root)
    old = Lab(Workspace(root), tmp_path)
    add_stack(old)
    result = score(old)
    old.close()
    assert result["learned"] >= len(json.loads((stored / "trial/taught.json").read_text())) > 0
    assert result["subjects"].keys() >= {"s1", "s2"}
    assert score(old, "--model", exported)["overall"] == result["overall"]


def test_an_owner_scores_from_the_page_and_an_erasure_takes_the_result(three, few):
    three.add(few, dataset="theirs")
    admin = three.client()
    three.run("link", "--user", "sam", "--dataset", "set", "--role", "owner")
    sam = three.client("sam")
    assert "Score the model" not in three.client("lee", "reviewer").get("/datasets/set").text
    assert sam.post("/datasets/set/score", data={"model": 2}).status_code == 404
    assert sam.post("/datasets/set/score/table").status_code == 400
    assert sam.post("/datasets/set/score", data={"model": 1}).status_code == 303
    assert "Scored the starter on 3 labels of set: good" in sam.get(work(three)).text

    sam.post("/datasets/set/score/table", data={"predictions": (io.BytesIO(TABLE.encode()), "../bob.csv")})
    job = work(three)
    assert "5.0 px off" in sam.get(f"{job}/result").text
    assert "px_median 5 (1 centre)" in sam.get("/datasets/set").text
    assert not any(three.workspace.uploads.iterdir())
    three.run("erase", "bob", "--dataset", "set", "--yes")
    assert admin.get(f"{job}/result").status_code == 404
    assert "bob" not in admin.get("/datasets/set").text


def test_a_bare_centres_thumbnail_shows_the_eye_around_a_large_pupil(lab, tmp_path):
    distance = np.hypot(*(np.mgrid[:128, :128] - 64))
    Image.fromarray(np.where(distance < 30, 10, 150).astype(np.uint8)).save(tmp_path / "eye.png")
    (tmp_path / "centres.csv").write_text("image,state,x,y\neye.png,open,64,64")
    lab.add(tmp_path / "centres.csv")
    client = lab.client()
    x, y, side = client.get(f"{API}/frames").json["frames"][0]["view"]
    thumbnail = np.asarray(Image.open(io.BytesIO(client.get(f"/api/frames/1/thumbnail?x={x}&y={y}&side={side}").data)))
    assert 0.05 < np.mean(thumbnail < 100) < 0.5


def test_a_model_looks_in_the_regions_and_gets_no_help_from_the_labels(lab):
    lab.add(write_stills(lab.scratch / "stills", ["ann"]), "--kind", "eye")
    client, scores = lab.client(), []
    for half in (0, 1):
        relabel(client, 1, pupil_in(half))
        scores.append(score(lab)["overall"]["values"]["good"])
    assert sum(scores) <= 100  # It cannot know which of the two eyes is meant.
    for region, good in zip(HALVES, (0, 100), strict=True):
        set_regions(client, region)
        assert score(lab)["overall"]["values"]["good"] == good


def test_two_regions_are_scored_as_two_eyes_here_and_in_the_pipeline(lab):
    folder = write_stills(lab.scratch / "stills", ["ann", "bob"] * 5)
    lab.add(folder, "--kind", "eye")
    set_regions(client := lab.client(), *HALVES)
    send(client, *(save_of(card(client, id_), {"left": pupil_in(1), "right": pupil_in(0)}) for id_ in range(1, 11)))
    lab.run("predict", folder, "--output", "own.csv", "--dataset", "set")
    shorten(lab.root, 2)
    lab.run("stage", "snapshot", "set")
    lab.run("stage", "folds", "set")
    for fold in (0, 1):
        shutil.copytree(STARTERS / "eye", lab.root / f"results/set/fast/weights/fold-{fold}")
    assert "outlines 20, good 100," in lab.run("stage", "evaluate", "set", "fast")
    lab.run("stage", "report", "set")
    assert "| fast | 20 | 20 | 100.00 |" in lab.run("card", "--dataset", "set")
    for options in ([], ["--predictions", "own.csv"]):
        assert score(lab, *options)["overall"]["values"].items() >= {"outlines": 20, "good": 100}.items()


def test_a_video_that_was_cut_is_known_by_its_whole_frames(lab):
    clip = write_video(lab.scratch / "clip.mp4", [two_eyes(), two_eyes()[::-1].copy()])
    lab.add(clip, "--region", HALVES[0], "--region", HALVES[1], "--kind", "eye")
    client = lab.client()
    for frame in ids(client):
        if card(client, frame)["index"] == 0:
            relabel(client, frame, pupil_in(0))
    x, y = pupil_in(1)["centre"]
    for rows, good in [(f"clip.mp4,0,left,{x},{y}", 50), (f"clip.mp4,0,,{x},{y}\nclip.mp4,0,,{x - 160},{y}", 100)]:
        assert score(lab, *table(lab, f"image,frame,eye,x,y\n{rows}"))["overall"]["values"]["good"] == good

    lab.run("export-model", model := lab.scratch / "model", "--dataset", "set")
    with lab.workspace.database.reading() as session:
        record_learned(model, [frame for frame in read_frames(session, lab.records(Dataset)[0]) if frame.labels])
    lab.add(clip, "--kind", "eye", dataset="whole")
    for frame in lab.records(Frame)[-2:]:
        relabel(client, frame.id, {"state": "open"}, "whole")
    result = score(lab, "--model", model, dataset="whole")
    assert (result["learned"], result["labels"], result["of_known_subjects"]) == (1, 1, 1)
