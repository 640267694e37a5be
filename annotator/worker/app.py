"""The worker: a Celery task for each kind of job, beside a thread that schedules jobs and sweeps for lost ones."""

import logging
import secrets
import socket
import threading
import time
import warnings
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from celery import signals
from celery.exceptions import SecurityWarning
from sqlalchemy import delete, select
from sqlalchemy.exc import DBAPIError

from annotator.db.tables import Job, JobStatus, WorkerHeartbeat
from annotator.jobs.broker import celery_app, redis_url
from annotator.jobs.kinds import JOB_KINDS, JobArguments
from annotator.jobs.queue import Attempt, publish_queued, requeue_silent
from annotator.jobs.workers import count_workers, record_heartbeat
from annotator.worker.scheduler import Scheduler
from annotator.worker.supervise import supervise
from annotator.workspace import Workspace

_OPTIONS = {"pool": "threads", "without_gossip": True, "without_mingle": True, "loglevel": "WARNING", "quiet": True}
_SCHEDULE_SECONDS = 0.5
_SWEEP_SECONDS = 3
_SECONDS_AFTER_ERROR = 2
_log = logging.getLogger(__name__)


class Worker:
    def __init__(self, workspace: Workspace, queues: Sequence[str]) -> None:
        self._workspace, self._queues = workspace, queues
        self._name = f"worker-{secrets.token_hex(3)}@{socket.gethostname()}"
        self._kinds = [kind for kind in JOB_KINDS.values() if kind.queue in queues]
        self._has_redis = bool(redis_url())
        self._stopping = threading.Event()
        self._running = Counter[type[JobArguments]]()
        self._running_lock = threading.Lock()
        self._celery = celery_app(workspace)
        for kind in self._kinds:
            self._register_task(kind)

    def run(self) -> None:
        def complain(error: Exception, _: float) -> None:
            _log.error("Waiting for Redis, named by ANNOTATOR_REDIS_URL, which does not answer: %s", error)

        with self._celery.connection() as connection:
            connection.ensure_connection(complain, interval_start=1, interval_max=2)
        warnings.filterwarnings("ignore", category=SecurityWarning)  # It is about pickled messages; these are JSON.
        signals.worker_shutting_down.connect(lambda **_: self._stopping.set(), weak=False)
        threading.Thread(target=self._keep_scheduling, daemon=True).start()
        threads = sum(kind.most_at_once for kind in self._kinds) + 1  # One is always free to decline a job.
        options = {"concurrency": threads, "queues": self._queues, "without_heartbeat": not self._has_redis}
        self._celery.Worker(hostname=self._name, **options, **_OPTIONS).start()
        with suppress(DBAPIError), self._workspace.database.writing(durable=False) as session:
            session.execute(delete(WorkerHeartbeat).where(WorkerHeartbeat.worker == self._name))

    def _register_task(self, kind: type[JobArguments]) -> None:
        def run_job(task: Any, job_id: int) -> JobStatus | None:
            """Run the job if there is room for it, and return its status."""
            if self._take_room(kind):
                self._run(kind, job_id)
            elif self._has_redis and task.request.retries < count_workers(self._workspace)[kind.queue] - 1:
                raise task.retry(countdown=0)  # Another worker may have room. If none has, the row waits.
            with self._workspace.database.reading() as session:
                return session.scalar(select(Job.status).where(Job.id == job_id))

        options = {"bind": True, "max_retries": None, "throws": (DBAPIError,), "shared": False, "lazy": False}
        self._celery.task(run_job, name=kind.task_name(), **options)

    def _room_for(self, kind: type[JobArguments]) -> int:
        return 0 if self._stopping.is_set() else kind.most_at_once - self._running[kind]

    def _take_room(self, kind: type[JobArguments]) -> bool:
        with self._running_lock:
            if has_room := self._room_for(kind) > 0:
                self._running[kind] += 1
        return has_room

    def _run(self, kind: type[JobArguments], job_id: int) -> None:
        try:
            if attempt := Attempt.claim(self._workspace, job_id):
                _log.info("Job %d (%s) begins", job_id, kind.kind)
                supervise(attempt, self._stopping)
        except DBAPIError as error:
            _log.error("Job %d will start again, since the database cannot be used: %s", job_id, error.orig)
            raise
        finally:
            with self._running_lock:
                self._running[kind] -= 1
        publish_queued(self._workspace, {kind.kind: 1})  # the next in line, or this one if it was handed back

    def _keep_scheduling(self) -> None:
        scheduler = Scheduler(self._workspace)
        next_sweep = 0.0
        while not self._stopping.is_set():
            try:
                if is_sweep_due := time.monotonic() >= next_sweep:
                    next_sweep = time.monotonic() + _SWEEP_SECONDS
                    record_heartbeat(self._workspace, self._name, self._queues)
                    requeue_silent(self._workspace)
                scheduler.plan()
                if is_sweep_due or not self._has_redis:  # Without Redis, no other process can publish.
                    publish_queued(self._workspace, {kind.kind: self._room_for(kind) for kind in self._kinds})
            except (DBAPIError, OSError) as error:  # It may be back for the next round.
                _log.error("Could not plan jobs: %s", getattr(error, "orig", error))
                self._stopping.wait(_SECONDS_AFTER_ERROR)
            except Exception:
                _log.exception("Could not plan jobs")
                self._stopping.wait(_SECONDS_AFTER_ERROR)
            self._stopping.wait(_SCHEDULE_SECONDS)
