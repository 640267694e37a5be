"""Frames in their order in time: a video's trace, and a frame's neighbours."""

import posixpath
from typing import Any

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from annotator.errors import NotFoundError, UserError
from annotator.records.tables import Dataset, Frame
from ml.blinks import in_blinks

MAX_RANGE = 1000  # frames that are marked at once
_MOST_LISTED = 500


def recordings_in(session: Session, dataset: Dataset) -> list[Any]:
    """Each video's path, count of frames, count of labelled ones, and last time."""
    columns = Frame.path, func.count(), func.count().filter(Frame.labelled), func.max(Frame.time)
    query = select(*columns).where(Frame.dataset_id == dataset.id, Frame.time.is_not(None), ~Frame.left_out)
    return list(session.execute(query.group_by(Frame.path).order_by(Frame.path).limit(_MOST_LISTED)))


def trace_of(session: Session, dataset: Dataset, path: str) -> dict[str, list[Any]]:
    """A list for each quantity. A frame's label counts, or else its proposal."""
    columns = Frame.id, Frame.index, Frame.time, Frame.x, Frame.y, Frame.size, Frame.state, Frame.labelled
    query = select(*columns).where(
        Frame.dataset_id == dataset.id, Frame.path == path.replace("\0", ""), Frame.time.is_not(None)
    )
    if not (rows := session.connection().execute(query.where(~Frame.left_out).order_by(Frame.index)).all()):
        raise NotFoundError(f"{dataset.name} has no video {path!r}.")
    trace = {column.key: list(values) for column, values in zip(columns, zip(*rows, strict=True), strict=True)}
    for name in ("x", "y", "size"):
        trace[name] = [value and round(value, 2) for value in trace[name]]
    return trace | {"blink": [blink for _, blink in in_blinks((None, row.time, [row.state]) for row in rows)]}


def neighbour(session: Session, frame: Frame, forward: bool) -> Frame:
    query, place = _alongside(session, frame)
    own = getattr(frame, place.key)
    found = session.scalar(
        query.where(place > own if forward else place < own).order_by(place if forward else place.desc()).limit(1)
    )
    if not found or posixpath.dirname(found.path) != posixpath.dirname(frame.path):
        raise NotFoundError(f"This is the {'last' if forward else 'first'} frame of its recording.")
    return found


def stretch(session: Session, first: Frame, last: Frame) -> list[Frame]:
    """From one frame to another, both included, in either direction."""
    query, place = _alongside(session, first)
    ends = sorted(getattr(each, place.key) for each in (first, last))
    found = list(session.scalars(query.where(place.between(*ends)).order_by(place).limit(MAX_RANGE + 1)))
    if len(found) > MAX_RANGE:
        raise UserError(f"A range has {MAX_RANGE:,} frames at most.")
    if last.id not in (each.id for each in found) or len({posixpath.dirname(each.path) for each in found}) > 1:
        raise UserError("A range must begin and end in one recording.")
    return found


def _alongside(session: Session, frame: Frame) -> tuple[Select[Frame], Any]:
    """The frames of its file, by index; or if it is the only one there, all images in the order of import."""
    query = select(Frame).where(Frame.dataset_id == frame.dataset_id, ~Frame.left_out)
    of_file = query.where(Frame.path == frame.path)
    if frame.time is not None or session.scalar(of_file.where(Frame.id != frame.id).limit(1)):
        return of_file, Frame.index
    return query, Frame.id
