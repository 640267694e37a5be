"""Frames in their order in time: a video's trace, and a frame's neighbours."""

import posixpath
import re
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from annotator.db.tables import Dataset, Frame
from annotator.errors import NotFoundError, UserError
from ml.inference.blinks import in_blinks

MAX_RANGE = 1000  # frames that are marked at once
_MOST_LISTED = 500
_NUMBER = re.compile(r"\d+")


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
    if _is_one_of_several(session, frame):
        beyond = Frame.index > frame.index if forward else Frame.index < frame.index
        query = select(Frame.id).where(*_of_file(frame), beyond)
        found = session.scalar(query.order_by(Frame.index if forward else Frame.index.desc()).limit(1))
    else:
        ids = _stills_beside(session, frame)
        place = ids.index(frame.id) + (1 if forward else -1)
        found = ids[place] if 0 <= place < len(ids) else None
    if found is None:
        raise NotFoundError(f"This is the {'last' if forward else 'first'} frame of its recording.")
    return session.get_one(Frame, found)


def stretch(session: Session, first: Frame, last: Frame) -> list[Frame]:
    """From one frame to another, both included, in either direction."""
    if _is_one_of_several(session, first):
        low, high = sorted((first.index, last.index))
        query = select(Frame.id).where(*_of_file(first), Frame.index.between(low, high))
        ids = list(session.scalars(query.order_by(Frame.index).limit(MAX_RANGE + 1))) if last.path == first.path else []
    else:
        ids = _stills_beside(session, first)
        ends = [place for place, id_ in enumerate(ids) if id_ in (first.id, last.id)]
        ids = ids[ends[0] : ends[-1] + 1]
    if len(ids) > MAX_RANGE:
        raise UserError(f"A range has {MAX_RANGE:,} frames at most.")
    if last.id not in ids:
        raise UserError("A range must begin and end in one recording.")
    frames = {each.id: each for each in session.scalars(select(Frame).where(Frame.id.in_(ids), ~Frame.left_out))}
    return [frames[id_] for id_ in ids if id_ in frames]


def _of_file(frame: Frame) -> tuple[Any, ...]:
    return Frame.dataset_id == frame.dataset_id, Frame.path == frame.path, ~Frame.left_out


def _is_one_of_several(session: Session, frame: Frame) -> bool:
    """Whether it is a video's frame, or a page."""
    pages = select(Frame.id).where(Frame.dataset_id == frame.dataset_id, Frame.path == frame.path, Frame.index > 0)
    return frame.time is not None or session.scalar(pages.limit(1)) is not None


def _stills_beside(session: Session, frame: Frame) -> list[int]:
    """The single images of its folder, itself among them, by name, with frame2 before frame10."""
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
    keys = ((_natural(path[len(folder) :]), path, id_) for path, _, id_ in rows if path not in paged)
    return [id_ for _, _, id_ in sorted(keys)]


def _natural(name: str) -> str:
    return _NUMBER.sub(lambda digits: digits[0].zfill(24), name.casefold())
