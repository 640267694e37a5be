"""The work of each kind of job. A module is imported only when its job runs, so that a job starts quickly."""

from importlib import import_module

from annotator.db.tables import Job
from annotator.jobs.kinds import JOB_KINDS
from annotator.progress import Progress
from annotator.workspace import Workspace


def run_task(workspace: Workspace, job: Job, progress: Progress) -> str:
    """Do the job's work, and return the message for its page."""
    arguments = JOB_KINDS[job.kind].model_validate(job.arguments)
    return str(import_module(f"{__name__}.{arguments.task}").run(workspace, job, arguments, progress))
