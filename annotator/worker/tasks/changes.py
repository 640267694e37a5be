"""Draws what differs between two versions."""

from annotator.db.tables import Job
from annotator.jobs.kinds import ChangesJob
from annotator.pipeline.changes import compare
from annotator.progress import Progress
from annotator.workspace import Workspace, output_folder


def run(workspace: Workspace, job: Job, arguments: ChangesJob, progress: Progress) -> str:
    return compare(
        workspace, arguments.dataset, arguments.old, arguments.new, output_folder(workspace, job.id) / "changes.html"
    )
