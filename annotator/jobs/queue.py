"""Every change of a job's row. A run may write only while it holds the job's latest attempt."""

import shutil
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any, Self

from sqlalchemy import ColumnElement, select, update
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from annotator.db.tables import Dataset, Job, JobStatus, now
from annotator.jobs.broker import publish
from annotator.jobs.kinds import JOB_KINDS, JobArguments
from annotator.jobs.workers import LONGEST_SILENCE
from annotator.settings import read_settings
from annotator.workspace import Workspace

HEARTBEAT_SECONDS = 0.5
_MOST_DEATHS = 5
_RETRY_AFTER = timedelta(minutes=2)  # a failure: the disk may have been full
IS_ACTIVE = Job.status.in_([JobStatus.QUEUED, JobStatus.RUNNING])
_IS_QUEUED = Job.status == JobStatus.QUEUED
_IS_RUNNING = Job.status == JobStatus.RUNNING


def enqueue(workspace: Workspace, dataset: Dataset, arguments: JobArguments, part: int = 0) -> Job | None:
    """Queue a job of which a dataset has one at a time. Return None if it has such a job under way already."""
    try:
        return request(workspace, arguments, dataset_id=dataset.id, part=part)
    except IntegrityError:
        return None


def request(workspace: Workspace, arguments: JobArguments, dataset_id: int | None = None, part: int = 0) -> Job:
    """Queue a job. Without a dataset's id, no other job can be in its way."""
    job = Job(kind=arguments.kind, dataset_id=dataset_id, part=part, arguments=arguments.model_dump(mode="json"))
    with workspace.database.writing() as session:
        session.add(job)
    if read_settings().redis_url:  # Otherwise the broker is inside a worker, whose next sweep finds the row.
        publish(workspace, job)
    return job


def record_failure(workspace: Workspace, arguments: JobArguments, message: str) -> None:
    """List work that has failed outside a worker, where nothing else could tell its user why."""
    job = Job(kind=arguments.kind, arguments=arguments.model_dump(mode="json"))
    job.status, job.message, job.finished_at = JobStatus.FAILED, message, now()
    with workspace.database.writing() as session:
        session.add(job)


def cancel(workspace: Workspace, job_id: int) -> None:
    """End a job. A running one stops at its next heartbeat."""
    _end(workspace, (Job.id == job_id) & IS_ACTIVE, JobStatus.CANCELLED, "")


def last_job(session: Session, dataset: Dataset, kind: type[JobArguments], *where: ColumnElement[bool]) -> Job | None:
    query = select(Job).where(Job.dataset_id == dataset.id, Job.kind == kind.kind, *where)
    return session.scalar(query.order_by(Job.id.desc()).limit(1))


def is_new_cause(last: Job | None, cause: JobArguments) -> bool:
    """Return whether the cause is new since the last job, so that a cancelled one is not queued again."""
    if not last:
        return True
    if last.status == JobStatus.FAILED and last.finished_at and now() - last.finished_at > _RETRY_AFTER:
        return True
    return any(last.arguments.get(name) != value for name, value in cause.model_dump(exclude_unset=True).items())


def is_under_way(session: Session, dataset: Dataset, *kinds: type[JobArguments]) -> bool:
    query = select(Job.id).where(IS_ACTIVE, Job.dataset_id == dataset.id, Job.kind.in_([each.kind for each in kinds]))
    return session.scalar(query) is not None


def upload_folder(workspace: Workspace, job: Job) -> Path | None:
    name = job.arguments.get(JOB_KINDS[job.kind].upload_argument or "")
    return workspace.uploads / name if name else None


def claim_frames(workspace: Workspace, job: Job, frame_ids: Collection[int], most: int | None = None) -> list[int]:
    """Return those frames that no other part of the work holds. They are the job's until it claims others or stops."""
    query = select(Job).where(Job.dataset_id == job.dataset_id, Job.kind == job.kind, _IS_RUNNING)
    with workspace.database.writing(durable=False) as session:
        parts = session.scalars(query.order_by(Job.id).with_for_update())
        taken = {frame_id for part in parts if part.id != job.id for frame_id in part.claimed_frames or ()}
        free = [frame_id for frame_id in frame_ids if frame_id not in taken][:most]
        session.execute(update(Job).where(Job.id == job.id, _IS_RUNNING).values(claimed_frames=free))
    return free


