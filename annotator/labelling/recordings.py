"""Frames in their order in time: a video's trace, and a frame's neighbours."""

import posixpath
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from annotator.db.datasets import frames_by_id
from annotator.db.frames import pupil_summary
from annotator.db.recordings import find_recording, recordings_of
from annotator.db.tables import Dataset, Frame, Recording
from annotator.errors import NotFoundError, UserError
from annotator.labelling.listing import list_frames
from annotator.labelling.watching.curves import SeenTimeline
from annotator.media.paths import natural_order
from annotator.models.anchors import renew_anchors
from annotator.workspace import Workspace
from ml.inference.prediction import pupils_of
from ml.inference.tracks import empty_track, proposals_in
from ml.pupil import State

MAX_RANGE = 1000  # frames that are marked at once
_MOST_LISTED = 500
_TOO_LONG = f"A range has {MAX_RANGE:,} frames at most."


@dataclass(frozen=True)
class Trace:
    id: list[int | None]  # None for a frame that is not listed
    index: list[int]
    time: list[float]
    x: list[float | None]
    y: list[float | None]
    size: list[float | None]
    state: list[State | None]
    labelled: list[bool]
    blink: list[bool]


def recordings_in(session: Session, dataset: Dataset) -> list[tuple[str, int, int, float | None]]:
    """Return each video's path, count of frames, count of labelled ones, and last time."""
    columns = Frame.path, func.count(), func.count().filter(Frame.labelled), func.max(Frame.time)
    query = select(*columns).where(Frame.dataset_id == dataset.id, Frame.time.is_not(None), ~Frame.left_out)
    whole = {recording.path: recording for recording in recordings_of(session, dataset)}
    return [
        (path, whole[path].frames, labelled, whole[path].seconds) if path in whole else (path, frames, labelled, last)
        for path, frames, labelled, last in session.execute(
            query.group_by(Frame.path).order_by(Frame.path).limit(_MOST_LISTED)
        )
    ]


def trace_of(seen: SeenTimeline) -> Trace:
    """Return a video's pupil over time. A frame's label counts, or else its proposal."""
    timeline = seen.timeline
    trace, kept = timeline.trace, ~timeline.left_out
    track = trace.track[kept]
    track[~seen.is_told[kept]] = empty_track(1, len(timeline.eyes))
    summaries = [pupil_summary(list(pupils_of(each).values())) for each in proposals_in(track, timeline.eyes)]
    x, y, size = ([each[name] and round(each[name], 2) for each in summaries] for name in ("x", "y", "size"))
    return Trace(
        [frame_id or None for frame_id in timeline.frame_ids[kept].tolist()],
        *(timeline.indices[kept].tolist(), trace.times[kept].tolist(), x, y, size),
        state=[each["state"] for each in summaries],
        labelled=(trace.labelled.all(axis=1) & seen.is_told)[kept].tolist(),
        blink=(trace.blink & seen.is_told)[kept].tolist(),
    )


def neighbour(workspace: Workspace, frame: Frame, forward: bool) -> Frame:
    if recording := _recording_of(workspace, frame):
        with suppress(UserError):  # Its proposal follows a label that was just saved.
            renew_anchors(workspace, recording, most=1)
        step = 1 if forward else -1
        for index in range(frame.index + step, recording.frames if forward else -1, step)[:MAX_RANGE]:
            if (listed := list_frames(workspace, recording, [index])) and not listed[0].left_out:
                return listed[0]
    with workspace.database.reading() as session:
        return _listed_neighbour(session, frame, forward)


def frames_between(workspace: Workspace, first: Frame, last: Frame) -> list[Frame]:
    """Return the frames from one to another, both included, in either direction."""
    low, high = sorted((first.index, last.index))
    if first.path == last.path and (recording := _recording_of(workspace, first)):
        if high - low >= MAX_RANGE:
            raise UserError(_TOO_LONG)
        list_frames(workspace, recording, range(low, high))
    with workspace.database.reading() as session:
        return _listed_between(session, first, last)


def _recording_of(workspace: Workspace, frame: Frame) -> Recording | None:
    with workspace.database.reading() as session:
        dataset = session.get_one(Dataset, frame.dataset_id)
        return None if frame.time is None else find_recording(session, dataset, frame.path)


def _listed_neighbour(session: Session, frame: Frame, forward: bool) -> Frame:
    if _is_one_of_several(session, frame):
        beyond = Frame.index > frame.index if forward else Frame.index < frame.index
        query = select(Frame.id).where(*_of_file(frame), beyond)
        found = session.scalar(query.order_by(Frame.index if forward else Frame.index.desc()).limit(1))
    else:
        ids = _stills_beside(session, frame)
        position = ids.index(frame.id) + (1 if forward else -1)
        found = ids[position] if 0 <= position < len(ids) else None
    if found is None:
        raise NotFoundError(f"This is the {'last' if forward else 'first'} frame of its recording.")
    return session.get_one(Frame, found)


def _listed_between(session: Session, first: Frame, last: Frame) -> list[Frame]:
    if _is_one_of_several(session, first):
        low, high = sorted((first.index, last.index))
        query = select(Frame.id).where(*_of_file(first), Frame.index.between(low, high))
        ids = list(session.scalars(query.order_by(Frame.index).limit(MAX_RANGE + 1))) if last.path == first.path else []
    else:
        ids = _stills_beside(session, first)
        ends = [position for position, frame_id in enumerate(ids) if frame_id in (first.id, last.id)]
        ids = ids[ends[0] : ends[-1] + 1]
    if len(ids) > MAX_RANGE:
        raise UserError(_TOO_LONG)
    if last.id not in ids:
        raise UserError("A range must begin and end in one recording.")
    return [frame for frame in frames_by_id(session, ids) if not frame.left_out]


def _of_file(frame: Frame) -> tuple[Any, ...]:
    return Frame.dataset_id == frame.dataset_id, Frame.path == frame.path, ~Frame.left_out


def _is_one_of_several(session: Session, frame: Frame) -> bool:
    """Tell whether it is a video's frame, or a page."""
    pages = select(Frame.id).where(Frame.dataset_id == frame.dataset_id, Frame.path == frame.path, Frame.index > 0)
    return frame.time is not None or session.scalar(pages.limit(1)) is not None


def _stills_beside(session: Session, frame: Frame) -> list[int]:
    """Return the single images of its folder, itself among them, by name, with frame2 before frame10."""
    folder = posixpath.join(posixpath.dirname(frame.path), "")
    path = Frame.path.collate("BINARY" if session.get_bind().dialect.name == "sqlite" else "C")
    query = select(Frame.path, Frame.index, Frame.id).where(
        Frame.dataset_id == frame.dataset_id,
        Frame.time.is_(None),
        ~Frame.left_out | (Frame.id == frame.id),
        path >= folder,
        path < (f"{folder[:-1]}0" if folder else "\U0010ffff"),  # After "/" comes "0".
        ~func.substr(Frame.path, len(folder) + 1).contains("/"),
    )
    rows = session.connection().execute(query).all()
    paged = {path for path, index, _ in rows if index}
    keys = ((natural_order(path[len(folder) :]), path, frame_id) for path, _, frame_id in rows if path not in paged)
    return [frame_id for _, _, frame_id in sorted(keys)]
