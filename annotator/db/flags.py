"""Opens and resolves flags. A frame that was sent back is in its labeller's queue for as long as that flag is open."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import exists, func, select, update
from sqlalchemy.orm import Session

from annotator.db.review import ReviewEvent, apply_event, member_id, revert_column
from annotator.db.tables import Flag, Frame, ReviewChange, User, now

IS_OPEN = Flag.resolved_at.is_(None)
IS_FLAGGED = exists().where(Flag.frame_id == Frame.id, IS_OPEN)
HAS_OPEN_SEND_BACK = IS_FLAGGED.where(Flag.sends_back)


def send_back(session: Session, frame_ids: Collection[int]) -> None:
    """Put frames, each of which has an open flag that `sends_back`, at the front of their labellers' queues."""
    labeller = func.coalesce(member_id(User.name == Frame.labeller), Frame.assignee_id)
    session.connection().execute(update(Frame).where(Frame.id.in_(frame_ids)).values(assignee_id=labeller))
    apply_event(session, ReviewEvent.REQUEUED, frame_ids)


def resolve_flags(session: Session, *conditions: Any, save_id: str | None = None) -> bool:
    """Resolve the open flags that meet the conditions, and end the send-backs among them. Return whether any did."""
    flags = session.execute(select(Flag.id, Flag.frame_id, Flag.sends_back).where(IS_OPEN, *conditions)).all()
    if flags:
        resolving = update(Flag).where(Flag.id.in_([flag.id for flag in flags]))
        session.connection().execute(resolving.values(resolved_at=now(), resolved_by=save_id))
        end_send_backs(session, {flag.frame_id for flag in flags if flag.sends_back})
    return bool(flags)


def withdraw_flag(session: Session, frame_id: int, user: User, save_id: str) -> None:
    """Mark a flag as undone. It is not deleted, or a snapshot would bring it back."""
    own = update(Flag).where(Flag.save_id == save_id, Flag.frame_id == frame_id, Flag.user_id == user.id, IS_OPEN)
    session.connection().execute(own.values(resolved_at=now(), resolved_by=save_id))


def reopen_flags(session: Session, frame_ids: Collection[int], save_id: str) -> None:
    """Open again the flags that a save or an edit has resolved."""
    resolved = update(Flag).where(Flag.frame_id.in_(frame_ids), Flag.resolved_by == save_id, Flag.save_id != save_id)
    session.connection().execute(resolved.values(resolved_at=None, resolved_by=None))


def leave_queue(session: Session, frame_ids: Collection[int]) -> list[int]:
    """Take frames off the front of the queue, but for those whose send-back is still open. Return the others."""
    ended = list(session.scalars(select(Frame.id).where(Frame.id.in_(frame_ids), ~HAS_OPEN_SEND_BACK)))
    apply_event(session, ReviewEvent.ANSWERED, ended)
    return ended


def end_send_backs(session: Session, frame_ids: Collection[int]) -> None:
    """Let frames whose send-backs are resolved leave the queue, and give them the assignee that they had before."""
    query = select(ReviewChange.frame_id, ReviewChange.columns).join(Flag, Flag.save_id == ReviewChange.save_id)
    query = query.where(Flag.sends_back, ReviewChange.frame_id.in_(leave_queue(session, frame_ids)))
    changes = session.execute(query.order_by(ReviewChange.id)).all()
    newest = {frame_id: columns["assignee_id"] for frame_id, columns in changes if "assignee_id" in columns}
    for frame_id, (old, new) in newest.items():
        revert_column(session, frame_id, "assignee_id", old, new)


def requeue_sent_back(session: Session, frame_ids: Collection[int]) -> None:
    """After an undo, see that each frame with an open send-back is in the queue."""
    astray = select(Frame.id).where(Frame.id.in_(frame_ids), ~Frame.requeued, HAS_OPEN_SEND_BACK)
    if ids := session.scalars(astray).all():
        send_back(session, ids)
