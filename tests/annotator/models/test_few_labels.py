"""Training on a handful of labels."""

import subprocess
import sys

import pytest

from annotator.db.tables import Job, Model
from annotator.worker.scheduler import Scheduler
from ml.inference.calibration import read_calibration
from tests.lab import queue, relabel, save_of, send
from tests.proposals import accept_surest
from tests.rigs import HALVES, card, pupil_in, set_regions, write_stills


@pytest.mark.slow
def test_five_labels_start_a_training_and_all_decide_on_it_and_wrong_ones_are_kept_out(lab, eyes, monkeypatch):
    monkeypatch.setattr("annotator.cli.models._MOST_STEPS", 4)
    lab.add(eyes, "--frames-only")
    client, labelled = lab.client(), []
    for count, is_due in ((4, False), (1, True)):
        assert f"after {5 - len(labelled)} more labelled frame" in client.get("/jobs").text
        labelled += accept_surest(client, count)
        Scheduler(lab.workspace).plan()
        assert any(job.kind == "train" for job in lab.records(Job)) == is_due

    said = lab.run("train", "--dataset", "set")
    assert "now uses fast, trained on 5 labels" in said
    assert "Cross-validated on 5 labels, it has 5 right, against 5 for the starter" in said and "rough" in said
    assert "after 5 more labelled frames" in client.get("/jobs").text
    calibration = read_calibration(lab.workspace.models / lab.records(Model)[-1].folder)
    assert calibration.calibrated(0.95) < 0.95  # Five right predictions make it no bolder.

    for number, frame in enumerate(labelled):
        relabel(client, frame, {"state": "open", "centre": [10 + 70 * number, 10]})
    said = lab.run("train", "--dataset", "set")
    assert "is no better, and is set aside" in said and "against 0 for model 2" in said and "check them" in said
    assert queue(client)[0]["proposal"]["model"] == 2


@pytest.mark.slow
def test_each_region_is_learned_and_validated_as_a_close_up(lab, monkeypatch):
    monkeypatch.setattr("annotator.cli.models._MOST_STEPS", 3)
    lab.add(write_stills(lab.scratch / "stills", ["ann"] * 3), "--kind", "eye")
    set_regions(client := lab.client(), *HALVES)
    send(client, *(save_of(card(client, frame), {"left": pupil_in(1), "right": pupil_in(0)}) for frame in (1, 2, 3)))
    assert "on 6 labels, it has 6 right, against 6 for the starter" in lab.run("train", "--dataset", "set")


def test_the_processes_that_only_ask_for_trainings_do_not_load_torch():
    code = "import sys, annotator.web.app, annotator.worker.scheduler; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