def publish_queued(workspace: Workspace, room: Mapping[str, int]) -> None:
    """Send the tasks of the oldest waiting jobs, up to so many of each kind. Sending one twice is harmless."""
    with workspace.database.reading() as session:
        jobs = session.scalars(select(Job).where(_IS_QUEUED).order_by(Job.id)).all()
    for kind, count in room.items():
        for job in [job for job in jobs if job.kind == kind][:count]:
            publish(workspace, job)


def requeue_silent(workspace: Workspace) -> None:
    """Take back the jobs of dead workers."""
    is_silent = _IS_RUNNING & (Job.heartbeat_at < now() - LONGEST_SILENCE)
    with workspace.database.reading() as session:
        silent = session.execute(select(Job.id, Job.attempt).where(is_silent)).all()
    if silent:  # A long import's transaction, or a sleeping laptop, silences the living too. Let them speak first.
        with workspace.database.writing() as session:
            session.connection()
        time.sleep(3 * HEARTBEAT_SECONDS)
    for job_id, number in silent:
        Attempt(workspace, job_id, number).died(only_if=is_silent)


@dataclass(frozen=True)
class Attempt:
    workspace: Workspace
    job_id: int
    number: int

    @classmethod
    def claim(cls, workspace: Workspace, job_id: int) -> Self | None:
        """Begin the job's next attempt. Return None if the job is not waiting for one."""
        query = update(Job).where(Job.id == job_id, _IS_QUEUED)
        query = query.values(status=JobStatus.RUNNING, attempt=Job.attempt + 1, heartbeat_at=now(), message="Starting")
        with workspace.database.writing() as session:
            if not session.connection().execute(query).rowcount:
                return None
            return cls(workspace, job_id, session.get_one(Job, job_id).attempt)

    def beat(self, message: str, progress: float) -> bool:
        """Record a heartbeat. Return False once the job is cancelled or another attempt has it."""
        return self._update(_IS_RUNNING, message=message, progress=progress, heartbeat_at=now())

    def finish(self, message: str) -> None:
        """Record that the work is done. It stands even if a cancellation came just too late to stop it."""
        unfinished = Job.status.in_([JobStatus.RUNNING, JobStatus.CANCELLED])
        _end(self.workspace, self._is_latest & unfinished, JobStatus.DONE, message, progress=1)

    def fail(self, message: str, only_if: ColumnElement[bool] = _IS_RUNNING) -> None:
        _end(self.workspace, self._is_latest & only_if, JobStatus.FAILED, message)

    def hand_back(self) -> None:
        self._update(_IS_RUNNING, status=JobStatus.QUEUED, progress=0, message="")

    def died(self, only_if: ColumnElement[bool] = _IS_RUNNING) -> None:
        """Queue the job again, unless it looks like the job itself is what kills workers."""
        message = f"The process running it died {_MOST_DEATHS} times. The worker's log may say why, or memory ran out."
        self.fail(message, only_if & (Job.deaths + 1 >= _MOST_DEATHS))
        message = "Its worker died; it will start again"
        self._update(only_if, status=JobStatus.QUEUED, deaths=Job.deaths + 1, progress=0, message=message)

    @property
    def _is_latest(self) -> ColumnElement[bool]:
        return (Job.id == self.job_id) & (Job.attempt == self.number)

    def _update(self, only_if: ColumnElement[bool], **values: Any) -> bool:
        query = update(Job).where(self._is_latest, only_if).values(values)
        with self.workspace.database.writing(durable=False) as session:
            return session.connection().execute(query).rowcount > 0


def _end(workspace: Workspace, which: ColumnElement[bool], status: JobStatus, message: str, **values: Any) -> None:
    """Give a job its last status, and delete what its kind says must not outlive it."""
    with workspace.database.writing() as session:
        if not (job := session.scalar(select(Job).where(which).with_for_update())):
            return
        private = JOB_KINDS[job.kind].private
        for name in job.arguments.keys() & private:  # An error may quote it.
            message = message.replace(repr(job.arguments[name]), "'…'")
        arguments = {name: value for name, value in job.arguments.items() if name not in private}
        ended = {"status": status, "message": message, "arguments": arguments, "finished_at": now()}
        session.execute(update(Job).where(Job.id == job.id).values(claimed_frames=None, **ended, **values))
    if folder := upload_folder(workspace, job):
        shutil.rmtree(folder, ignore_errors=True)
