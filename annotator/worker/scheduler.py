"""Decides, with nobody asking, when to propose, to retrain and to survey."""

import time
from datetime import timedelta

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from annotator.db.datasets import all_datasets
from annotator.db.tables import Dataset, Edit, Frame, Job, JobStatus, Model, now
from annotator.jobs.kinds import (
    JOB_KINDS,
    ProposeJob,
    QualityScanJob,
    TrainJob,
)
from annotator.jobs.queue import IS_ACTIVE, enqueue, last_job
from annotator.jobs.workers import count_workers
from annotator.models.history import current_model
from annotator.models.proposals import count_waiting
from annotator.models.retraining import next_training, request_training
from annotator.models.train import last_revision_id
from annotator.worker.cleanup import clean_up
from annotator.workspace import Workspace

_MOST_TRAININGS = 2  # at once, for each worker that trains
_WORTH_A_WORKER = 1000  # frames to propose for
_AFTER_FAILURE = timedelta(minutes=2)  # The disk may have been full.
_TIDYING_SECONDS = 60

# What calls for a job. It is kept in its arguments, so a cancelled one is not asked again.
Cause = dict[str, int | None]
_Due = tuple[str, Dataset, Cause, range]  # the last is which parts


class Scheduler:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._tidied = workspace, 0.0
        self._proposed: dict[int, Cause] = {}

    def plan(self) -> None:
        with self._workspace.database.reading() as session:
            jobs: list[_Due] = []
            trainings = []
            active = set(session.execute(select(Job.dataset_id, Job.kind).where(IS_ACTIVE)))
            for dataset in all_datasets(session):
                if (dataset.id, ProposeJob.kind) not in active:
                    jobs += self._looking_due(session, dataset)
                else:
                    jobs += self._for_new_workers(session, dataset)
                name, frames_to_go = next_training(session, dataset)
                if not frames_to_go and (dataset.id, TrainJob.kind) not in active:
                    trainings.append((last_revision_id(session, dataset), dataset, name))
        for kind, dataset, cause, parts in jobs:
            for part in parts:
                enqueue(self._workspace, dataset, JOB_KINDS[kind].model_validate(cause | {"parts": parts.stop}), part)
        under_way = sum(kind == TrainJob.kind for _, kind in active)
        room = _MOST_TRAININGS * max(1, count_workers(self._workspace, "train")) - under_way
        # The set that was labelled last is the one that somebody is waiting on.
        for _, dataset, name in sorted(trainings, key=lambda each: -each[0])[: max(0, room)]:
            request_training(self._workspace, dataset, name)
        if time.monotonic() > self._tidied + _TIDYING_SECONDS:
            self._tidied = time.monotonic()
            clean_up(self._workspace)

    def _looking_due(self, session: Session, dataset: Dataset) -> list[_Due]:
        """Proposals first, and a survey when they are done."""
        model = current_model(session, dataset)
        newest = session.scalar(select(func.max(Frame.id)).where(Frame.dataset_id == dataset.id))
        edit = session.scalar(select(func.max(Edit.id)).where(Edit.dataset_id == dataset.id))  # Frames may be back.
        cause = {"model": model.id, "frame": newest, "edit": edit}
        if self._proposed.get(dataset.id) != cause and _is_new(last_job(session, dataset, ProposeJob), cause):
            workers = max(1, count_workers(self._workspace, "predict"))
            if parts := _parts_worth(session, model, workers):
                return [(ProposeJob.kind, dataset, cause, range(parts))]
            self._proposed[dataset.id] = cause
        is_due = newest and _is_new(last_job(session, dataset, QualityScanJob), {"frame": newest})
        return [(QualityScanJob.kind, dataset, {"frame": newest}, range(1))] if is_due else []

    def _for_new_workers(self, session: Session, dataset: Dataset) -> list[_Due]:
        """More hands for the proposing that is under way."""
        last, workers = last_job(session, dataset, ProposeJob), count_workers(self._workspace, "predict")
        if not last or workers <= (parts := last.arguments.get("parts", 1)):
            return []
        wanted = _parts_worth(session, current_model(session, dataset), workers)
        return [(ProposeJob.kind, dataset, last.arguments, range(parts, wanted))]


def _parts_worth(session: Session, model: Model, workers: int) -> int:
    """How many of them the waiting frames call for."""
    waiting = count_waiting(session, model, workers * _WORTH_A_WORKER)
    return max(1, waiting // _WORTH_A_WORKER) if waiting else 0


def _is_new(last: Job | None, cause: Cause) -> bool:
    if not last or last.is_active:
        return not last
    has_failed = last.status == JobStatus.FAILED and last.finished_at and now() - last.finished_at > _AFTER_FAILURE
    return (
        bool(has_failed)
        or any(last.arguments.get(name, value) != value for name, value in cause.items())
        or not last.arguments
    )
