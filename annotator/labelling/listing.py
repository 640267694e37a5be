"""Lists frames of a recording, so that they can be labelled. From then on each has a lossless image of its own."""

from collections.abc import Collection

from sqlalchemy import select
from sqlalchemy.orm import Session

from annotator.db.frames import add_frames
from annotator.db.recordings import frames_of, unlisted_frame
from annotator.db.tables import Frame, Recording
from annotator.db.tracks import is_locked
from annotator.errors import NotFoundError
from annotator.media.images import as_png
from annotator.media.recordings import open_video, stored_index
from annotator.workspace import Workspace
from ml.parallel import chunks

_AT_ONCE = 32  # frames a transaction


def list_frames(workspace: Workspace, recording: Recording, indices: Collection[int]) -> list[Frame]:
    """Return these frames in this order, having listed those that were not. One that is damaged is missing."""
    with workspace.database.reading() as session:
        known = _listed(session, recording, indices)
    new = sorted(index for index in set(indices) - known.keys() if 0 <= index < recording.frames)
    for batch in chunks(new, _AT_ONCE):
        with open_video(workspace.frames, recording, near=batch[0]) as video:
            images = {frame.index: as_png(frame.pixels()) for frame in video.frames(batch)}
        _add(workspace, recording, images)
    if new:
        with workspace.database.reading() as session:
            known = _listed(session, recording, indices)
    return [known[index] for index in indices if index in known]


def _add(workspace: Workspace, recording: Recording, images: dict[int, bytes]) -> None:
    """The files are written under the recording's lock, so that an erasure leaves none of them behind."""
    times = stored_index(workspace.frames, recording).times
    with workspace.database.writing() as session:
        if not is_locked(session, recording):
            raise NotFoundError(f"{recording.path} is no longer in the dataset.")
        usual = unlisted_frame(session, recording)
        names = "path", "width", "height", "subject_id", "attributes", "regions", "imported_fields", "left_out"
        shared = {name: getattr(usual, name) for name in names} | {"dataset_id": recording.dataset_id}
        rows = [
            shared | {"index": index, "time": float(times[index]), "digest": workspace.frames.add(images[index])}
            for index in sorted(images.keys() - _listed(session, recording, images.keys()).keys())
        ]
        add_frames(session, rows)


def _listed(session: Session, recording: Recording, indices: Collection[int]) -> dict[int, Frame]:
    query = select(Frame).where(frames_of(recording), Frame.index.in_(list(indices)))
    return {frame.index: frame for frame in session.scalars(query)}
