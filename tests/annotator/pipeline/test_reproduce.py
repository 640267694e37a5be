"""Real DVC, run as `annotator version` runs it."""

import psutil
import pytest

from annotator.errors import UserError
from annotator.pipeline.reproduce import reproduce
from annotator.progress import silent
from benchmarks.services import wait_for
from tests.lab import shorten


@pytest.mark.slow
def test_a_stages_error_reaches_the_user_without_the_output_of_the_stages_before_it(lab, few):
    lab.add(few)
    params = lab.root / "params.yaml"
    params.write_text(params.read_text().replace("only: []", "only: [typo]"))
    tasks = []
    expected = (
        r"no version is made\. Error: params.yaml: only: there is no dataset named 'typo'\..*"
        r"failed to reproduce 'folds@set'"
    )
    with pytest.raises(UserError, match=expected):
        reproduce(lab.root, lambda task, _: tasks.append(task))
    assert tasks == ["Running stage 'snapshot@set'", "Running stage 'folds@set'"]

    params.write_text("models: [fast")
    with pytest.raises(UserError, match=r"no version is made\. ERROR: unable to read: 'params.yaml'"):
        reproduce(lab.root, silent)


@pytest.mark.slow
def test_a_training_reports_its_progress_and_cancelling_stops_every_process(lab, eyes):
    lab.add(eyes)
    shorten(lab.root, 2)
    before, started = set(psutil.Process().children(recursive=True)), set()

    def cancel_while_training(task, done):
        if task == "Training fast on set":
            started.update(set(psutil.Process().children(recursive=True)) - before)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        reproduce(lab.root, cancel_while_training)
    assert len(started) >= 3  # DVC, the stage, and what trains a fold
    wait_for(lambda: not any(map(is_alive, started)))
    assert not (lab.root / "results/set/fast/predictions.csv").exists()


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
