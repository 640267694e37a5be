"""The frames that a person gets next: requeued ones, second opinions, assigned ones, then the rest in some order."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import bindparam, exists, select, tuple_
from sqlalchemy.orm import Session

from annotator.db import leases
from annotator.db.flags import IS_FLAGGED
from annotator.db.leases import IS_FREE, Client
from annotator.db.review import IS_DUE_FOR_OPINION
from annotator.db.tables import SHUFFLE_KEYS, Dataset, Flag, Frame, Revision
from annotator.workspace import Workspace

Order = Literal["shuffled", "imported", "teaching"]  # The last is that of active learning.

_GOLDEN_RATIO = 0.6180339887  # Its multiples spread evenly around a ring, however many there are.
_TRIES = 10
_MOST_ANNOUNCED = 100
_AVAILABLE = (
    select(Frame)
    .where(Frame.dataset_id == bindparam("dataset"), ~Frame.left_out, IS_FREE)
    .where(Frame.id.not_in(bindparam("skip", expanding=True)))
    .limit(bindparam("count"))
)
_IS_MINE = Frame.assignee_id == bindparam("user")
_ANY = exists().where(Frame.dataset_id == bindparam("dataset"))
# Mostly there are none, and this is quick to ask.
_HAS_PRIORITY_FRAMES = select(_ANY.where(Frame.requeued) | _ANY.where(Frame.awaits_opinion) | _ANY.where(_IS_MINE))
_IS_NOT_ANOTHERS = Frame.assignee_id.is_(None) | _IS_MINE
_REQUEUED = _AVAILABLE.where(Frame.requeued, _IS_NOT_ANOTHERS).order_by(Frame.id)
# Whoever has saved a frame's label has seen it, and could give no independent opinion.
_HAS_LABEL = exists().where(Revision.frame_id == Frame.id, ~Revision.in_conflict)
_HAS_SAVED = _HAS_LABEL.where(Revision.user_id == bindparam("user"))
_ASSIGNEE_HAS_SAVED = _HAS_LABEL.where(Revision.user_id == Frame.assignee_id)
WANTS_USERS_OPINION = (
    IS_DUE_FOR_OPINION
    & Frame.labeller.is_distinct_from(bindparam("name"))
    & ~_HAS_SAVED
    & (_IS_NOT_ANOTHERS | _ASSIGNEE_HAS_SAVED)
)
_OPINIONS = _AVAILABLE.where(WANTS_USERS_OPINION).order_by(Frame.id)
IS_DUE_FOR_USER = WANTS_USERS_OPINION | ((~Frame.labelled | Frame.requeued) & _IS_NOT_ANOTHERS)
_UNLABELLED = _AVAILABLE.where(Frame.labelled.is_(False), ~Frame.requeued)
# With + 0, or SQLite would take the index of that order, and read every frame to find none that is assigned.
_ASSIGNED = {
    "shuffled": _UNLABELLED.where(_IS_MINE).order_by(Frame.shuffle_key + 0),
    "imported": _UNLABELLED.where(_IS_MINE).order_by(Frame.id + 0),
    "teaching": _UNLABELLED.where(_IS_MINE).order_by(Frame.queue_rank, Frame.shuffle_key),
}
_UNASSIGNED = _UNLABELLED.where(Frame.assignee_id.is_(None))
_AS_IMPORTED = _UNASSIGNED.where(Frame.id > bindparam("id")).order_by(Frame.id)
_SHUFFLED = (
    _UNASSIGNED.where(Frame.shuffle_key.between(bindparam("first"), bindparam("last")))
    .where(tuple_(Frame.shuffle_key, Frame.id) > tuple_(bindparam("first"), bindparam("id")))
    .order_by(Frame.shuffle_key, Frame.id)
)
# The model was sure of these, so their rank would put them last.
_MARKED_WRONG = _UNASSIGNED.where(Frame.doubted, ~IS_FLAGGED).order_by(Frame.id)
_BY_RANK = _UNASSIGNED.where(~Frame.doubted, ~IS_FLAGGED).order_by(Frame.queue_rank, Frame.shuffle_key)
_FLAGGED = _UNASSIGNED.where(Frame.id.in_(select(Flag.frame_id)), IS_FLAGGED).order_by(Frame.id)


@dataclass(frozen=True)
class QueueQuery:
    order: Order
    after: int | None = None
    skip: Collection[int] = ()  # for priority frames and active learning, whose order has no place to go on from


def next_frames(session: Session, dataset: Dataset, client: Client, query: QueueQuery, count: int) -> list[Frame]:
    parameters = client.parameters | {"dataset": dataset.id, "skip": list(query.skip)}
    steps: list[tuple[Any, dict[str, Any]]] = []
    if session.connection().scalar(_HAS_PRIORITY_FRAMES, parameters):
        steps += [(_REQUEUED, {}), (_OPINIONS, {}), (_ASSIGNED[query.order], {})]
    if query.order == "teaching":
        steps += [(_MARKED_WRONG, {}), (_BY_RANK, {}), (_FLAGGED, {})]
    elif query.order == "imported":
        steps.append((_AS_IMPORTED, {"id": query.after or 0}))
    else:
        after = session.get(Frame, query.after) if query.after else None
        steps += [(_SHUFFLED, keys) for keys in _shuffle_ranges(client, after)]
    frames: list[Frame] = []
    for statement, more in steps:
        if len(frames) < count:
            frames += session.scalars(statement, parameters | more | {"count": count - len(frames)})
    return frames


def priority_frames(session: Session, dataset: Dataset, client: Client) -> tuple[list[int], list[int]]:
    """Return the ids of the first requeued frames that the client may have, and of the first assigned ones."""
    parameters = client.parameters | {"dataset": dataset.id, "skip": [], "count": _MOST_ANNOUNCED}
    connection = session.connection()
    if not connection.scalar(_HAS_PRIORITY_FRAMES, parameters):
        return [], []
    requeued, assigned = (query.with_only_columns(Frame.id) for query in (_REQUEUED, _ASSIGNED["teaching"]))
    return list(connection.scalars(requeued, parameters)), list(connection.scalars(assigned, parameters))


def opinion_frames(session: Session, dataset: Dataset, client: Client) -> list[int]:
    """Return the ids of the first frames that await the user's second opinion."""
    parameters = client.parameters | {"dataset": dataset.id, "skip": [], "count": _MOST_ANNOUNCED}
    return list(session.connection().scalars(_OPINIONS.with_only_columns(Frame.id), parameters))


