"""Makes a version."""

from annotator.db.tables import Job
from annotator.jobs.kinds import VersionJob
from annotator.pipeline.versions import name_version
from annotator.progress import Progress
from annotator.workspace import Workspace


def run(workspace: Workspace, job: Job, arguments: VersionJob, progress: Progress) -> str:
    return name_version(workspace, arguments.name, arguments.message, arguments.user, progress)
