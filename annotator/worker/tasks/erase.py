"""Erases a subject."""

from annotator.admin.erasure import erase_subject
from annotator.db.datasets import get_dataset
from annotator.db.tables import Job
from annotator.jobs.kinds import EraseJob
from annotator.messages.erasure import describe_erasure
from annotator.progress import Progress
from annotator.workspace import Workspace


def run(workspace: Workspace, job: Job, arguments: EraseJob, progress: Progress) -> str:
    with workspace.database.reading() as session:
        dataset = get_dataset(session, arguments.dataset)
    return describe_erasure(erase_subject(workspace, dataset, arguments.subject, progress))
