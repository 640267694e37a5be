"""Brings the tracks of all a dataset's recordings up to date. Any number of jobs may share that."""

import zlib
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy.orm import Session

from annotator.db.recordings import recordings_of
from annotator.db.tables import PART_FRAMES, Dataset, Job, Recording
from annotator.db.teachers import Teachers
from annotator.db.tracks import stored_parts
from annotator.errors import UserError
from annotator.jobs.queue import claim_frames
from annotator.media.limits import MAX_FRAMES
from annotator.models.anchors import due_anchors, renew_anchors
from annotator.models.history import current_model
from annotator.models.tracking import RecordingTracker, due_parts, made_by_now
from annotator.progress import Progress
from annotator.workspace import Workspace

_PARTS_PER_CORE = 8  # in one claim, after which new labels and models are heeded
_MOST_PARTS = MAX_FRAMES // PART_FRAMES + 1


class DueWork(NamedTuple):
    recordings: list[Recording]  # those that lack proposals first
    parts: int
    cause: int  # another once other work is due


def due_work(session: Session, dataset: Dataset) -> DueWork:
    recordings, causes, parts = [], list[object](), 0
    model, teachers = current_model(session, dataset), Teachers(session, dataset)
    for recording in recordings_of(session, dataset):
        if made_by := made_by_now(session, teachers, model, recording):
            numbers, anchors = due_parts(session, recording, made_by), due_anchors(session, recording, made_by)
            if numbers or any(anchors):
                has_all = not numbers or numbers[0] in stored_parts(session, recording)
                recordings.append((has_all, recording.id, recording))
                causes.append((recording.id, made_by, anchors))
                parts += len(numbers)
    return DueWork([recording for *_, recording in sorted(recordings)], parts, zlib.crc32(repr(causes).encode()))


def track_all(
    workspace: Workspace,
    dataset: Dataset,
    cores: int,
    progress: Progress,
    job: Job | None = None,
    paths: Sequence[str] | None = None,
) -> tuple[int, list[str]]:
    """Count the frames that were tracked, and say why any recording could not be. What is done is kept at once."""
    with workspace.database.reading() as session:
        work = due_work(session, dataset)
    done, faults = 0, []
    for recording in (each for each in work.recordings if paths is None or each.path in paths):
        try:
            while claimed := _claim(workspace, recording, cores, job):
                for frames in claimed[0].track_parts(claimed[1], cores):
                    progress("Tracking", min((done := done + frames) / (PART_FRAMES * max(work.parts, 1)), 1))
                renew_anchors(workspace, recording)
            renew_anchors(workspace, recording, also_outdated=True)
        except UserError as error:
            faults.append(f"{recording.path}: {error}")
    return done, faults


def _claim(
    workspace: Workspace, recording: Recording, cores: int, job: Job | None
) -> tuple[RecordingTracker, list[int]] | None:
    with workspace.database.reading() as session:
        if not session.get(Recording, recording.id):
            return None
        tracker = RecordingTracker.of(workspace, session, recording, gpu=True)
        due = due_parts(session, recording, tracker.made_by)
    first, most = recording.id * _MOST_PARTS, _PARTS_PER_CORE * cores
    claims = claim_frames(workspace, job, [first + number for number in due], most) if job else None
    numbers = due[:most] if claims is None else [claim - first for claim in claims]
    return (tracker, numbers) if numbers else None
