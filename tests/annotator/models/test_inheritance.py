"""One dataset starts from another's model, or from an exported folder."""

import io
import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from werkzeug.datastructures import FileStorage
from werkzeug.test import encode_multipart

from annotator.db.tables import Model, ModelOrigin, ModelStatus, Revision
from annotator.models.learned import learned_by_model
from ml.config import STARTERS
from ml.inference.calibration import Calibration, write_calibration
from ml.inference.model_folder import ModelFolder
from tests.lab import queue, read_rows


@pytest.fixture(autouse=True)
def short_training(monkeypatch):
    monkeypatch.setattr("annotator.cli.models._MOST_STEPS", 1)


def add_source(lab, eyes, few):
    """Make the dataset `old` with model 3, which is recognisable in weights and proposals, and the unlabelled `set`."""
    lab.add(eyes, dataset="old")
    lab.add(few)
    folder = ModelFolder(shutil.copytree(STARTERS / "eye", lab.workspace.models / "old-fast-1"))
    write_calibration(folder.path, Calibration((7, 0), 320))
    save_file(
        {key: np.asarray(1.1 * each, each.dtype) for key, each in load_file(folder.weights).items()}, folder.weights
    )
    newest = lab.records(Revision)[-1].id
    with lab.workspace.database.writing() as session:
        trained = {"origin": ModelOrigin.TRAINING, "label_count": 60, "last_revision_id": newest}
        session.add(Model(dataset_id=1, architecture="fast", folder=folder.path.name, **trained))


def label_one(lab, few, dataset="set"):
    (few / "labels.csv").write_text("image,subject,x,y\na.png,ann,160,120")
    lab.add(few, dataset=dataset)


def predictions(lab, few, dataset):
    lab.run("predict", few, "--dataset", dataset, "--output", "out.csv")
    return read_rows(lab.root / "out.csv")


def weight_ratio(lab, number):
    """Return the size of a model's weights over that of the starter's."""
    folders = lab.workspace.models / lab.records(Model)[number - 1].folder, STARTERS / "eye"
    weights = (load_file(ModelFolder(folder).weights).values() for folder in folders)
    own, starter = (sum(np.abs(each).sum(dtype=float) for each in model if each.ndim > 1) for model in weights)
    return round(own / starter, 1)


def deleted(lab):
    return [model.id for model in lab.records(Model) if model.status == ModelStatus.DELETED]


def upload(client, folder):
    files = [FileStorage(io.BytesIO(file.read_bytes()), f"{folder.name}/{file.name}") for file in folder.iterdir()]
    boundary, body = encode_multipart({"files": files})
    return client.post("/datasets/set/start", data=body, content_type=f"multipart/form-data; boundary={boundary}")


@pytest.mark.slow
def test_it_proposes_at_once_and_trains_on_and_outlives_its_source_until_that_is_purged(any_lab, eyes, few):
    lab = any_lab
    add_source(lab, eyes, few)
    client, before = lab.client(), predictions(lab, few, "set")
    queue(client, 3)
    assert "Trainings begin from model 4." in lab.run("start-from", "old", "--dataset", "set")
    assert predictions(lab, few, "set") == predictions(lab, few, "old") != before
    assert queue(client)[0]["proposal"]["model"] == 4
    assert "A copy of model 3 of old." in client.get("/jobs").text

    said = lab.run("delete-dataset", "old", "--yes")
    label_one(lab, few)
    assert "the model 4" in said and "It began from model 4" in lab.run("train", "--dataset", "set")
    assert weight_ratio(lab, 5) == 1.1
    assert len(learned_by_model(lab.workspace, lab.records(Model)[-1])) == 60
    assert "Nothing is wrong" in lab.run("check")

    assert "These models of other datasets" in client.get("/versions/purge?dataset=old").text
    lab.run("purge", "--dataset", "old", "--yes")
    assert deleted(lab) == [4, 5] and predictions(lab, few, "set") == before


