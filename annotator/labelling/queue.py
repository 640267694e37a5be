"""The frames that still need a label, in the order that a person gets them."""

from sqlalchemy import select, tuple_
from sqlalchemy.orm import Session

from annotator.records.tables import Dataset, Frame, User

_TURNS = 2**31
_GOLDEN = 0.6180339887


def next_in_order(session: Session, dataset: Dataset, after: Frame | None, count: int) -> list[Frame]:
    later = select(Frame).where(Frame.dataset_id == dataset.id, Frame.id > (after.id if after else 0), ~Frame.labelled)
    return list(session.scalars(later.order_by(Frame.id).limit(count)))


def next_shuffled(session: Session, dataset: Dataset, user: User, after: Frame | None, count: int) -> list[Frame]:
    """The shuffle is a ring, and each user enters it at a place of their own, so that two seldom meet."""
    start = int((user.id - 1) * _GOLDEN % 1 * _TURNS)
    waiting = select(Frame).where(Frame.dataset_id == dataset.id, Frame.labelled.is_(False))
    arcs = [waiting.where(Frame.turn >= start), waiting.where(Frame.turn < start)]
    if after:
        arcs = arcs[after.turn < start :]
        arcs[0] = arcs[0].where(Frame.turn >= after.turn, tuple_(Frame.turn, Frame.id) > (after.turn, after.id))
    frames: list[Frame] = []
    for arc in arcs:
        if len(frames) < count:
            frames += session.scalars(arc.order_by(Frame.turn, Frame.id).limit(count - len(frames)))
    return frames
