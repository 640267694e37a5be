"""Proposes for the unlabelled frames."""

from annotator.db.tables import Job
from annotator.jobs.kinds import ProposeJob
from annotator.models.proposals import propose_all
from annotator.progress import Progress
from annotator.runtime import core_count
from annotator.wording import counted
from annotator.workspace import Workspace


def run(workspace: Workspace, job: Job, arguments: ProposeJob, progress: Progress) -> str:
    assert job.dataset
    done, unreadable = propose_all(workspace, job.dataset, core_count(), progress, job)
    trouble = f" {counted(unreadable, 'frame')} cannot be read: `annotator check` says why." if unreadable else ""
    return f"Proposals for {counted(done, 'frame')}.{trouble}"
