"""Trains one model of a cross-validation."""

from functools import partial

from annotator.db.tables import Job
from annotator.jobs.kinds import FoldJob
from annotator.pipeline.train import train_one
from annotator.progress import Progress
from annotator.runtime import use_threads
from annotator.workspace import Workspace, output_folder


def run(workspace: Workspace, job: Job, arguments: FoldJob, progress: Progress) -> str:
    use_threads(1)
    folder = output_folder(workspace, job.id) / f"attempt-{job.attempt}"
    report = partial(progress, arguments.title)
    train_one(workspace.root, arguments.dataset, arguments.model, arguments.fold, folder, report)
    return f"{arguments.title} is trained."
