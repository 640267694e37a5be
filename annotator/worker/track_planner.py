"""Queues the tracking of one dataset's recordings, when a new recording, model, region or label makes that due."""

import time

from sqlalchemy import select
from sqlalchemy.orm import Session

from annotator.db.changes import change_stamp
from annotator.db.tables import Dataset, Recording
from annotator.jobs.kinds import TrackJob
from annotator.jobs.queue import enqueue, is_new_cause, last_job
from annotator.models.history import current_model
from annotator.models.track_job import DueWork, due_work
from annotator.models.train import last_revision_id
from annotator.workspace import Workspace

_PARTS_PER_WORKER = 16  # Fewer are not worth a further worker.
_RESTS_TIMES_AS_LONG = 20  # as its last look took, which with hundreds of recordings is noticeable


class TrackPlanner:
    def __init__(self) -> None:
        self._stamp: object = None
        self._work = DueWork([], 0, 0)
        self._next_look = 0.0

    def plan(self, workspace: Workspace, session: Session, dataset: Dataset, workers: int, is_active: bool) -> None:
        if not session.scalar(select(Recording.id).where(Recording.dataset_id == dataset.id).limit(1)):
            return
        last, started = last_job(session, dataset, TrackJob), time.monotonic()
        stamp = current_model(session, dataset).id, change_stamp(session, dataset), last_revision_id(session, dataset)
        if (*stamp, is_active) != self._stamp:
            if started < self._next_look:
                return
            self._stamp, self._work = (*stamp, is_active), due_work(session, dataset)
            self._next_look = started + _RESTS_TIMES_AS_LONG * (time.monotonic() - started)
        cause, wanted = TrackJob(cause=self._work.cause), min(workers, self._work.parts // _PARTS_PER_WORKER)
        if is_active and last:  # Workers may have come since it began.
            parts = range(last.part + 1, wanted)
        else:
            parts = range(max(1, wanted) if self._work.recordings and is_new_cause(last, cause) else 0)
        for part in parts:
            enqueue(workspace, dataset, cause, part)
