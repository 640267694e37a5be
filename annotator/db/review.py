"""A frame's review state, the one table of what changes it, and how such a change is undone.

The state is three columns of `Frame` that are independent of each other: `requeued`, `disputed` and `awaits_opinion`.
`db.opinions.compare_opinions` keeps it in step with second opinions, and `db.flags` with a reviewer's comments.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from enum import Enum, auto
from typing import Any, Literal

from sqlalchemy import insert, or_, select, update
from sqlalchemy.orm import Session

from annotator.db import leases
from annotator.db.tables import Frame, Member, ReviewChange, User

ReviewState = Literal["again", "disputed", "second"]  # as the API names what a frame needs next

IS_SENT_BACK = Frame.labelled & Frame.requeued
AWAITS_APPROVAL = Frame.labelled & ~Frame.reviewed & ~Frame.requeued
IS_DUE_FOR_REVIEW = Frame.labelled & (~Frame.reviewed | Frame.disputed) & ~Frame.requeued
IS_DUE_FOR_OPINION = Frame.awaits_opinion & Frame.labelled & ~Frame.requeued & ~Frame.disputed
_RECORDED = (Frame.requeued, Frame.disputed, Frame.awaits_opinion, Frame.assignee_id)


class ReviewEvent(Enum):
    REQUEUED = auto()  # sent to the queue, or back to its labeller
    ANSWERED = auto()  # saved, checked or approved after that
    SAMPLED = auto()  # labelled for the first time, and one of the frames that go to two people
    OPINION_AGREED = auto()
    OPINION_DIFFERED = auto()
    OPINION_WITHDRAWN = auto()
    CONTESTED = auto()  # A labeller has replaced an approved label with one that differs.
    SETTLED = auto()
    LABEL_WITHDRAWN = auto()


TRANSITIONS: dict[ReviewEvent, dict[str, bool]] = {
    ReviewEvent.REQUEUED: {"requeued": True},
    ReviewEvent.ANSWERED: {"requeued": False},
    ReviewEvent.SAMPLED: {"awaits_opinion": True},
    ReviewEvent.OPINION_AGREED: {"awaits_opinion": False, "disputed": False},
    ReviewEvent.OPINION_DIFFERED: {"awaits_opinion": False, "disputed": True},
    ReviewEvent.OPINION_WITHDRAWN: {"awaits_opinion": True, "disputed": False},
    ReviewEvent.CONTESTED: {"disputed": True},
    ReviewEvent.SETTLED: {"disputed": False},
    ReviewEvent.LABEL_WITHDRAWN: {"awaits_opinion": False, "disputed": False},
}


def apply_event(session: Session, event: ReviewEvent, frame_ids: Collection[int]) -> None:
    if not frame_ids:
        return
    values = TRANSITIONS[event]
    differs = or_(*(getattr(Frame, column) != value for column, value in values.items()))
    session.connection().execute(update(Frame).where(Frame.id.in_(frame_ids), differs).values(values))
    if event in (ReviewEvent.REQUEUED, ReviewEvent.SAMPLED):  # They are now for somebody else to do.
        leases.release(session, frame_ids)


def review_state(frame: Any) -> ReviewState | None:
    """Return what a frame, or a row with its columns, needs first."""
    if frame.requeued:
        return "again"
    if frame.disputed:
        return "disputed"
    return "second" if frame.awaits_opinion else None


@contextmanager
def recording_changes(
    session: Session, frame_ids: Collection[int], user_id: int, save_id: str, seen_revision_id: int | None = None
) -> Iterator[set[int]]:
    """Record what the block does to these frames' review states. The set then holds the frames that it changed.

    With `seen_revision_id`, a record is made even if nothing changes.
    """
    changed, before = set[int](), _states(session, frame_ids)
    yield changed
    rows = []
    for frame_id, state in _states(session, frame_ids).items():
        columns = {name: [old, state[name]] for name, old in before[frame_id].items() if old != state[name]}
        if columns:
            changed.add(frame_id)
        if columns or seen_revision_id is not None:
            save = {"save_id": save_id, "user_id": user_id, "seen_revision_id": seen_revision_id or 0}
            rows.append(save | {"frame_id": frame_id, "columns": columns})
    if rows:
        session.connection().execute(insert(ReviewChange), rows)


def revert_changes(session: Session, frame_ids: Collection[int], save_id: str) -> None:
    """Put back what a save or an edit did to these frames' review states, but not what has changed again since."""
    query = select(ReviewChange.frame_id, ReviewChange.columns).where(ReviewChange.save_id == save_id)
    for frame_id, columns in session.execute(query.where(ReviewChange.frame_id.in_(frame_ids))).all():
        for name, (old, new) in columns.items():
            revert_column(session, frame_id, name, old, new)
    unlabelled = session.scalars(select(Frame.id).where(Frame.id.in_(frame_ids), ~Frame.labelled)).all()
    apply_event(session, ReviewEvent.LABEL_WITHDRAWN, unlabelled)


def revert_column(session: Session, frame_id: int, name: str, old: Any, new: Any) -> None:
    if name == "assignee_id" and old is not None:
        old = member_id(User.id == old)
    unchanged = update(Frame).where(Frame.id == frame_id, getattr(Frame, name) == new)
    session.connection().execute(unchanged.values({name: old}))


def member_id(is_wanted: Any) -> Any:
    """Return, for an update of frames, a user's id, or NULL if a frame assigned to them would be in nobody's queue."""
    members = select(Member.user_id).where(Member.dataset_id == Frame.dataset_id).correlate(Frame)
    return select(User.id).where(is_wanted, User.is_admin | User.id.in_(members)).correlate(Frame).scalar_subquery()


def _states(session: Session, frame_ids: Collection[int]) -> dict[int, dict[str, Any]]:
    rows = session.connection().execute(select(Frame.id, *_RECORDED).where(Frame.id.in_(frame_ids)))
    return {row.id: {column.key: getattr(row, column.key) for column in _RECORDED} for row in rows}
