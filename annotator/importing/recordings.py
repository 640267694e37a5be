"""Writes the row of a recording that an import has staged."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from annotator.db.frames import update_frames
from annotator.db.recordings import find_recording, frames_of
from annotator.db.tables import Dataset, Frame, Recording
from annotator.importing.catalog import IncomingRecording
from annotator.importing.journal import Journal
from annotator.media.store import StagingArea


def write_recording(
    session: Session, dataset: Dataset, incoming: IncomingRecording, staging: StagingArea, journal: Journal
) -> set[str]:
    """Add it, or give a known one the import's clock. Return the digests of the files that may now be unused."""
    columns = {name: value for name, value in incoming._asdict().items() if name != "has_clock"}
    if not (recording := find_recording(session, dataset, incoming.path)):
        session.add(recording := Recording(dataset_id=dataset.id, **columns))
        session.flush()
        journal.recordings.append(recording.id)
    indices = {recording.index_digest, incoming.index_digest}
    if incoming.has_clock or not staging.store.has(recording.index_digest):
        from annotator.media.video_index import VideoIndex  # FFmpeg is slow to load.

        times = VideoIndex.from_bytes(staging.read(incoming.index_digest)).times
        listed = session.execute(select(Frame.id, Frame.index).where(frames_of(recording), Frame.index < len(times)))
        update_frames(session, [{"frame": frame_id, "time": float(times[index])} for frame_id, index in listed])
        for name, value in columns.items():
            setattr(recording, name, value)
    return indices
