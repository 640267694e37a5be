"""A frame's review state, and the one table of what changes it.

The state is three columns of `Frame` that are independent of each other: `requeued`, `disputed` and `awaits_opinion`.
"""

from collections.abc import Collection
from enum import Enum, auto
from typing import Any, Literal

from sqlalchemy import or_, update
from sqlalchemy.orm import Session

from annotator.db.tables import Frame

ReviewState = Literal["again", "disputed", "second"]  # as the API names what a frame needs next

IS_SENT_BACK = Frame.labelled & Frame.requeued
AWAITS_APPROVAL = Frame.labelled & ~Frame.reviewed & ~Frame.requeued
IS_DUE_FOR_REVIEW = Frame.labelled & (~Frame.reviewed | Frame.disputed) & ~Frame.requeued
IS_DUE_FOR_OPINION = Frame.awaits_opinion & Frame.labelled & ~Frame.requeued & ~Frame.disputed


class ReviewEvent(Enum):
    REQUEUED = auto()  # sent to the queue, or back to its labeller
    ANSWERED = auto()  # saved or checked after that
    SAMPLED = auto()  # labelled for the first time, and one of the frames that go to two people
    OPINION_AGREED = auto()
    OPINION_DIFFERED = auto()
    OPINION_WITHDRAWN = auto()
    APPROVED = auto()
    SETTLEMENT_UNDONE = auto()  # The approval that ended a dispute is undone.
    REVERTED = auto()  # A reviewer went back to an earlier revision.
    LABEL_WITHDRAWN = auto()


TRANSITIONS: dict[ReviewEvent, dict[str, bool]] = {
    ReviewEvent.REQUEUED: {"requeued": True},
    ReviewEvent.ANSWERED: {"requeued": False},
    ReviewEvent.SAMPLED: {"awaits_opinion": True},
    ReviewEvent.OPINION_AGREED: {"awaits_opinion": False, "disputed": False},
    ReviewEvent.OPINION_DIFFERED: {"awaits_opinion": False, "disputed": True},
    ReviewEvent.OPINION_WITHDRAWN: {"awaits_opinion": True, "disputed": False},
    ReviewEvent.APPROVED: {"requeued": False, "disputed": False},
    ReviewEvent.SETTLEMENT_UNDONE: {"disputed": True},
    ReviewEvent.REVERTED: {"disputed": False},
    ReviewEvent.LABEL_WITHDRAWN: {"awaits_opinion": False, "disputed": False},
}


def apply_event(session: Session, event: ReviewEvent, frame_ids: Collection[int]) -> None:
    if frame_ids:
        changed = update(Frame).where(Frame.id.in_(frame_ids), is_changed_by(event))
        session.connection().execute(changed.values(TRANSITIONS[event]))


def is_changed_by(event: ReviewEvent) -> Any:
    return or_(*(getattr(Frame, column) != value for column, value in TRANSITIONS[event].items()))


def review_state(frame: Any) -> ReviewState | None:
    """Return what a frame, or a row with its columns, needs first."""
    if frame.requeued:
        return "again"
    if frame.disputed:
        return "disputed"
    return "second" if frame.awaits_opinion else None
