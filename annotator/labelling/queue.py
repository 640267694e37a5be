"""The frames that still need a label, in the order that a person gets them."""

from sqlalchemy import bindparam, select, tuple_
from sqlalchemy.orm import Session

from annotator.records.tables import Dataset, Frame, User

_TURNS = 2**31
_GOLDEN = 0.6180339887

_WAITING = select(Frame).where(Frame.dataset_id == bindparam("dataset"), Frame.labelled.is_(False))
_IN_ORDER = (
    select(Frame)
    .where(Frame.dataset_id == bindparam("dataset"), Frame.id > bindparam("id"), ~Frame.labelled)
    .order_by(Frame.id)
    .limit(bindparam("count"))
)
_ARC = (
    _WAITING.where(Frame.turn.between(bindparam("turn"), bindparam("last")))
    .where(tuple_(Frame.turn, Frame.id) > tuple_(bindparam("turn"), bindparam("id")))
    .order_by(Frame.turn, Frame.id)
    .limit(bindparam("count"))
)


def next_in_order(session: Session, dataset: Dataset, after: Frame | None, count: int) -> list[Frame]:
    return list(session.scalars(_IN_ORDER, {"dataset": dataset.id, "id": after.id if after else 0, "count": count}))


def next_shuffled(session: Session, dataset: Dataset, user: User, after: Frame | None, count: int) -> list[Frame]:
    """The shuffle is a ring, and each user enters it at a place of their own, so that two seldom meet."""
    start = int((user.id - 1) * _GOLDEN % 1 * _TURNS)
    arcs = [{"turn": start, "id": 0, "last": _TURNS - 1}, {"turn": 0, "id": 0, "last": start - 1}]
    if after:
        arcs = arcs[after.turn < start :]
        arcs[0] |= {"turn": after.turn, "id": after.id}
    frames: list[Frame] = []
    for arc in arcs:
        if len(frames) < count:
            frames += session.scalars(_ARC, arc | {"dataset": dataset.id, "count": count - len(frames)})
    return frames
