"""Has the workers train a cross-validation's models, where there are workers for that."""

import os
import shutil
import time
from collections.abc import Mapping
from pathlib import Path

from sqlalchemy import select

from annotator.db.tables import Job, JobStatus
from annotator.errors import UserError
from annotator.jobs import queue
from annotator.jobs.kinds import (
    FoldJob,
)
from annotator.jobs.workers import count_workers
from annotator.progress import Progress
from annotator.workspace import Workspace, output_folder

_PATIENCE_SECONDS = 120  # without any worker


def shared_workspace(root: Path) -> Workspace | None:
    """Without Redis the only workers are on this machine, and the stage's own processes do as well."""
    if not (os.environ.get("ANNOTATOR_REDIS_URL") and (root / ".annotator/workers").is_dir()):
        return None
    return workspace if count_workers(workspace := Workspace(root), "train") else None


def train_on_workers(
    workspace: Workspace, name: str, model: str, folders: Mapping[int | None, Path], progress: Progress
) -> None:
    """Each job writes to a folder of its own, so one that outlives a killed run cannot mix with the next."""
    with workspace.database.reading() as session:
        stale = session.scalars(select(Job).where(queue.IS_ACTIVE, Job.kind == FoldJob.kind)).all()
    for job in (job for job in stale if (job.arguments["dataset"], job.arguments["model"]) == (name, model)):
        queue.cancel(workspace, job.id)
    jobs, seen = {}, time.monotonic()
    try:
        for fold, folder in folders.items():
            arguments = FoldJob(dataset=name, model=model, fold=fold, title=f"{model}, {folder.name}")
            jobs[queue.request(workspace, arguments).id] = folder
        while True:
            with workspace.database.reading() as session:
                rows = session.scalars(select(Job).where(Job.id.in_(jobs))).all()
            if stopped := [job for job in rows if job.status in (JobStatus.FAILED, JobStatus.CANCELLED)]:
                raise UserError(
                    f"The job for {stopped[0].arguments['title']} is {stopped[0].status}. {stopped[0].message}"
                )
            if all(job.status == JobStatus.DONE for job in rows):
                break
            seen = time.monotonic() if count_workers(workspace, "train") else seen
            if time.monotonic() > seen + _PATIENCE_SECONDS:
                raise UserError(
                    "No worker takes the queue `train` any more. Start one, or run this again to train here."
                )
            progress(f"Training {model} on {name}, on the workers", sum(job.progress for job in rows) / len(rows))
            time.sleep(0.5)
        for job in rows:
            shutil.move(output_folder(workspace, job.id) / f"attempt-{job.attempt}", jobs[job.id])
    finally:
        for job_id in jobs:
            queue.cancel(workspace, job_id)
