"""The frames that still need a label, in the order that a person gets them."""

import hashlib
from collections.abc import Collection

from sqlalchemy import bindparam, func, select, tuple_
from sqlalchemy.orm import Session

from annotator.labelling.flags import IS_FLAGGED
from annotator.records.tables import TURNS, Dataset, Flag, Frame, User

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
_IS_OWN = Frame.turn % bindparam("users") == bindparam("share")
_OWN, _OTHERS, _FLAGGED = (
    _WAITING.where(Frame.id.not_in(bindparam("skip", expanding=True)), *which)
    .order_by(Frame.wait, Frame.turn)
    .limit(bindparam("count"))
    for which in ((_IS_OWN, ~IS_FLAGGED), (~_IS_OWN, ~IS_FLAGGED), (Frame.id.in_(select(Flag.frame_id)), IS_FLAGGED))
)
_USERS = select(func.count(User.id))
_COURTESY = 8  # times as long, a frame of somebody else's share waits


def turn_of(path: str, index: int) -> int:
    """A frame's place in the fixed shuffle, below `TURNS`."""
    return int.from_bytes(hashlib.sha256(f"{path}#{index}".encode()).digest()[:4]) >> 1


def next_teaching(session: Session, dataset: Dataset, user: User, skip: Collection[int], count: int) -> list[Frame]:
    """This order changes with each model, so it has no place to go on from: the asker says what to `skip`.

    Each user has a share of the frames, and takes another's only when it has been left waiting. Flagged ones come last.
    """
    users = session.scalars(_USERS).one()
    values = {"dataset": dataset.id, "skip": list(skip), "users": users, "share": user.id % users, "count": count}
    waits = {frame: frame.wait for frame in session.scalars(_OWN, values)}
    if users > 1:
        waits |= {frame: _COURTESY * frame.wait for frame in session.scalars(_OTHERS, values)}
    frames = sorted(waits, key=waits.__getitem__)[:count]
    return frames if len(frames) == count else [*frames, *session.scalars(_FLAGGED, values)][:count]


def next_in_order(session: Session, dataset: Dataset, after: Frame | None, count: int) -> list[Frame]:
    return list(session.scalars(_IN_ORDER, {"dataset": dataset.id, "id": after.id if after else 0, "count": count}))


def next_shuffled(session: Session, dataset: Dataset, user: User, after: Frame | None, count: int) -> list[Frame]:
    """The shuffle is a ring, and each user enters it at a place of their own, so that two seldom meet."""
    start = int((user.id - 1) * _GOLDEN % 1 * TURNS)
    arcs = [{"turn": start, "id": 0, "last": TURNS - 1}, {"turn": 0, "id": 0, "last": start - 1}]
    if after:
        arcs = arcs[after.turn < start :]
        arcs[0] |= {"turn": after.turn, "id": after.id}
    frames: list[Frame] = []
    for arc in arcs:
        if len(frames) < count:
            frames += session.scalars(_ARC, arc | {"dataset": dataset.id, "count": count - len(frames)})
    return frames
