"""A video's frames in their order in time, with labels in the place of proposals."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from annotator.db.changes import change_stamp
from annotator.db.labels import current_labels, latest_revisions, stored_proposals
from annotator.db.recordings import find_recording, unlisted_frame
from annotator.db.tables import Anchor, Dataset, Frame, Recording, Revision, TrackPart
from annotator.db.tracks import read_mended, read_track
from annotator.errors import NotFoundError
from annotator.label import UNTOUCHED
from annotator.media.recordings import stored_index
from annotator.media.store import FrameStore
from ml.inference.traces import Trace
from ml.inference.tracks import UNSAID, as_track, empty_track
from ml.parallel import chunks
from ml.pupil import EYES, Array, Eye, Prediction

UNLISTED = 0  # in place of a frame's id


@dataclass(frozen=True, eq=False)
class Timeline:
    """Of a recording it has every frame, and of a video that was imported frame by frame those that were taken."""

    path: str
    recording: Recording | None
    eyes: Sequence[Eye]
    trace: Trace
    # These have a value for each frame, as the trace has a row.
    indices: Array
    frame_ids: Array
    left_out: Array  # The trace says nothing of such a frame.
    stamps: Array | None = None  # on the recorder's own clock
    pixel_aspect: float = 1
    has_assumed_times: bool = False


def video_paths(session: Session, dataset: Dataset) -> Sequence[str]:
    query = select(Frame.path).where(Frame.dataset_id == dataset.id, Frame.time.is_not(None), ~Frame.left_out)
    return session.scalars(query.distinct().order_by(Frame.path)).all()


def read_timeline(session: Session, store: FrameStore, dataset: Dataset, path: str) -> Timeline:
    columns = (
        Frame.id,
        Frame.index.label("at"),
        Frame.time,
        Frame.source,
        Frame.has_imported_predictions,
        Frame.left_out,
    )
    query = select(*columns).where(Frame.dataset_id == dataset.id, Frame.path == path, Frame.time.is_not(None))
    listed = [] if "\0" in path else session.connection().execute(query.order_by(Frame.index)).all()
    if all(frame.left_out for frame in listed):
        raise NotFoundError(f"{dataset.name} has no video {path!r}.")
    eyes, stamps, pixel_aspect, is_assumed = EYES[dataset.label_kind], None, 1.0, False
    if recording := find_recording(session, dataset, path):
        index, every = stored_index(store, recording), range(recording.frames)
        indices, times, stamps, pixel_aspect = np.array(every), index.times, index.stamps, index.facts.pixel_aspect
        is_assumed = index.has_assumed_times
        track, mended = (read(session, recording, len(eyes), every) for read in (read_track, read_mended))
        np.copyto(track, mended, where=mended["state"] != UNSAID)
        left_out = np.full(len(indices), unlisted_frame(session, recording).left_out)
    else:
        indices, times = np.array([frame.at for frame in listed]), np.array([frame.time for frame in listed])
        track, left_out = empty_track(len(listed), len(eyes)), np.zeros(len(listed), bool)
    rows, frame_ids = indices.searchsorted([frame.at for frame in listed]), np.full(len(indices), UNLISTED)
    frame_ids[rows], left_out[rows] = [frame.id for frame in listed], [frame.left_out for frame in listed]
    trace = Trace.of_proposals(times, track)
    own = [(row, frame) for row, frame in zip(rows.tolist(), listed, strict=True) if not frame.left_out]
    for batch in chunks(own):
        _put_listed(session, batch, eyes, trace, with_proposals=not recording)
    track[left_out] = empty_track(1, len(eyes))
    return Timeline(path, recording, eyes, trace, indices, frame_ids, left_out, stamps, pixel_aspect, is_assumed)


def timeline_stamp(session: Session, dataset: Dataset, recording: Recording) -> tuple[Any, ...]:
    """Return a value that is another once the recording's timeline may be."""
    last_revision = select(func.max(Revision.id)).where(Revision.dataset_id == dataset.id)
    stamp = [recording.id, recording.index_digest, session.scalar(last_revision), change_stamp(session, dataset)]
    for table, made_by in ((TrackPart, TrackPart.proposal_key), (Anchor, Anchor.label_key)):
        sums = select(func.count(), func.sum(table.id), func.sum(table.model_id), func.sum(made_by))
        stamp.append(tuple(session.execute(sums.where(table.recording_id == recording.id)).one()))
    return tuple(stamp)


def _put_listed(
    session: Session,
    frames: Sequence[tuple[int, Any]],
    eyes: Sequence[Eye],
    trace: Trace,
    with_proposals: bool,
) -> None:
    """Write the labels and imported predictions of these frames into their rows."""
    track = trace.track
    proposed = {frame.id: row for row, frame in frames if with_proposals or frame.has_imported_predictions}
    proposals = stored_proposals(session, proposed)
    track[list(proposed.values())] = as_track([proposals[frame_id].eyes for frame_id in proposed], eyes)
    rows = {frame.id: row for row, frame in frames if frame.source}
    revisions = latest_revisions(session, rows)
    labels = [current_labels(revisions[frame_id]) for frame_id in rows]
    said = as_track([{eye: Prediction(label.pupil, None) for eye, label in each.items()} for each in labels], eyes)
    has_label = np.array([[eye in each for eye in eyes] for each in labels], bool).reshape(said.shape)
    at = list(rows.values())
    track[at], trace.labelled[at] = np.where(has_label, said, track[at]), has_label
    is_untouched = [[eye in each and each[eye].source in UNTOUCHED for eye in eyes] for each in labels]
    trace.accepted[at] = np.array(is_untouched, bool).reshape(said.shape)
