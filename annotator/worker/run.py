"""One attempt at a job, as the subprocess that `supervise` starts.

python -m annotator.worker.run WORKSPACE JOB ATTEMPT PROGRESS_DESCRIPTOR
"""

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
_log = logging.getLogger("annotator.worker.run")


def run(attempt: Attempt, outlet: int) -> None:
    def write(task: str, done: float) -> None:
        os.write(outlet, f"{json.dumps([task, done])}\n".encode())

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
    except (UserError, OSError) as error:
        _log.warning("Job %d (%s) failed: %s", job.id, job.kind, error)
        attempt.fail(str(error))
    except Exception as error:
        _log.exception("Job %d (%s) failed", job.id, job.kind)
        attempt.fail(f"{type(error).__name__}: {str(error)[:300]}. The worker's log has the details.")


if __name__ == "__main__":
    os.nice(_NICENESS)
    start_log()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # by way of every clean-up
    try:
        run(Attempt(Workspace(Path(sys.argv[1])), int(sys.argv[2]), int(sys.argv[3])), int(sys.argv[4]))
    except (OperationalError, InterfaceError) as trouble:  # Its worker queues it again.
        _log.error("Job %s stops, since the database cannot be used: %s", sys.argv[2], trouble.orig)
