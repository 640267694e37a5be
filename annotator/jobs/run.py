"""One attempt at one job, in a process of its own: torch's memory is given back, and a crash is contained.

python -m annotator.jobs.run WORKSPACE JOB ATTEMPT
"""

import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path

from annotator.cores import core_count, use_threads
from annotator.errors import UserError
from annotator.importing.gather import Options
from annotator.importing.run import import_paths
from annotator.jobs.ledger import HEARTBEAT_SECONDS, Attempt
from annotator.learning.proposals import propose_all
from annotator.learning.train import train_dataset
from annotator.progress import Progress
from annotator.records.tables import Job, JobKind
from annotator.wording import counted
from annotator.workspace import Workspace
from ml.pupil import Kind
from ml.registry import DEFAULT_MODEL

_NICENESS = 15  # Whatever the screen needs comes first.
_GRACE_SECONDS = 6
_LIVE_STEPS = 1200  # about two minutes on one core


class _StoppedError(Exception):
    pass


class _Pulse:
    """Writes the heartbeat from a thread, and stops the work at its next report when told to."""

    def __init__(self, attempt: Attempt) -> None:
        self.stopping = threading.Event()
        self._attempt, self._latest = attempt, ("Starting", 0.0)
        threading.Thread(target=self._beat, daemon=True).start()

    def report(self, task: str, done: float) -> None:
        if self.stopping.is_set():
            raise _StoppedError
        self._latest = task, done

    def _beat(self) -> None:
        try:
            while not self.stopping.wait(HEARTBEAT_SECONDS) and self._attempt.beat(*self._latest):
                pass
        finally:
            self.stopping.set()
            # Work that does not report soon is cut short, which it is made to survive.
            time.sleep(_GRACE_SECONDS)
            try:
                self._attempt.hand_back()
            finally:
                os._exit(1)


def run(attempt: Attempt) -> None:
    pulse = _Pulse(attempt)
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda *_: pulse.stopping.set())
    with attempt.workspace.database.reading() as session:
        job = session.get_one(Job, attempt.job_id)
    try:
        attempt.finish(_WORK[job.kind](attempt.workspace, job, pulse.report))
    except _StoppedError:
        attempt.hand_back()
    except (UserError, OSError) as error:
        attempt.fail(str(error))
    except Exception as error:
        logging.exception("Job %s failed", job.id)
        attempt.fail(f"{type(error).__name__}: {str(error)[:300]}. The worker's log has the details.")
    finally:
        pulse.stopping.set()


def _import(workspace: Workspace, job: Job, progress: Progress) -> str:
    given = job.arguments
    options = Options(given["kind"] and Kind(given["kind"]), frames_only=given["frames_only"], prefix=given["prefix"])
    with chdir(workspace.uploads / given["upload"]):  # so that errors name files as the uploader knows them
        return str(import_paths(workspace, list(map(Path, given["paths"])), given["dataset"], options, progress))


def _propose(workspace: Workspace, job: Job, progress: Progress) -> str:
    assert job.dataset
    return f"Proposals for {counted(propose_all(workspace, job.dataset, core_count(), progress), 'frame')}."


def _train(workspace: Workspace, job: Job, progress: Progress) -> str:
    assert job.dataset
    use_threads(max(1, core_count() // 2))
    model = train_dataset(workspace, job.dataset, DEFAULT_MODEL, _LIVE_STEPS, progress)
    return f"Trained on {counted(model.label_count, 'label')}."


_WORK: dict[JobKind, Callable[[Workspace, Job, Progress], str]] = {
    JobKind.IMPORT: _import,
    JobKind.PROPOSE: _propose,
    JobKind.TRAIN: _train,
}

if __name__ == "__main__":
    os.nice(_NICENESS)
    run(Attempt(Workspace(Path(sys.argv[1])), int(sys.argv[2]), int(sys.argv[3])))
