"""Takes a snapshot's recordings into the frame store and the database."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict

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


def add_recordings(session: Session, store: FrameStore, dataset: Dataset, rows: Sequence[RecordingRow]) -> set[str]:
    """Add those that it lacks. A clock from here stands, unless only the other is the recorder's own.

    Return the digests of the indices that may now be unused.
    """
    indices = set[str]()
    for row in rows:
        if not (recording := find_recording(session, dataset, row.path)):
            session.add(recording := Recording(dataset_id=dataset.id, **asdict(row)))
        elif recording.index_digest == row.index_digest:
            continue
        indices |= {recording.index_digest, row.index_digest}
        ours = stored_index(store, recording) if store.has(recording.index_digest) else None
        if ours is None or (ours.stamps is None and stored_index(store, row).stamps is not None):
            recording.index_digest, recording.damaged, recording.seconds = row.index_digest, row.damaged, row.seconds
        times = stored_index(store, recording).times
        listed = session.execute(select(Frame.id, Frame.index, Frame.time).where(frames_of(recording)))
        changed = [(frame, times.item(index)) for frame, index, time in listed if time != times.item(index)]
        update_frames(session, [{"frame": frame, "time": time} for frame, time in changed])
    session.flush()
    return indices


def _last_frames(frames: Iterable[FrameRow], paths: set[str]) -> list[FrameRow]:
    by_path = defaultdict(list)
    for row in frames if paths else ():
        if row.path in paths:
            by_path[row.path].append(row)
    return [max(rows, key=lambda row: row.index) for rows in by_path.values()]
