"""The Celery worker: plans jobs, is woken for them through the broker, and runs each in a subprocess."""

import logging
import os
import signal
import threading
import warnings
from typing import Any

from celery import Celery, signals
from celery.exceptions import SecurityWarning
from kombu.exceptions import OperationalError

from annotator.errors import UserError
from annotator.jobs.broker import broker_settings
from annotator.jobs.ledger import Attempt, due_jobs, note_worker
from annotator.jobs.planner import Planner
from annotator.jobs.supervise import supervise
from annotator.workspace import Workspace

_PLANNING_SECONDS = 0.5
_SLOTS = 4
_log = logging.getLogger(__name__)


class Worker:
    def __init__(self, workspace: Workspace, parent: int | None = None) -> None:
        """Given a parent's process id, the worker does not outlive it."""
        self._workspace, self._parent = workspace, parent
        self._stopping = threading.Event()
        self._celery = Celery("annotator", set_as_current=False)
        self._celery.conf.update(
            broker_settings(workspace),
            # Workspaces that share a Redis server must not take each other's wake-ups.
            task_default_queue=f"annotator-{workspace.identity}",
            task_ignore_result=True,
            worker_enable_remote_control=False,
            worker_prefetch_multiplier=1,
            worker_hijack_root_logger=False,
            worker_redirect_stdouts=False,
            broker_connection_max_retries=None,
        )

        def run_job(job_id: int) -> None:
            if not self._stopping.is_set() and (attempt := Attempt.claim(workspace, job_id)):
                supervise(attempt, self._stopping)

        self._task = self._celery.task(run_job, name="annotator.run_job", shared=False, lazy=False)

    def run(self) -> None:
        self._check_broker()
        # Celery warns root about pickled messages, and these are JSON.
        warnings.filterwarnings("ignore", category=SecurityWarning)
        signals.worker_shutting_down.connect(self._stop)
        threading.Thread(target=self._keep_planning, daemon=True).start()
        options = {"without_gossip": True, "without_mingle": True, "without_heartbeat": True}
        self._celery.Worker(pool="threads", concurrency=_SLOTS, loglevel="WARNING", quiet=True, **options).start()

    def _check_broker(self) -> None:
        with self._celery.connection() as connection:
            try:
                connection.ensure_connection(max_retries=1, interval_start=0.5)
            except OperationalError as error:
                raise UserError(f"Redis, named by ANNOTATOR_REDIS_URL, does not answer: {error}") from error

    def _keep_planning(self) -> None:
        planner = Planner(self._workspace)
        while not self._stopping.is_set():
            if self._parent and os.getppid() != self._parent:
                os.kill(os.getpid(), signal.SIGTERM)
            try:
                note_worker(self._workspace)
                planner.plan()
                for job_id in due_jobs(self._workspace):
                    self._task.delay(job_id)
            except Exception:  # The database or the broker may be back for the next round.
                _log.exception("Could not plan jobs")
                self._stopping.wait(5)
            self._stopping.wait(_PLANNING_SECONDS)

    def _stop(self, **_: Any) -> None:
        self._stopping.set()