def lease_frames(
    workspace: Workspace, client: Client, find: Callable[[Session], Sequence[Frame]], is_slow: bool = False
) -> Sequence[Frame]:
    """Lease what `find` gives, and look again if another client was quicker. No writer waits for a slow search."""
    for _ in range(_TRIES):
        if is_slow:
            with workspace.database.reading() as session:
                frames = find(session)
        with workspace.database.writing(durable=False) as session:
            frames = frames if is_slow else find(session)
            held = leases.take(session, client, [frame.id for frame in frames])
        if len(held) == len(frames):
            break
    return [frame for frame in frames if frame.id in held]


def _shuffle_ranges(client: Client, after: Frame | None) -> list[dict[str, int]]:
    """Return the ranges of keys that are left. Each user enters the ring elsewhere, so that two seldom meet."""
    start = int((client.user.id - 1) * _GOLDEN_RATIO % 1 * SHUFFLE_KEYS)
    to_end, from_zero = {"first": start, "id": 0, "last": SHUFFLE_KEYS - 1}, {"first": 0, "id": 0, "last": start - 1}
    if not after:
        return [to_end, from_zero]
    position = {"first": after.shuffle_key, "id": after.id}
    return [from_zero | position] if after.shuffle_key < start else [to_end | position, from_zero]
