"""Finds duplicates and suspect labels."""

from annotator.curation.quality_scan import group_duplicates, measure_frames
from annotator.curation.suspects import rank_suspects
from annotator.db.tables import Job
from annotator.jobs.kinds import QualityScanJob
from annotator.messages.curation import describe_judges
from annotator.messages.frames import with_unreadable
from annotator.progress import Progress
from annotator.runtime import core_count
from annotator.wording import counted
from annotator.workspace import Workspace


def run(workspace: Workspace, job: Job, arguments: QualityScanJob, progress: Progress) -> str:
    assert job.dataset
    cores = core_count() if arguments.user else max(1, core_count() // 2)  # Somebody waits, or nobody does.
    unreadable = measure_frames(workspace, job.dataset, cores, progress)
    groups = group_duplicates(workspace, job.dataset, progress)
    scan = rank_suspects(workspace, job.dataset, cores, progress)
    message = f"Found {counted(groups, 'group')} of duplicates. {describe_judges(scan)}"
    return with_unreadable(message, sorted({*unreadable, *scan.unreadable}))
