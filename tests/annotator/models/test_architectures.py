"""The papers' models, through the same commands and pages as `fast`."""

import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from annotator.db.tables import Dataset, Job, Model, StoredPrediction
from annotator.progress import silent
from annotator.worker.scheduler import Scheduler
from annotator.worker.tasks import run_task
from ml.models.deeppupil import settings as deeppupil
from ml.models.resdensedilate import settings as resdensedilate
from tests.lab import queue, read_rows

MODELS = ["deeppupil", "resdensedilate"]


@pytest.fixture
def short_training(monkeypatch):
    monkeypatch.setattr("annotator.cli.models._MOST_STEPS", 2)
    for presets in (deeppupil.PRESETS, resdensedilate.PRESETS):
        default = presets["default"]
        monkeypatch.setitem(presets, "default", replace(default, recipe=replace(default.recipe, batch_size=2)))


def choose(lab, model):
    return lab.client().post("/datasets/set/model", data={"model": model})


def trainings(lab):
    return [(job.arguments["model"], job.status) for job in lab.records(Job) if job.kind == "train"]


@pytest.mark.parametrize("model", [*MODELS, "resdensedilate-paper"])
def test_an_untrained_model_is_an_error_that_names_the_fix(lab, few, model):
    lab.add(few)
    predict = ["predict", few, "--output", "out.csv", "--model", model]
    assert f"annotator train --dataset NAME --model {model}" in lab.run(*predict, status=1)
    assert f"annotator train --dataset set --model {model}" in lab.run(*predict, "--dataset", "set", status=1)
    assert not (lab.root / "out.csv").exists()


@pytest.mark.slow
@pytest.mark.parametrize("model", MODELS)
def test_a_trained_model_proposes_whole_pupils_and_the_others_stay_available(lab, eyes, few, short_training, model):
    def predicted(*options):
        lab.run("predict", few, "--output", "out.csv", *options)
        return read_rows(lab.root / "out.csv")

    lab.add(eyes)
    lab.add(few)
    assert "is set aside" in lab.run("train", "--dataset", "set", "--model", model)  # Two steps teach it nothing.
    assert predicted("--dataset", "set") == predicted()
    rows = predicted("--dataset", "set", "--model", model)
    lab.client().post("/datasets/set/models/2")
    assert rows == predicted("--dataset", "set")
    assert predicted() == predicted("--dataset", "set", "--model", "fast") != rows
    opened = [row for row in rows if row["state"] == "open"]
    assert opened and all({"x", "rx", "contour", "confidence"} <= row.keys() for row in opened)
    client = lab.client()
    [frame] = queue(client)
    assert frame["proposal"]["model"] == lab.records(Model)[-1].id
    assert client.post(f"/api/frames/{frame['id']}/fit", json={"point": [160, 120]}).json["pupil"]["centre"]

    for chosen, title in (("fast", "starter"), (model, f"{model}, trained on 60 labels")):
        choose(lab, chosen)
        assert client.get("/api/datasets/set").json["model"]["title"] == title
    assert queue(client)[0]["proposal"]["model"] == lab.records(Model)[-1].id > frame["proposal"]["model"]


@pytest.mark.slow
@pytest.mark.parametrize("model", MODELS)
def test_faces_get_a_centre_and_a_state_for_each_eye(lab, faces, short_training, model):
    lab.add(faces)
    lab.run("train", "--dataset", "set", "--model", model)
    lab.run("predict", faces, "--dataset", "set", "--model", model, "--output", "out.csv")
    rows = read_rows(lab.root / "out.csv")
    assert len(rows) == 16
    assert all({"x", "y", "state"} <= row.keys() and "contour" not in row for row in rows)


@pytest.mark.parametrize("model", MODELS)
def test_labels_of_states_alone_are_refused_and_change_nothing(lab, few, model):
    (few / "labels.csv").write_text("image,state\na.png,open\nb.png,closed")
    lab.add(few)
    assert "no label has a centre" in lab.run("train", "--dataset", "set", "--model", model, status=1)
    assert [dataset.architecture for dataset in lab.records(Dataset)] == ["fast"]
    assert list(lab.workspace.models.glob("*")) == []


def test_fast_goes_on_learning_until_the_chosen_model_has_enough_labels(any_lab, eyes):
    lab = any_lab
    lab.add(eyes)
    assert choose(lab, "slow").status_code == 400
    choose(lab, "deeppupil")
    Scheduler(lab.workspace).plan()
    assert trainings(lab) == [("fast", "queued")]
    lab.client().post("/datasets/set/train")
    assert trainings(lab) == [("fast", "cancelled"), ("deeppupil", "queued")]
    for prefix in "ab":
        lab.add(eyes, "--prefix", prefix)
    choose(lab, "resdensedilate")
    assert trainings(lab)[1:] == [("deeppupil", "cancelled"), ("resdensedilate", "queued")]
    for change in (lambda: choose(lab, "resdensedilate-paper"), lambda: lab.add(eyes, "--prefix", "c")):
        change()
        Scheduler(lab.workspace).plan()
        assert trainings(lab)[2:] == [("resdensedilate", "cancelled"), ("fast", "queued")]
    assert [model.title for model in lab.records(Model)] == ["starter"]


def test_the_jobs_train_the_chosen_model_and_propose_with_it(lab, few, monkeypatch):
    monkeypatch.setattr("annotator.worker.tasks.train._LIVE_STEPS", 2)
    (few / "labels.csv").write_text("image,x,y\na.png,160,120")
    lab.add(few)
    choose(lab, "deeppupil-paper")  # Fifteen epochs of one label are one step.
    lab.client().post("/datasets/set/train")
    for kind in ("train", "propose"):
        job = lab.records(Job)[-1]
        assert job.kind == kind
        with ThreadPoolExecutor(1) as pool:  # A training lowers its thread's priority for good.
            pool.submit(run_task, lab.workspace, job, silent).result()
        Scheduler(lab.workspace).plan()
    assert lab.records(Model)[-1].architecture == "deeppupil-paper"
    assert [prediction.model_id for prediction in lab.records(StoredPrediction)] == [2, 2]


@pytest.mark.slow
def test_the_pipeline_cross_validates_a_named_model_and_skips_a_dataset_that_it_cannot_learn_from(lab, eyes):
    lab.add(eyes)
    states = "".join(f"{row['image']},{row['subject']},open\n" for row in lab.rows()[:20])
    shutil.copytree(eyes, lab.scratch / "states")
    (lab.scratch / "states/labels.csv").write_text("image,subject,state\n" + states)
    lab.add(lab.scratch / "states", dataset="states")
    (lab.root / "params.yaml").write_text("models: [deeppupil]\nfolds: {count: 2}\ntrain: {steps: 2, seed: 0}\n")
    subprocess.run(["dvc", "repro"], check=True)
    assert len(read_rows(lab.root / "results/set/deeppupil/predictions.csv")) == 60
    assert json.loads((lab.root / "results/set/deeppupil/metrics.json").read_text())["state"] > 60
    assert "no label has a centre" in (lab.root / "results/states/deeppupil/metrics.json").read_text()
