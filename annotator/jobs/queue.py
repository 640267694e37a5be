"""Every change of a job's row. A run may write only while it holds the job's latest attempt."""

import shutil
import time
from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from sqlalchemy import ColumnElement, or_, select, update
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from annotator.db.tables import Dataset, Job, JobStatus, now
from annotator.jobs.kinds import (
    JOB_KINDS,
    JobArguments,
    TrainJob,
)
from annotator.workspace import Workspace

HEARTBEAT_SECONDS = 0.5
_SILENCE = timedelta(seconds=10)  # after which a running job counts as dead, and a wake-up as lost
_MOST_DEATHS = 5
IS_ACTIVE = Job.status.in_([JobStatus.QUEUED, JobStatus.RUNNING])


def enqueue(workspace: Workspace, dataset: Dataset, arguments: JobArguments, part: int = 0) -> Job | None:
    """Queue a job of which a dataset has one at a time. Return None if it has such a job under way already."""
    job = Job(kind=arguments.kind, dataset_id=dataset.id, arguments=arguments.model_dump(mode="json"), part=part)
    try:
        with workspace.database.writing() as session:
            session.add(job)
    except IntegrityError:
        return None
    return job


def request(workspace: Workspace, arguments: JobArguments) -> Job:
    """A job that no other can be in the way of."""
    job = Job(kind=arguments.kind, arguments=arguments.model_dump(mode="json"))
    with workspace.database.writing() as session:
        session.add(job)
    return job


def cancel(workspace: Workspace, job_id: int) -> None:
    """A running job stops at its next heartbeat."""
    _end(workspace, (Job.id == job_id) & IS_ACTIVE, status=JobStatus.CANCELLED, message="")


def recent_jobs(session: Session, count: int = 200) -> list[Job]:
    return list(session.scalars(select(Job).order_by(IS_ACTIVE.desc(), Job.id.desc()).limit(count)))


def last_job(session: Session, dataset: Dataset, kind: type[JobArguments]) -> Job | None:
    query = select(Job).where(Job.dataset_id == dataset.id, Job.kind == kind.kind)
    return session.scalar(query.order_by(Job.id.desc()).limit(1))


def is_training(session: Session, dataset: Dataset) -> bool:
    return bool(
        session.scalar(select(Job.id).where(IS_ACTIVE, Job.dataset_id == dataset.id, Job.kind == TrainJob.kind))
    )


def wake_again(workspace: Workspace, job_id: int) -> None:
    """For a worker that has no room for it."""
    with workspace.database.writing(durable=False) as session:
        session.execute(update(Job).where(Job.id == job_id, Job.status == JobStatus.QUEUED).values(heartbeat_at=None))


def due_jobs(workspace: Workspace, kinds: Collection[str] = tuple(JOB_KINDS)) -> list[tuple[int, str]]:
    """The queued jobs of these kinds that a worker should be woken for, after taking back those of dead workers."""
    silent = IS_ACTIVE & or_(Job.heartbeat_at.is_(None), Job.heartbeat_at < now() - _SILENCE)
    with workspace.database.reading() as session:
        jobs = session.scalars(select(Job).where(silent).order_by(Job.id)).all()
    if suspects := [job for job in jobs if job.status == JobStatus.RUNNING]:
        # A long import's transaction, or a sleeping laptop, silences the living too. Let them speak first.
        with workspace.database.writing() as session:
            session.connection()
        time.sleep(3 * HEARTBEAT_SECONDS)
        for job in suspects:
            Attempt(workspace, job.id, job.attempt).died(only_if=silent)
    if not any(job.kind in kinds for job in jobs):
        return []
    with workspace.database.writing() as session:
        waking = (
            update(Job).where(silent, Job.status == JobStatus.QUEUED, Job.kind.in_(kinds)).values(heartbeat_at=now())
        )
        return sorted(session.execute(waking.returning(Job.id, Job.kind)))


@dataclass(frozen=True)
class Attempt:
    workspace: Workspace
    job_id: int
    number: int

    @classmethod
    def claim(cls, workspace: Workspace, job_id: int) -> "Attempt | None":
        """None if the job is not waiting: being woken twice for it is harmless."""
        query = update(Job).where(Job.id == job_id, Job.status == JobStatus.QUEUED)
        query = query.values(status=JobStatus.RUNNING, attempt=Job.attempt + 1, heartbeat_at=now(), message="Starting")
        with workspace.database.writing() as session:
            number = session.scalar(query.returning(Job.attempt))
        return None if number is None else cls(workspace, job_id, number)

    def beat(self, message: str, progress: float) -> bool:
        """False once the job is cancelled or another run has it."""
        return self._update(self._held, message=message, progress=progress, heartbeat_at=now())

    def finish(self, message: str) -> None:
        # Work that was completed stands, even if a cancellation came just too late to stop it.
        too_late = (Job.id == self.job_id) & (Job.attempt == self.number) & (Job.status == JobStatus.CANCELLED)
        _end(self.workspace, self._held | too_late, status=JobStatus.DONE, progress=1, message=message)

    def fail(self, message: str) -> None:
        _end(self.workspace, self._held, status=JobStatus.FAILED, message=message)

    def hand_back(self) -> None:
        self._update(self._held, status=JobStatus.QUEUED, heartbeat_at=None, progress=0, message="")

    def died(self, only_if: ColumnElement[bool] = IS_ACTIVE) -> None:
        """Queues the job again, unless it looks like the job itself is what kills workers."""
        dead = self._held & only_if
        message = f"The process running it died {_MOST_DEATHS} times. The worker's log may say why, or memory ran out."
        _end(self.workspace, dead & (Job.deaths + 1 >= _MOST_DEATHS), status=JobStatus.FAILED, message=message)
        again = "Its worker died; it will start again"
        self._update(dead, status=JobStatus.QUEUED, deaths=Job.deaths + 1, heartbeat_at=None, progress=0, message=again)

    @property
    def _held(self) -> ColumnElement[bool]:
        return (Job.id == self.job_id) & (Job.attempt == self.number) & (Job.status == JobStatus.RUNNING)

    def _update(self, which: ColumnElement[bool], **values: Any) -> bool:
        with self.workspace.database.writing(durable=False) as session:
            return session.scalar(update(Job).where(which).values(values).returning(Job.id)) is not None


def _end(workspace: Workspace, which: ColumnElement[bool], **values: Any) -> None:
    with workspace.database.writing() as session:
        query = update(Job).where(which).values(values | {"finished_at": now()})
        ended, arguments = session.execute(query.returning(Job.id, Job.arguments)).first() or (None, None)
        if arguments and {"subject", "options"} & arguments.keys():  # An erased subject's name is not kept.
            forgotten = {name: value for name, value in arguments.items() if name not in ("subject", "options")}
            session.execute(update(Job).where(Job.id == ended).values(arguments=forgotten))
    if arguments and "upload" in arguments:
        shutil.rmtree(workspace.uploads / arguments["upload"], ignore_errors=True)
