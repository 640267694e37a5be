"""One attempt at a job, in the subprocess that `supervise` starts."""

import json
import logging
import os
import signal
import sys
from pathlib import Path

from sqlalchemy.exc import InterfaceError, OperationalError

from annotator.db.tables import Job
from annotator.errors import UserError
from annotator.jobs.queue import Attempt
from annotator.progress import throttled
from annotator.runtime import start_log
from annotator.worker.tasks import run_task
from annotator.workspace import Workspace

_NICENESS = 10  # Whatever the screen needs comes first.
_REPORT_SECONDS = 0.2
_log = logging.getLogger(__name__)


def _run(attempt: Attempt, progress_pipe: int) -> None:
    def write(task: str, done: float) -> None:
        os.write(progress_pipe, f"{json.dumps([task, done])}\n".encode())

    with attempt.workspace.database.reading() as session:
        job = session.get_one(Job, attempt.job_id)
    try:
        try:
            message = run_task(attempt.workspace, job, throttled(write, _REPORT_SECONDS))
        finally:  # Its worker stops it as soon as the row says that it has ended, which is before it has cleaned up.
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
        attempt.finish(message)
        _log.info("Job %d (%s) is done", job.id, job.kind)
    except BrokenPipeError:  # The worker was killed.
        attempt.died()
    except (OperationalError, InterfaceError):
        raise
    except UserError as error:  # It may name a subject, whom no erasure could take out of a log.
        _log.warning("Job %d (%s) failed, for the reason that its page gives", job.id, job.kind)
        attempt.fail(str(error))
    except OSError as error:
        _log.warning("Job %d (%s) failed: %s", job.id, job.kind, error)
        attempt.fail(str(error))
    except Exception as error:
        _log.exception("Job %d (%s) failed", job.id, job.kind)
        attempt.fail(f"{type(error).__name__}: {str(error)[:300]}. The worker's log has the details.")


def main(root: str, job_id: str, attempt: str, progress_pipe: str) -> None:
    os.nice(_NICENESS)
    start_log()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # by way of every clean-up
    try:
        _run(Attempt(Workspace(Path(root)), int(job_id), int(attempt)), int(progress_pipe))
    except (OperationalError, InterfaceError) as error:  # Its worker queues it again.
        _log.error("Job %s stops, since the database cannot be used: %s", job_id, error.orig)
