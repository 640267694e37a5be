"""The work of each kind of job, as the subprocess that `supervise` starts.

python -m annotator.jobs.run WORKSPACE JOB ATTEMPT PROGRESS_DESCRIPTOR
"""

import json
import logging
import os
import signal
import sys
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path

from annotator.cores import core_count, use_threads
from annotator.durable import replacing
from annotator.errors import UserError
from annotator.exporting.destinations import export_zip
from annotator.exporting.selection import Selection
from annotator.importing.options import Options
from annotator.importing.run import import_paths
from annotator.jobs.ledger import Attempt
from annotator.jobs.outputs import output_folder
from annotator.jobs.retraining import trained_by
from annotator.learning.proposals import propose_all
from annotator.learning.train import train_dataset
from annotator.progress import Progress, throttled
from annotator.records.tables import Job, JobKind
from annotator.versions.naming import name_version
from annotator.wording import counted
from annotator.workspace import Workspace

_NICENESS = 10  # Whatever the screen needs comes first.
_LIVE_STEPS = 800  # on one core, a minute or so of `fast`, and five of a paper's model
_REPORT_SECONDS = 0.2


def run(attempt: Attempt, outlet: int) -> None:
    def write(task: str, done: float) -> None:
        os.write(outlet, f"{json.dumps([task, done])}\n".encode())

    report = throttled(write, _REPORT_SECONDS)
    with attempt.workspace.database.reading() as session:
        job = session.get_one(Job, attempt.job_id)
    try:
        attempt.finish(_WORK[job.kind](attempt.workspace, job, report))
    except BrokenPipeError:  # The worker was killed.
        attempt.died()
    except (UserError, OSError) as error:
        attempt.fail(str(error))
    except Exception as error:
        logging.exception("Job %s failed", job.id)
        attempt.fail(f"{type(error).__name__}: {str(error)[:300]}. The worker's log has the details.")


def _import(workspace: Workspace, job: Job, progress: Progress) -> str:
    given = job.arguments
    options = Options.checked(**given)
    with chdir(workspace.uploads / given["upload"]):  # so that errors name files as the uploader knows them
        return import_paths(workspace, list(map(Path, given["paths"])), given["dataset"], options, progress).text()


def _propose(workspace: Workspace, job: Job, progress: Progress) -> str:
    assert job.dataset
    return f"Proposals for {counted(propose_all(workspace, job.dataset, core_count(), progress), 'frame')}."


def _train(workspace: Workspace, job: Job, progress: Progress) -> str:
    assert job.dataset
    if hasattr(os, "SCHED_IDLE"):  # Unlike a nice process, an idle one gives way the instant that another wakes.
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    use_threads(max(1, core_count() // 2))
    model = train_dataset(workspace, job.dataset, trained_by(job), _LIVE_STEPS, progress)
    return f"{model.title}, {'takes over' if model.passed else 'is worse and is set aside'}. {model.verdict}"


def _version(workspace: Workspace, job: Job, progress: Progress) -> str:
    given = job.arguments
    return name_version(workspace, given["name"], given["message"], given["user"], progress)


def _changes(workspace: Workspace, job: Job, progress: Progress) -> str:
    from annotator.versions.changes import compare

    given = job.arguments
    return compare(
        workspace, given["dataset"], given["old"], given["new"], output_folder(workspace, job.id) / "changes.html"
    )


def _export(workspace: Workspace, job: Job, progress: Progress) -> str:
    selection = Selection(**job.arguments["selection"])
    path = output_folder(workspace, job.id) / f"{selection.dataset}-{selection.version}.zip"
    with replacing(path) as draft, draft.open("wb") as file:
        file.writelines(export_zip(workspace, selection, progress))
    return f"{selection.dataset}, as it was in {selection.version}, is ready."


_WORK: dict[JobKind, Callable[[Workspace, Job, Progress], str]] = {
    JobKind.IMPORT: _import,
    JobKind.PROPOSE: _propose,
    JobKind.TRAIN: _train,
    JobKind.VERSION: _version,
    JobKind.CHANGES: _changes,
    JobKind.EXPORT: _export,
}

if __name__ == "__main__":
    os.nice(_NICENESS)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # by way of every clean-up
    run(Attempt(Workspace(Path(sys.argv[1])), int(sys.argv[2]), int(sys.argv[3])), int(sys.argv[4]))
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
