"""Proposes for the unlabelled frames."""

from annotator.db.tables import Job
from annotator.jobs.kinds import ProposeJob
from annotator.messages.frames import with_unreadable
from annotator.models.proposals import propose_all
from annotator.progress import Progress
from annotator.runtime import core_count
from annotator.wording import counted
from annotator.workspace import Workspace


def run(workspace: Workspace, job: Job, arguments: ProposeJob, progress: Progress) -> str:
    assert job.dataset
    done, unreadable = propose_all(workspace, job.dataset, core_count(), progress, job)
    return with_unreadable(f"Proposals for {counted(done, 'frame')}.", unreadable)
