"""The frames that a person gets next: errands, then what is assigned to them, then the rest in the order they chose."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import bindparam, exists, or_, select, tuple_
from sqlalchemy.orm import Session

from annotator.db import leases
from annotator.db.leases import IS_FREE, Client
from annotator.db.tables import SHUFFLE_KEYS, Dataset, Errand, Flag, Frame
from annotator.labelling.flags import IS_FLAGGED
from annotator.workspace import Workspace

Order = Literal["shuffled", "imported", "teaching"]
_GOLDEN = 0.6180339887
_TRIES = 10

_OPEN = (
    select(Frame)
    .where(Frame.dataset_id == bindparam("dataset"), ~Frame.left_out, IS_FREE)
    .where(Frame.id.not_in(bindparam("skip", expanding=True)))
    .limit(bindparam("count"))
)
_IS_MINE = Frame.assignee_id == bindparam("user")
_IS_SECOND = (Frame.errand == Errand.SECOND) & Frame.labelled & (Frame.labeller != bindparam("name"))
_IS_AGAIN = (Frame.errand == Errand.AGAIN) & or_(Frame.assignee_id.is_(None), _IS_MINE)
_ERRANDS = _OPEN.where(Frame.errand.is_not(None), _IS_AGAIN | _IS_SECOND).order_by(Frame.errand, Frame.id)
_UNLABELLED = _OPEN.where(Frame.labelled.is_(False), Frame.errand.is_distinct_from(Errand.AGAIN))
# With + 0, or SQLite would take the index of that order, and read every frame to find none that is assigned.
_ASSIGNED = {
    "shuffled": _UNLABELLED.where(_IS_MINE).order_by(Frame.shuffle_key + 0),
    "imported": _UNLABELLED.where(_IS_MINE).order_by(Frame.id + 0),
    "teaching": _UNLABELLED.where(_IS_MINE).order_by(Frame.queue_rank, Frame.shuffle_key),
}
_ANY = exists().where(Frame.dataset_id == bindparam("dataset"))
_MAY_HAVE_ASIDE = select(_ANY.where(Frame.errand.is_not(None)) | _ANY.where(_IS_MINE))  # Mostly not, and quick to ask.
_WAITING = _UNLABELLED.where(Frame.assignee_id.is_(None))
_IN_ORDER = _WAITING.where(Frame.id > bindparam("id")).order_by(Frame.id)
_ARC = (
    _WAITING.where(Frame.shuffle_key.between(bindparam("turn"), bindparam("last")))
    .where(tuple_(Frame.shuffle_key, Frame.id) > tuple_(bindparam("turn"), bindparam("id")))
    .order_by(Frame.shuffle_key, Frame.id)
)
_TEACHING = _WAITING.where(~IS_FLAGGED).order_by(Frame.queue_rank, Frame.shuffle_key)
_FLAGGED = _WAITING.where(Frame.id.in_(select(Flag.frame_id)), IS_FLAGGED).order_by(Frame.id)


@dataclass(frozen=True)
class QueueQuery:
    """The teaching order changes with each model, so it has no place to go on from: the client says what to `skip`.

    So it is with errands and assigned frames, in any order.
    """

    order: Order
    after: int | None = None
    skip: Collection[int] = ()


def next_frames(session: Session, dataset: Dataset, client: Client, query: QueueQuery, count: int) -> list[Frame]:
    frames, values = list[Frame](), client.values | {"dataset": dataset.id, "skip": list(query.skip)}
    steps: list[tuple[Any, dict[str, Any]]] = []
    if session.connection().scalar(_MAY_HAVE_ASIDE, values):
        steps += [(_ERRANDS, {"name": client.user.name}), (_ASSIGNED[query.order], {})]
    if query.order == "teaching":
        steps += [(_TEACHING, {}), (_FLAGGED, {})]
    elif query.order == "imported":
        steps.append((_IN_ORDER, {"id": query.after or 0}))
    else:
        steps += [(_ARC, arc) for arc in _arcs(client, session.get(Frame, query.after) if query.after else None)]
    for statement, own in steps:
        if len(frames) < count:
            frames += session.scalars(statement, values | own | {"count": count - len(frames)})
    return frames


def lease_frames(
    workspace: Workspace, client: Client, find: Callable[[Session], Sequence[Frame]], is_slow: bool = False
) -> Sequence[Frame]:
    """Leases what `find` gives, and looks again if another client was quicker. No writer waits for a slow search."""
    for tries_left in range(_TRIES)[::-1]:
        if is_slow:
            with workspace.database.reading() as session:
                frames = find(session)
        with workspace.database.writing(durable=False) as session:
            frames = frames if is_slow else find(session)
            held = leases.take(session, client, [frame.id for frame in frames])
        if len(held) == len(frames) or not tries_left:
            break
    return [frame for frame in frames if frame.id in held]


def _arcs(client: Client, after: Frame | None) -> list[dict[str, int]]:
    """The shuffle is a ring, and each user enters it at a place of their own, so that two seldom meet."""
    start = int((client.user.id - 1) * _GOLDEN % 1 * SHUFFLE_KEYS)
    arcs = [{"turn": start, "id": 0, "last": SHUFFLE_KEYS - 1}, {"turn": 0, "id": 0, "last": start - 1}]
    if after:
        arcs = arcs[after.shuffle_key < start :]
        arcs[0] |= {"turn": after.shuffle_key, "id": after.id}
    return arcs
