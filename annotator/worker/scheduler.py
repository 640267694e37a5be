"""Decides, with nobody asking, when to propose, to track, to retrain and to scan."""

import time
from collections import defaultdict
from datetime import timedelta

from sqlalchemy import exists, func, select
from sqlalchemy.orm import Session, aliased

from annotator.db.datasets import all_datasets
from annotator.db.tables import Dataset, Edit, Frame, Job, Recording, now
from annotator.jobs.kinds import ProposeJob, QualityScanJob, TrackJob, TrainJob
from annotator.jobs.queue import IS_ACTIVE, enqueue, is_new_cause, last_job
from annotator.jobs.workers import count_workers
from annotator.models.history import current_model
from annotator.models.proposals import count_waiting
from annotator.models.renewal import RenewalWatch
from annotator.models.retraining import next_training, request_training
from annotator.models.train import last_revision_id
from annotator.worker.cleanup import clean_up
from annotator.worker.track_planner import TrackPlanner
from annotator.workspace import Workspace

_FRAMES_PER_WORKER = 1000  # Fewer are not worth a further worker's proposing.
_CLEANUP_SECONDS = 60
# Stepping through a recording lists a frame at each step, and the screen gets their proposals by itself.
_REST_FROM_PROPOSING, _REST_FROM_SCANNING = timedelta(minutes=2), timedelta(minutes=15)


class Scheduler:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._next_cleanup = 0.0
        self._nothing_to_propose: dict[int, ProposeJob] = {}  # by dataset id; it saves counting frames again
        self._watches = defaultdict[int, RenewalWatch](RenewalWatch)  # by dataset id
        self._track_planners = defaultdict[int, TrackPlanner](TrackPlanner)

    def plan(self) -> None:
        """Queue the jobs that are due. A dataset is scanned only when its proposals are done."""
        workers = count_workers(self._workspace)
        trainings = []
        with self._workspace.database.reading() as session:
            active = set(session.execute(select(Job.dataset_id, Job.kind).where(IS_ACTIVE)))
            for dataset in all_datasets(session):
                if (dataset.id, ProposeJob.kind) in active:
                    self._share_proposing(session, dataset, workers[ProposeJob.queue])
                elif cause := self._cause_to_propose(session, dataset):
                    self._propose(session, dataset, cause, workers[ProposeJob.queue])
                elif (dataset.id, QualityScanJob.kind) not in active:
                    self._scan(session, dataset)
                is_tracking = (dataset.id, TrackJob.kind) in active
                planner = self._track_planners[dataset.id]
                planner.plan(self._workspace, session, dataset, workers[TrackJob.queue], is_tracking)
                name, frames_to_go = next_training(session, dataset)
                if not frames_to_go and (dataset.id, TrainJob.kind) not in active:
                    trainings.append((last_revision_id(session, dataset), dataset, name))
        under_way = sum(kind == TrainJob.kind for _, kind in active)
        room = TrainJob.most_at_once * max(1, workers[TrainJob.queue]) - under_way
        # The set that was labelled last is the one that somebody is waiting on.
        for _, dataset, name in sorted(trainings, key=lambda training: -training[0])[: max(0, room)]:
            request_training(self._workspace, dataset, name)
        if time.monotonic() >= self._next_cleanup:
            self._next_cleanup = time.monotonic() + _CLEANUP_SECONDS
            clean_up(self._workspace)

    def _cause_to_propose(self, session: Session, dataset: Dataset) -> ProposeJob | None:
        """Return a job's arguments, if a new model, frame, edit, label or region leaves work for one."""
        model = current_model(session, dataset)
        cause = ProposeJob(model=model.id, frame=_newest(session, dataset, Frame), edit=_newest(session, dataset, Edit))
        if self._nothing_to_propose.get(dataset.id) != cause and _is_due(
            session, last_job(session, dataset, ProposeJob), cause, _REST_FROM_PROPOSING
        ):
            if count_waiting(session, model, 1):
                return cause
            self._nothing_to_propose[dataset.id] = cause
        return cause if self._watches[dataset.id].is_due(session, dataset, model) else None

    def _share_proposing(self, session: Session, dataset: Dataset, workers: int) -> None:
        """Add parts to the proposing that is under way, for workers that have come since it began."""
        if (last := last_job(session, dataset, ProposeJob)) and workers > last.part + 1:
            self._propose(session, dataset, ProposeJob(**last.arguments), workers, first_part=last.part + 1)

    def _propose(
        self, session: Session, dataset: Dataset, cause: ProposeJob, workers: int, first_part: int = 0
    ) -> None:
        waiting = count_waiting(session, current_model(session, dataset), workers * _FRAMES_PER_WORKER)
        for part in range(first_part, max(1, waiting // _FRAMES_PER_WORKER)):
            enqueue(self._workspace, dataset, cause, part)

    def _scan(self, session: Session, dataset: Dataset) -> None:
        cause = QualityScanJob(frame=_newest(session, dataset, Frame))
        is_scheduled = Job.arguments["frame"].as_integer().is_not(None)  # and not asked for by a user
        last = last_job(session, dataset, QualityScanJob, is_scheduled)
        if cause.frame and _is_due(session, last, cause, _REST_FROM_SCANNING):
            enqueue(self._workspace, dataset, cause)


def _is_due(session: Session, last: Job | None, cause: ProposeJob | QualityScanJob, rest: timedelta) -> bool:
    """Tell whether the cause is new. If it is only that known recordings have more listed frames, that can wait."""
    if not is_new_cause(last, cause):
        return False
    if not last or not (seen := last.arguments.get("frame")) or now() - (last.finished_at or last.created_at) > rest:
        return True
    if is_new_cause(last, cause.model_copy(update={"frame": seen})):
        return True
    older, in_dataset = aliased(Frame), Frame.dataset_id == last.dataset_id
    is_recorded = exists().where(Recording.dataset_id == Frame.dataset_id, Recording.path == Frame.path)
    is_known = exists().where(older.dataset_id == Frame.dataset_id, older.path == Frame.path, older.id <= seen)
    others = select(Frame.id).where(in_dataset, Frame.id > seen, ~(is_recorded & is_known))
    return session.scalar(others.limit(1)) is not None


def _newest(session: Session, dataset: Dataset, table: type[Frame | Edit]) -> int | None:
    return session.scalar(select(func.max(table.id)).where(table.dataset_id == dataset.id))
