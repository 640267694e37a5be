"""Takes a snapshot's recordings into the frame store and the database."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from annotator.db.frames import update_frames
from annotator.db.recordings import find_recording, frames_of
from annotator.db.tables import Dataset, Frame, Recording
from annotator.errors import UserError
from annotator.media.images import read_pixels
from annotator.media.paths import clean_path
from annotator.media.recordings import open_video, stored_index
from annotator.media.store import FrameStore, StagingArea
from annotator.versioning.snapshots.incoming import Incoming
from annotator.versioning.snapshots.layout import FrameRow, RecordingRow
from annotator.versioning.snapshots.whole_videos import WholeVideo

if TYPE_CHECKING:
    from annotator.media.video_index import VideoIndex


def check_same_videos(
    store: FrameStore,
    incoming: Incoming,
    recordings: Mapping[str, Recording],
    known: Iterable[FrameRow],
    frames: Iterable[FrameRow],
) -> None:
    """Refuse another video under a known path. If only one side has it whole, a frame of the other is looked up."""
    snapshot, theirs = incoming.snapshot, {row.path: row for row in incoming.recording_rows()}
    others = [path for path in theirs.keys() & recordings.keys() if theirs[path].digest != recordings[path].digest]
    for row in _last_frames(known, theirs.keys() - recordings.keys()):
        if store.has(row.digest):
            with WholeVideo(theirs[row.path], (), None, snapshot.open_file).opened() as video:
                frame = video.read(row.index)
                if not (frame and np.array_equal(frame.pixels(), store.pixels(row.digest, 0))):
                    others.append(row.path)
    for row in _last_frames(frames, recordings.keys() - theirs.keys()):
        if snapshot.has_image(row.digest):
            with open_video(store, recordings[row.path], row.index) as video:
                frame = video.read(row.index)
                if not (frame and np.array_equal(frame.pixels(), read_pixels(snapshot.read(row.digest)))):
                    others.append(row.path)
    if others:
        raise UserError(f"{snapshot.name} has another video at {min(others)!r}. Restore in a fresh clone.")


def stage_recordings(staging: StagingArea, incoming: Incoming) -> None:
    """Hold the files that the store lacks or has lost."""
    snapshot = incoming.snapshot
    for row in incoming.recording_rows():
        if clean_path(row.path) != row.path:
            raise UserError(f"The snapshot of {snapshot.name} has a video at {row.path!r}, which is outside a dataset.")
        for digest in row.digests:
            if not staging.store.has(digest):
                with snapshot.open_file(digest) as file:
                    staging.hold_stream(file)


class AddedRecordings(NamedTuple):
    indices: set[str]  # the digests of those that may now be unused
    retimed: list[str]  # the paths of those that have taken the snapshot's clock
    with_other_clock: list[str]  # and of those that have kept a different one


def add_recordings(
    session: Session, store: FrameStore, dataset: Dataset, rows: Sequence[RecordingRow]
) -> AddedRecordings:
    """Add those that it lacks. A clock from here stands, unless the other is of a better kind."""
    added = AddedRecordings(set(), [], [])
    for row in rows:
        if not (recording := find_recording(session, dataset, row.path)):
            session.add(recording := Recording(dataset_id=dataset.id, **asdict(row)))
        elif recording.index_digest == row.index_digest:
            continue
        added.indices.update((recording.index_digest, row.index_digest))
        ours = stored_index(store, recording) if store.has(recording.index_digest) else None
        theirs = stored_index(store, row)
        is_better = ours is None or _clock_rank(theirs) > _clock_rank(ours)
        if ours is not None and not np.array_equal(ours.times, theirs.times):
            (added.retimed if is_better else added.with_other_clock).append(row.path)
        if is_better:
            recording.index_digest, recording.damaged, recording.seconds = row.index_digest, row.damaged, row.seconds
        times = stored_index(store, recording).times
        listed = session.execute(select(Frame.id, Frame.index, Frame.time).where(frames_of(recording)))
        changed = [(frame, times.item(index)) for frame, index, time in listed if time != times.item(index)]
        update_frames(session, [{"frame": frame, "time": time} for frame, time in changed])
    session.flush()
    return added


def _clock_rank(index: "VideoIndex") -> int:
    """The recorder's stamps outrank a frame rate that was given, and that outranks the file's own times."""
    return index.has_given_times + (index.stamps is not None)


def _last_frames(frames: Iterable[FrameRow], paths: set[str]) -> list[FrameRow]:
    by_path = defaultdict(list)
    for row in frames if paths else ():
        if row.path in paths:
            by_path[row.path].append(row)
    return [max(rows, key=lambda row: row.index) for rows in by_path.values()]
