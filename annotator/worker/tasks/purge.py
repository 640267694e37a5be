"""Purges what erasures have left in versions, DVC's cache, results and models."""

from annotator.admin.purge import purge
from annotator.db.tables import Job
from annotator.jobs.kinds import PurgeJob
from annotator.messages.erasure import describe_purge
from annotator.progress import Progress
from annotator.workspace import Workspace


def run(workspace: Workspace, job: Job, arguments: PurgeJob, progress: Progress) -> str:
    return describe_purge(purge(workspace, arguments.dataset, arguments.with_remotes, arguments.user, progress))
