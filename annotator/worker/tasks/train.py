"""Retrains a dataset's model."""

import os

from annotator.db.tables import Job, ModelStatus
from annotator.jobs.kinds import TrainJob
from annotator.messages.frames import with_unreadable
from annotator.messages.models import describe_model
from annotator.models.train import train_dataset
from annotator.progress import Progress
from annotator.runtime import core_count, use_threads
from annotator.workspace import Workspace

_LIVE_STEPS = 800  # on one core, a minute or so of `fast`, and five of a paper's model


def run(workspace: Workspace, job: Job, arguments: TrainJob, progress: Progress) -> str:
    assert job.dataset
    if hasattr(os, "SCHED_IDLE"):  # Unlike a nice process, an idle one gives way the instant that another wakes.
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    use_threads(max(1, core_count() // 2))
    training = train_dataset(workspace, job.dataset, arguments.model, _LIVE_STEPS, progress)
    model = training.model
    outcome = "takes over" if model.status == ModelStatus.PROMOTED else "is worse and is set aside"
    return with_unreadable(f"{model.title}, {outcome}. {describe_model(model)}", training.unreadable)
