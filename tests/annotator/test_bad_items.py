"""One damaged frame, one degenerate label or one wild pixel holds up nothing else."""

import shutil

import numpy as np
import pytest
from PIL import Image
from sqlalchemy import update

from annotator.db.tables import Dataset, Frame, Job, Revision
from annotator.jobs import queue
from annotator.jobs.kinds import ProposeJob, QualityScanJob
from annotator.progress import silent
from annotator.worker.tasks import run_task
from ml.pupil import Polygon
from tests.lab import API, edit, read_rows, save_of, send, shorten

ELLIPSE = {"cx": 50, "cy": 60, "rx": 9, "ry": 9, "angle": 0}
BOW_TIE = "100 100 140 140 140 100 100 140.01"
DEGENERATE = [
    {"rx": 1e-300, "ry": 1e-300},
    {"rx": 5e-324},
    {"angle": 1.7e308},
    {"contour": Polygon.from_numbers([50, 60] * 6).packed},
    {"contour": Polygon.from_numbers([1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 9, 9]).packed}
    | dict.fromkeys([*ELLIPSE, "x", "y"]),
    {"contour": Polygon.from_numbers([0, 0, 1e-300, 0, 0, 1e-300]).packed},
]


def outcome_of(lab, arguments):
    job = queue.enqueue(lab.workspace, lab.records(Dataset)[0], arguments)
    return run_task(lab.workspace, lab.records(Job)[job.id - 1], silent)


def store_degenerate(lab):
    """Put them in as 0.3.0 did."""
    with lab.workspace.database.writing() as session:
        for frame_id, columns in enumerate(DEGENERATE, 1):
            values = {"state": "open", "x": 50, "y": 60, "contour": None} | ELLIPSE | columns
            session.execute(update(Revision).where(Revision.frame_id == frame_id).values(values))


@pytest.fixture
def dozen(lab, eyes, tmp_path):
    shutil.copytree(eyes, folder := tmp_path / "dozen")
    lines = (folder / "labels.csv").read_text().splitlines()
    (folder / "labels.csv").write_text("\n".join(lines[::5]))
    lab.add(folder / "labels.csv")
    return lab


def test_degenerate_shapes_are_refused_from_the_screen_and_from_files(lab, few):
    lab.add(few)
    client = lab.client()
    card = client.get(f"{API}/frames/1").json
    for pupil, columns, cause in (
        ({"ellipse": ELLIPSE | {"rx": 1e-300}}, "x,y,rx,ry\na.png,5,5,1e-300,9", "radius of 1e-300"),
        ({"ellipse": ELLIPSE | {"angle": 1e8}}, "x,y,rx,ry,angle\na.png,5,5,9,9,1e8", "angle of 1e+08"),
        ({"contour": [[1, 1], [2, 2], [7, 7]]}, "contour\na.png,1 1 2 2 7 7", "no area"),
    ):
        assert cause in str(send(client, save_of(card, {"only": pupil})))
        (few / "labels.csv").write_text(f"image,{columns}")
        assert cause in lab.add(few, status=1)
    assert lab.records(Revision) == []


@pytest.mark.slow
def test_degenerate_shapes_of_an_earlier_release_and_damaged_frames_hold_up_nothing(dozen, few, monkeypatch):
    lab = dozen
    store_degenerate(lab)
    for name in ("table", "coco", "cvat", "label-studio", "yolo", "yolo-box", "labelme", "deeplabcut"):
        lab.export("set", "--format", name, "--masks", "--crops")
    client = lab.client()
    for page in (f"{API}/frames", *(f"/datasets/set/frames/{frame}/history" for frame in range(1, 7))):
        assert client.get(page).status_code == 200

    Image.new("L", (9, 9)).save(few / "unlabelled.png")
    lab.add(few / "unlabelled.png")
    *_, damaged, missing, unreadable, unlabelled = frames = lab.records(Frame)
    path = lab.workspace.frames.path
    path(damaged.digest).write_bytes(b"damaged")
    for frame in (missing, unreadable, unlabelled):
        path(frame.digest).unlink()
    path(unreadable.digest).mkdir()
    named = "; ".join(sorted(frame.path for frame in (damaged, missing, unreadable)))
    monkeypatch.setattr("annotator.cli.models._MOST_STEPS", 4)
    trained = lab.run("train", "--dataset", "set")
    assert "trained on 9 labels" in trained and f"missing or damaged: {named}." in trained
    assert f"{named}; unlabelled.png." in outcome_of(lab, QualityScanJob())
    for command in ("suspects", "duplicates"):
        assert f"{named}; unlabelled.png." in lab.run(command, "--dataset", "set")
    assert [frame.suspicion is not None for frame in lab.records(Frame)] == [True] * 9 + [False] * 4
    assert "damaged: unlabelled.png." in outcome_of(lab, ProposeJob(model=1, frame=None, edit=None))

    for frame in frames[:9]:
        path(frame.digest).unlink()
    assert "12 labelled frames are missing or damaged, such as" in lab.run("train", "--dataset", "set", status=1)


