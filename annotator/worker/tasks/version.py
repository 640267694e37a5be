"""Makes a version."""

from annotator.db.tables import Job
from annotator.jobs.kinds import VersionJob
from annotator.messages.versions import describe_new_version
from annotator.pipeline.versions import make_version
from annotator.progress import Progress
from annotator.workspace import Workspace


def run(workspace: Workspace, job: Job, arguments: VersionJob, progress: Progress) -> str:
    return describe_new_version(make_version(workspace, arguments.name, arguments.message, arguments.user, progress))