@pytest.mark.slow
def test_an_erasure_follows_the_model_through_an_export(lab, eyes, few):
    add_source(lab, eyes, few)
    lab.run("export-model", "model", "--dataset", "old")
    assert upload(lab.client(), lab.root / "model").status_code == 303
    assert list(lab.workspace.uploads.iterdir()) == []
    label_one(lab, few)
    lab.run("train", "--dataset", "set")
    assert weight_ratio(lab, 5) == 1.1

    assert "the models 3, 4, 5" in lab.run("erase", lab.rows("old")[-1]["subject"], "--dataset", "old", "--yes")
    assert "has been erased" in lab.run("start-from", "old", "--dataset", "set", status=1)
    for dataset in ("old", "set"):
        assert "has been erased" in lab.run("export-model", "erased", "--dataset", dataset, status=1)
    assert not list(lab.root.glob("*erased*"))
    lab.run("purge", "--dataset", "old", "--yes")
    assert deleted(lab) == [3, 4, 5]
    assert "has been erased" in lab.run("start-from", "model", "--dataset", "set", status=1)
    assert list(lab.workspace.models.iterdir()) == []


def test_erasing_frames_that_an_inherited_model_learned_elsewhere_names_it(lab, eyes, few):
    add_source(lab, eyes, few)
    lab.run("start-from", "old", "--dataset", "set")
    label_one(lab, few)  # It is one of the images of `old`.
    assert "the model 4" in lab.run("erase", "ann", "--dataset", "set", "--yes")


@pytest.mark.slow
def test_a_folder_without_weights_that_fit_proposes_and_says_what_training_begins_from(lab, eyes, few):
    add_source(lab, eyes, few)
    lab.run("export-model", "model", "--dataset", "old")
    folder = ModelFolder(lab.root / "model")
    save_file({"outliner.of_another_release": np.ones(3)}, folder.weights)
    assert "begin from the starter, since model 4" in lab.run("start-from", "model", "--dataset", "set")
    for name in (folder.weights.name, "learned.json", "ancestors.json"):  # as 0.3.0 exported it
        (folder.path / name).unlink()
    assert "begin from the starter, since model 5" in lab.run("start-from", "model", "--dataset", "set")
    assert predictions(lab, few, "set") == predictions(lab, few, "old")
    label_one(lab, few)
    assert "began from" not in lab.run("train", "--dataset", "set")
    assert weight_ratio(lab, 6) == 1


def test_what_cannot_be_started_from_is_refused_and_changes_nothing(lab, eyes, few, faces):
    add_source(lab, eyes, few)
    lab.add(faces, dataset="faces")
    for name in ("model", "no-network", "no-weights", "mixed-up"):
        lab.run("export-model", name, "--dataset", "old")
    ModelFolder(lab.root / "no-network").onnx("segmenter").write_bytes(b"cut short")
    ModelFolder(lab.root / "no-weights").weights.write_bytes(b"cut short")
    mixed_up = ModelFolder(lab.root / "mixed-up")
    mixed_up.onnx("segmenter").write_bytes(mixed_up.onnx("detector").read_bytes())
    for source, dataset, cause in (
        ("old", "faces", "is of kind eye"),
        ("model", "faces", "is of kind eye"),
        ("set", "old", "has only the starter"),
        ("old", "old", "from itself"),
        ("nothing", "set", "no dataset named 'nothing'"),
        ("./nothing", "set", "no model folder"),
        (few, "set", "not an exported model"),
        ("no-network", "set", "is damaged"),
        ("no-weights", "set", "is damaged"),
        ("mixed-up", "set", "its networks do not run"),
    ):
        assert cause in lab.run("start-from", source, "--dataset", dataset, status=1)
    admin = lab.client()
    assert "The model in no-network is damaged" in upload(admin, lab.root / "no-network").text
    assert admin.post("/datasets/set/start").status_code == 400

    lab.run("link", "--user", "sam", "--dataset", "set", "--role", "owner")
    lab.run("role", "sam", "reviewer", "--dataset", "old")
    sam = lab.client("sam")
    assert sam.post("/datasets/set/start", data={"source": "old"}).status_code == 404
    assert len(lab.records(Model)) == 4 and len(list(lab.workspace.models.iterdir())) == 1
    assert admin.post("/datasets/set/start", data={"source": "old"}).status_code == 303
    assert "A copy of model 3 of another dataset." in sam.get("/jobs").text