@pytest.mark.slow
def test_degenerate_shapes_of_an_earlier_release_go_through_every_stage_of_a_version(dozen):
    store_degenerate(dozen)
    shorten(dozen.root, 2)
    for stage in ("snapshot set", "folds set", "train set fast", "evaluate set fast", "report set"):
        dozen.run("stage", *stage.split())
    assert len(read_rows(dozen.root / "results/set/fast/predictions.csv")) == 12


def test_a_download_that_meets_a_damaged_frame_breaks_off_and_the_list_of_jobs_names_it(dozen):
    last, client = dozen.records(Frame)[-1], dozen.client()
    dozen.workspace.frames.path(last.digest).write_bytes(b"damaged")
    with pytest.raises(RuntimeError, match="broke off"):
        client.get("/export.zip?dataset=set", buffered=True)
    assert f"{last.path}: its stored file" in client.get("/jobs").text
    assert client.get("/jobs/1").status_code == 200


def test_a_frame_whose_image_is_lost_for_good_is_versioned_once_it_is_left_out(dozen, blank, monkeypatch):
    client = dozen.client()
    dozen.workspace.frames.path(dozen.records(Frame)[0].digest).unlink()
    assert "Its image is missing or damaged" in client.get("/datasets/set/frames/1/history").text
    assert "leave the frame out" in dozen.run("stage", "snapshot", "set", status=1)
    edit(client, "leave out", frames=[1])
    assert "12 frames" in dozen.run("stage", "snapshot", "set")
    clone = shutil.copytree(blank, dozen.scratch / "clone")
    shutil.copytree(dozen.root / "snapshots", clone / "snapshots")
    monkeypatch.chdir(clone)
    monkeypatch.delenv("ANNOTATOR_DATABASE_URL", raising=False)
    assert "added 12 frames and 12 revisions" in dozen.run("restore", "--dataset", "set")


def test_an_erasure_takes_a_skipped_frames_path_out_of_the_jobs(lab, few):
    lab.add(few, "--subject", "s1")
    lab.workspace.frames.path(lab.records(Frame)[0].digest).unlink()
    message = outcome_of(lab, QualityScanJob())
    queue.Attempt.claim(lab.workspace, 1).finish(message)
    assert "a.png" in lab.records(Job)[0].message
    lab.run("erase", "s1", "--dataset", "set", "--yes")
    assert "a.png" not in lab.records(Job)[0].message


def test_a_frame_with_wild_pixels_is_read_as_its_other_pixels_deserve(lab, few, tmp_path):
    clean = np.asarray(Image.open(few / "a.png").convert("L"), np.float32) + 1000
    frames = {"clean": clean, "tiny": clean * 1e-20, "huge": clean * 1e30, "integers": clean.astype(np.int32)}
    frames["integers"][3, 3] = -(2**31)
    for wild in (-3.4e38, 1e20, -9999, np.nan, np.inf):
        frames[f"one{wild}"] = clean.copy()
        frames[f"one{wild}"][3, 3] = wild
    frames["border"] = clean.copy()
    frames["border"][:4] = -3.4e38
    (folder := tmp_path / "wild").mkdir()
    for name, pixels in frames.items():
        Image.fromarray(pixels).save(folder / f"{name}.tif")
    lab.run("predict", folder, "--output", output := tmp_path / "out.csv", "--threads", 1)
    found = {row["image"]: [float(row[name]) for name in ("x", "y", "rx")] for row in read_rows(output)}
    assert found == {f"{name}.tif": pytest.approx(found["clean.tif"], abs=0.3) for name in frames}


def test_an_outline_that_crosses_itself_comes_back_from_deeplabcut_with_its_centre_inside(lab, few):
    (few / "labels.csv").write_text(f"image,state,contour\na.png,open,{BOW_TIE}")
    lab.add(few)
    lab.add(lab.export("set", "--format", "deeplabcut"), dataset="back")
    row = next(row for row in lab.rows("back") if "x" in row)
    assert (float(row["x"]), float(row["y"])) == pytest.approx((120, 120), abs=0.1)
