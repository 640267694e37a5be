"""Undoes an import."""

from annotator.admin.undo_import import undo_import
from annotator.db.tables import Job
from annotator.jobs.kinds import UndoImportJob
from annotator.messages.undoing import describe_undoing
from annotator.progress import Progress
from annotator.workspace import Workspace


def run(workspace: Workspace, job: Job, arguments: UndoImportJob, progress: Progress) -> str:
    return describe_undoing(undo_import(workspace, arguments.dataset, arguments.number, progress))
