"""Draws what differs between two versions."""

from annotator.db.tables import Job
from annotator.jobs.kinds import ChangesJob
from annotator.messages.versions import describe_changes
from annotator.pipeline.changes import compare
from annotator.progress import Progress
from annotator.workspace import Workspace, output_folder


def run(workspace: Workspace, job: Job, arguments: ChangesJob, progress: Progress) -> str:
    page = output_folder(workspace, job.id) / "changes.html"
    return describe_changes(compare(workspace, arguments.dataset, arguments.old, arguments.new, page, describe_changes))
