"""Frames in their order in time: a video's trace, and a frame's neighbours."""

import posixpath
import re
from dataclasses import dataclass
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from annotator.db.datasets import frames_by_id
from annotator.db.tables import Dataset, Frame
from annotator.errors import NotFoundError, UserError
from ml.inference.blinks import in_blinks
from ml.pupil import State

MAX_RANGE = 1000  # frames that are marked at once
_MOST_LISTED = 500
_NUMBER = re.compile(r"\d+")


@dataclass(frozen=True)
class Trace:
    id: list[int]
    index: list[int]
    time: list[float]
    x: list[float | None]
    y: list[float | None]
    size: list[float | None]
    state: list[State | None]
    labelled: list[bool]
    blink: list[bool]


def recordings_in(session: Session, dataset: Dataset) -> list[Any]:
    """Return each video's path, count of frames, count of labelled ones, and last time."""
    columns = Frame.path, func.count(), func.count().filter(Frame.labelled), func.max(Frame.time)
    query = select(*columns).where(Frame.dataset_id == dataset.id, Frame.time.is_not(None), ~Frame.left_out)
    return list(session.execute(query.group_by(Frame.path).order_by(Frame.path).limit(_MOST_LISTED)))


def trace_of(session: Session, dataset: Dataset, path: str) -> Trace:
    """Return a video's pupil over time. A frame's label counts, or else its proposal."""
    columns = Frame.id, Frame.index, Frame.time, Frame.state, Frame.labelled, Frame.x, Frame.y, Frame.size
    query = select(*columns).where(Frame.dataset_id == dataset.id, Frame.path == path.replace("\0", ""))
    query = query.where(Frame.time.is_not(None), ~Frame.left_out).order_by(Frame.index)
    if not (rows := session.connection().execute(query).all()):
        raise NotFoundError(f"{dataset.name} has no video {path!r}.")
    ids, indices, times, states, labelled, *lengths = map(list, zip(*rows, strict=True))
    x, y, size = ([None if value is None else round(value, 2) for value in values] for values in lengths)
    blinks = [blink for _, blink in in_blinks((None, row.time, [row.state]) for row in rows)]
    return Trace(ids, indices, times, x, y, size, states, labelled, blinks)


def neighbour(session: Session, frame: Frame, forward: bool) -> Frame:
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


def frames_between(session: Session, first: Frame, last: Frame) -> list[Frame]:
    """Return the frames from one to another, both included, in either direction."""
    if _is_one_of_several(session, first):
        low, high = sorted((first.index, last.index))
        query = select(Frame.id).where(*_of_file(first), Frame.index.between(low, high))
        ids = list(session.scalars(query.order_by(Frame.index).limit(MAX_RANGE + 1))) if last.path == first.path else []
    else:
        ids = _stills_beside(session, first)
        ends = [position for position, frame_id in enumerate(ids) if frame_id in (first.id, last.id)]
        ids = ids[ends[0] : ends[-1] + 1]
    if len(ids) > MAX_RANGE:
        raise UserError(f"A range has {MAX_RANGE:,} frames at most.")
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
    keys = ((_natural_order(path[len(folder) :]), path, frame_id) for path, _, frame_id in rows if path not in paged)
    return [frame_id for _, _, frame_id in sorted(keys)]


def _natural_order(name: str) -> str:
    return _NUMBER.sub(lambda digits: digits[0].zfill(24), name.casefold())
