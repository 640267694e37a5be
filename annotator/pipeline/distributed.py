"""Has the workers train a cross-validation's models, where there are workers for that."""

import shutil
import time
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from sqlalchemy import select

from annotator.db.tables import Job, JobStatus
from annotator.errors import UserError
from annotator.jobs import queue
from annotator.jobs.kinds import FoldJob
from annotator.jobs.workers import count_workers
from annotator.progress import Progress
from annotator.settings import read_settings
from annotator.workspace import HOME, Workspace, output_folder

_PATIENCE_SECONDS = 120  # without any worker


def shared_workspace(root: Path) -> Workspace | None:
    """Return the workspace if it has workers that train. Without Redis, the stage's own processes do as well."""
    if not (read_settings().redis_url and (root / HOME).is_dir()):
        return None
    workspace = Workspace(root)
    if count_workers(workspace)[FoldJob.queue]:
        return workspace
    workspace.database.close()
    return None


def train_on_workers(
    workspace: Workspace, name: str, model: str, folders: Mapping[int | None, Path], progress: Progress
) -> None:
    """Train a model for each fold. A job has its own folder, so one that outlives a killed run spoils no other."""
    with workspace.database.reading() as session:
        active = session.scalars(select(Job).where(queue.IS_ACTIVE, Job.kind == FoldJob.kind)).all()
    for job in active:
        if (job.arguments["dataset"], job.arguments["model"]) == (name, model):
            queue.cancel(workspace, job.id)
    destinations: dict[int, Path] = {}
    try:
        for fold, folder in folders.items():
            arguments = FoldJob(dataset=name, model=model, fold=fold, title=f"{model}, {folder.name}")
            destinations[queue.request(workspace, arguments).id] = folder
        for job in _wait_for(workspace, destinations, f"Training {model} on {name}, on the workers", progress):
            shutil.move(output_folder(workspace, job.id) / f"attempt-{job.attempt}", destinations[job.id])
    finally:
        for job_id in destinations:
            queue.cancel(workspace, job_id)


def _wait_for(workspace: Workspace, job_ids: Collection[int], task: str, progress: Progress) -> Sequence[Job]:
    worker_seen = time.monotonic()
    while True:
        with workspace.database.reading() as session:
            jobs = session.scalars(select(Job).where(Job.id.in_(job_ids))).all()
        for job in jobs:
            if job.status in (JobStatus.FAILED, JobStatus.CANCELLED):
                raise UserError(f"The job for {job.arguments['title']} is {job.status}. {job.message}")
        if all(job.status == JobStatus.DONE for job in jobs):
            return jobs
        if count_workers(workspace)[FoldJob.queue]:
            worker_seen = time.monotonic()
        elif time.monotonic() > worker_seen + _PATIENCE_SECONDS:
            raise UserError("No worker takes the queue `train` any more. Start one, or run this again to train here.")
        progress(task, sum(job.progress for job in jobs) / len(jobs))
        time.sleep(queue.HEARTBEAT_SECONDS)
