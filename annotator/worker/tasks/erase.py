"""Erases a subject, or finishes an erasure that was cut short."""

from annotator.admin.erasure import erase_subject, finish_erasures
from annotator.db.datasets import get_dataset
from annotator.db.erasures import subject_mark
from annotator.db.tables import Job
from annotator.jobs.kinds import EraseJob
from annotator.messages.erasure import describe_erasure
from annotator.progress import Progress
from annotator.workspace import Workspace


def run(workspace: Workspace, job: Job, arguments: EraseJob, progress: Progress) -> str:
    if not (mark := subject_mark(arguments.subject) if arguments.subject else arguments.mark):
        finish_erasures(workspace, progress)
        return "The erasure is finished. Versions and models keep what was erased until you purge them, on Versions."
    with workspace.database.reading() as session:
        dataset = get_dataset(session, arguments.dataset)
    return describe_erasure(erase_subject(workspace, dataset, mark, progress))
