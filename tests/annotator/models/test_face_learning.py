"""The face detector learns from labels."""

import math
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from ml.config import FACE_DETECTOR, STARTERS, TrainConfig
from ml.data.samples import Sample
from ml.pupil import Eye, Kind
from ml.recipes.face_detector import train_face_detector
from ml.synthetic.faces import random_face
from tests.lab import read_rows

WIDTH, HEIGHT = 200, 150


def write_faces(folder, seeds, upside_down):
    """Return the centres by image and eye, which are also written as the folder's labels."""
    folder.mkdir()
    centres = {}
    for seed in seeds:
        image, pupils = random_face(seed, WIDTH, HEIGHT)
        Image.fromarray(image[::-1, ::-1] if upside_down else image).save(folder / f"{seed}.png")
        for eye, pupil in pupils.items():
            x, y = pupil.centre
            centres[f"{seed}.png", eye.value] = (WIDTH - 1 - x, HEIGHT - 1 - y) if upside_down else (x, y)
    rows = [f"{image},{eye},{x},{y}" for (image, eye), (x, y) in centres.items()]
    (folder / "labels.csv").write_text("\n".join(["image,eye,x,y", *rows]))
    return centres


def share_found(lab, folder, centres, *options):
    lab.run("predict", folder, "--output", output := lab.scratch / "predicted.csv", *options)
    rows = [row for row in read_rows(output) if "x" in row]
    errors = [math.dist(centres[row["image"], row["eye"]], (float(row["x"]), float(row["y"]))) for row in rows]
    return sum(error < 4 for error in errors) / len(centres)


@pytest.mark.slow
def test_labelled_faces_that_the_starter_misses_are_found_after_training(lab):
    labelled = write_faces(lab.scratch / "labelled", range(6), upside_down=True)
    others = write_faces(lab.scratch / "others", range(10, 20), upside_down=True)
    upright = write_faces(lab.scratch / "upright", range(20, 30), upside_down=False)
    assert share_found(lab, lab.scratch / "labelled", labelled, "--kind", "face") < 0.2
    lab.add(lab.scratch / "labelled")
    lab.run("train", "--dataset", "set")
    assert share_found(lab, lab.scratch / "labelled", labelled, "--dataset", "set") == 1
    lab.run("export-model", exported := lab.scratch / "exported", "--dataset", "set")
    assert share_found(lab, lab.scratch / "others", others, "--model", exported) >= 0.7
    assert share_found(lab, lab.scratch / "upright", upright, "--model", exported) >= 0.9
    # As a model of an earlier release, which has no detector of its own.
    shutil.rmtree(exported / FACE_DETECTOR)
    assert share_found(lab, lab.scratch / "upright", upright, "--model", exported) == 1
    assert share_found(lab, lab.scratch / "labelled", labelled, "--model", exported) < 0.2


def test_labels_that_tell_nothing_new_leave_the_detector_as_it_is(tmp_path):
    faces = [random_face(seed, WIDTH, HEIGHT) for seed in range(6)]
    samples = [Sample(lambda image=image: image, pupils, "ann", i) for i, (image, pupils) in enumerate(faces)]
    left, right = (samples[0].pupils[eye] for eye in (Eye.LEFT, Eye.RIGHT))
    slips = ({Eye.LEFT: right, Eye.RIGHT: left}, {Eye.LEFT: left, Eye.RIGHT: left}, {Eye.LEFT: right})
    samples += [replace(samples[0], pupils=pupils) for pupils in slips]
    reports = []
    train_face_detector(samples, tmp_path / "first", TrainConfig(Kind.FACE, 100, progress=reports.append))
    assert len(reports) == len(samples)  # and none for a step of training
    assert not (tmp_path / "first").exists()


def test_a_detector_that_has_learned_nothing_gives_way_to_the_one_it_began_from(tmp_path):
    earlier = shutil.copytree(STARTERS / FACE_DETECTOR, tmp_path / "earlier" / FACE_DETECTOR)
    (earlier / "settings.json").write_text("{}")
    blank = Sample(lambda: np.zeros((HEIGHT, WIDTH), np.uint16), random_face(0, WIDTH, HEIGHT)[1], None, 0)
    train_face_detector([blank], tmp_path / "later", TrainConfig(Kind.FACE, 1), tmp_path / "earlier")
    kept = tmp_path / "later" / FACE_DETECTOR
    assert all((kept / file.name).read_bytes() == file.read_bytes() for file in earlier.iterdir())
