"""Proposes for every frame of the recordings."""

from annotator.db.tables import Job
from annotator.errors import UserError
from annotator.jobs.kinds import TrackJob
from annotator.models.track_job import track_all
from annotator.progress import Progress
from annotator.runtime import core_count
from annotator.wording import counted
from annotator.workspace import Workspace


def run(workspace: Workspace, job: Job, arguments: TrackJob, progress: Progress) -> str:
    assert job.dataset
    done, faults = track_all(workspace, job.dataset, core_count(), progress, job)
    if faults:
        raise UserError(f"{counted(len(faults), 'recording')} could not be tracked. {faults[0]}")
    return f"Proposals for {counted(done, 'frame')} of recordings." if done else "The tracks follow the new labels."
