"""Retrains a dataset's model."""

import os

from annotator.db.datasets import tally
from annotator.db.tables import Dataset, Job, ModelStatus
from annotator.jobs.kinds import TrainJob
from annotator.messages.frames import with_unreadable
from annotator.messages.models import describe_failure, describe_model
from annotator.models.train import train_dataset
from annotator.progress import Progress
from annotator.runtime import core_count, use_threads
from annotator.workspace import Workspace
from ml.data.splits import FEW_FRAMES
from ml.models.registry import DEFAULT_MODEL

_LIVE_STEPS = 800  # on one core, a minute or so of `fast`, and five of a paper's model


def run(workspace: Workspace, job: Job, arguments: TrainJob, progress: Progress) -> str:
    assert job.dataset
    # Unlike a nice process, an idle one gives way the instant that another wakes. It may wait for ever, though.
    if hasattr(os, "SCHED_IDLE") and not _is_short(workspace, job.dataset, arguments.model):
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    use_threads(1)
    threads = max(1, core_count() // 2)
    training = train_dataset(workspace, job.dataset, arguments.model, _LIVE_STEPS, progress, threads=threads)
    model = training.model
    outcome = "takes over" if model.status == ModelStatus.PROMOTED else f"{describe_failure(model)} and is set aside"
    return with_unreadable(f"{model.title}, {outcome}. {describe_model(model)}", training.unreadable)


def _is_short(workspace: Workspace, dataset: Dataset, architecture: str) -> bool:
    """Return whether the training takes seconds. Its labeller is then waiting for the model."""
    with workspace.database.reading() as session:
        return architecture == DEFAULT_MODEL and tally(session, dataset).labelled < FEW_FRAMES
