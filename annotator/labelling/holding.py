"""Keeps a tab's frames up to date: which it still holds, and which have come to the front of its queue."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from annotator.db import leases
from annotator.db.flags import HAS_OPEN_SEND_BACK
from annotator.db.labels import FRAME_IDS
from annotator.db.leases import IS_FREE, Client
from annotator.db.review import IS_DUE_FOR_REVIEW
from annotator.db.tables import Dataset, Flag, Frame, Revision
from annotator.labelling.queue import IS_DUE_FOR_USER, priority_frames

_LAST_USER = select(Revision.user_id).where(Revision.frame_id == Frame.id).order_by(Revision.id.desc()).limit(1)
_SAVED_LAST = _LAST_USER.scalar_subquery() == bindparam("user")
_HAS_SENT_BACK = HAS_OPEN_SEND_BACK.where(Flag.user_id == bindparam("user"))
_NAMED = select(Frame.id).where(
    Frame.id.in_(FRAME_IDS), Frame.dataset_id == bindparam("dataset"), ~Frame.left_out, IS_FREE
)
# Whether each is due, and whether the user has done it. Such a frame is not lost: its undoing may be on the way.
_FOR_LABELLING = _NAMED.add_columns(IS_DUE_FOR_USER, _SAVED_LAST & Frame.labelled & ~Frame.requeued)
_FOR_REVIEW = _NAMED.add_columns(IS_DUE_FOR_REVIEW, _SAVED_LAST | _HAS_SENT_BACK)


@dataclass(frozen=True)
class QueueChanges:
    lost: list[int]  # of the frames that were named: no longer this client's to do
    sent_back: list[int]  # the first that wait at the front of its queue
    assigned: list[int]  # the first that are assigned to the user, and have no label


def queue_changes(session: Session, dataset: Dataset, client: Client, frame_ids: Collection[int]) -> QueueChanges:
    due, done = _due_and_done(session, dataset, client, frame_ids)
    sent_back, assigned = ([], []) if client.is_reviewing else priority_frames(session, dataset, client)
    return QueueChanges(sorted(set(frame_ids) - due - done), sent_back, assigned)


def hold_only(session: Session, dataset: Dataset, client: Client, frame_ids: Collection[int]) -> list[int]:
    """Renew these leases and end the client's others. Return the frames that are no longer its to do."""
    leases.end_others(session, client, frame_ids)
    reviewer = replace(client, is_reviewing=True)
    if leases.held(session, reviewer, frame_ids):  # A program need not say that it is reviewing.
        client = reviewer
    due, done = _due_and_done(session, dataset, client, frame_ids)
    return sorted(set(frame_ids) - leases.take(session, client, due) - done)


def _due_and_done(
    session: Session, dataset: Dataset, client: Client, frame_ids: Collection[int]
) -> tuple[set[int], set[int]]:
    parameters = client.parameters | {"dataset": dataset.id, "frames": list(frame_ids)}
    rows = session.connection().execute(_FOR_REVIEW if client.is_reviewing else _FOR_LABELLING, parameters).all()
    due = {frame_id for frame_id, is_due, _ in rows if is_due}
    return due, {frame_id for frame_id, _, is_done in rows if is_done} - due
