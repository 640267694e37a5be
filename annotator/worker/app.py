"""The Celery worker: plans jobs, is woken for them through the broker, and runs each in a subprocess."""

import logging
import secrets
import threading
import warnings
from collections import Counter
from collections.abc import Sequence
from typing import Any

from celery import Celery, signals
from celery.exceptions import SecurityWarning
from kombu.exceptions import OperationalError
from sqlalchemy.exc import DBAPIError

from annotator.jobs.broker import broker_settings
from annotator.jobs.kinds import (
    JOB_KINDS,
    FoldJob,
    ImportJob,
    ProposeJob,
    QualityScanJob,
)
from annotator.jobs.queue import Attempt, due_jobs, wake_again
from annotator.jobs.workers import QUEUES, queue_of, sign_of
from annotator.runtime import core_count
from annotator.worker.scheduler import Scheduler
from annotator.worker.supervise import supervise
from annotator.workspace import Workspace

_PLANNING_SECONDS = 0.5
_log = logging.getLogger(__name__)


class Worker:
    def __init__(self, workspace: Workspace, queues: Sequence[str] = QUEUES) -> None:
        self._workspace, self._queues = workspace, queues
        self._stopping, self._turn, self._running = threading.Event(), threading.Lock(), Counter[str]()
        # What uses every core is left to other workers while this one is at it.
        self._most = dict.fromkeys(JOB_KINDS, 2) | {
            ProposeJob.kind: 1,
            QualityScanJob.kind: 1,
            FoldJob.kind: core_count(),
        }
        self._signs = [sign_of(workspace, secrets.token_hex(6), queue) for queue in queues]
        self._celery = Celery("annotator", set_as_current=False)
        self._celery.conf.update(
            broker_settings(),
            task_default_queue=self._queue(queues[0]),
            task_ignore_result=True,
            task_publish_retry=False,  # A lost wake-up is sent again anyway.
            worker_enable_remote_control=False,
            worker_prefetch_multiplier=1,
            worker_hijack_root_logger=False,
            worker_redirect_stdouts=False,
            broker_connection_max_retries=None,
            worker_cancel_long_running_tasks_on_connection_loss=True,  # None is acknowledged late; unset, it warns.
        )

        def run_job(job_id: int, kind: str = ImportJob.kind) -> None:
            self._run_job(job_id, kind)

        self._task = self._celery.task(run_job, name="annotator.run_job", shared=False, lazy=False)

    def run(self) -> None:
        self._await_broker()
        # Celery warns root about pickled messages, and these are JSON.
        warnings.filterwarnings("ignore", category=SecurityWarning)
        signals.worker_shutting_down.connect(self._stop)
        threading.Thread(target=self._keep_planning, daemon=True).start()
        options = {"without_gossip": True, "without_mingle": True, "without_heartbeat": True, "quiet": True}
        queues, slots = list(map(self._queue, self._queues)), sum(self._most.values()) + 1
        self._celery.Worker(pool="threads", concurrency=slots, queues=queues, loglevel="WARNING", **options).start()

    def _queue(self, name: str) -> str:
        """Workspaces that share a Redis server must not take each other's wake-ups."""
        return f"annotator-{self._workspace.identity}-{name}"

    def _has_room(self, kind: str) -> bool:
        return queue_of(kind) in self._queues and self._running[kind] < self._most[kind]

    def _run_job(self, job_id: int, kind: str) -> None:
        with self._turn:
            is_taken = self._has_room(kind) and not self._stopping.is_set()
            self._running[kind] += is_taken
        try:
            if not is_taken:
                wake_again(self._workspace, job_id)
            elif attempt := Attempt.claim(self._workspace, job_id):
                _log.info("Job %d (%s) begins", job_id, kind)
                supervise(attempt, self._stopping)
        except DBAPIError as error:
            _log.error("Job %d will start again, since the database cannot be used: %s", job_id, error.orig)
        finally:
            with self._turn:
                self._running[kind] -= is_taken

    def _await_broker(self) -> None:
        def complain(error: Exception, _: float) -> None:
            _log.error("Waiting for Redis, named by ANNOTATOR_REDIS_URL, which does not answer: %s", error)

        with self._celery.connection() as connection:
            connection.ensure_connection(complain, interval_start=1, interval_max=2)

    def _keep_planning(self) -> None:
        scheduler = Scheduler(self._workspace)
        while not self._stopping.is_set():
            try:
                for sign in self._signs:
                    sign.touch()
                scheduler.plan()
                for job_id, kind in due_jobs(self._workspace, list(filter(self._has_room, JOB_KINDS))):
                    self._task.apply_async((job_id, kind), queue=self._queue(queue_of(kind)))
            except (DBAPIError, OperationalError, OSError) as error:  # It may be back for the next round.
                _log.error("Could not plan jobs: %s", getattr(error, "orig", error))
                self._stopping.wait(2)
            except Exception:
                _log.exception("Could not plan jobs")
                self._stopping.wait(5)
            self._stopping.wait(_PLANNING_SECONDS)

    def _stop(self, **_: Any) -> None:
        self._stopping.set()
        for sign in self._signs:
            sign.unlink(missing_ok=True)
