"""Keeps a tab's frames up to date: which it still holds, and which have come to the front of its queue."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from annotator.db import leases
from annotator.db.flags import HAS_OPEN_SEND_BACK
from annotator.db.labels import FRAME_IDS
from annotator.db.leases import IS_FREE, Client
from annotator.db.origins import ORIGIN_COLUMNS
from annotator.db.review import IS_DUE_FOR_REVIEW
from annotator.db.tables import Dataset, Flag, Frame, Revision
from annotator.db.teachers import Teachers
from annotator.labelling.queue import IS_DUE_FOR_USER, WANTS_USERS_OPINION, opinion_frames, priority_frames
from annotator.models.proposals import follows_teachers

_LAST_USER = select(Revision.user_id).where(Revision.frame_id == Frame.id).order_by(Revision.id.desc()).limit(1)
_SAVED_LAST = _LAST_USER.scalar_subquery() == bindparam("user")
_HAS_SENT_BACK = HAS_OPEN_SEND_BACK.where(Flag.user_id == bindparam("user"))
# With + 0, or SQLite would take an index of the dataset, and read all of it.
_EXISTING = select(Frame.id).where(Frame.id.in_(FRAME_IDS), Frame.dataset_id + 0 == bindparam("dataset"))
_NAMED = _EXISTING.where(~Frame.left_out, IS_FREE)
_DUE = {False: _NAMED.where(IS_DUE_FOR_USER), True: _NAMED.where(IS_DUE_FOR_REVIEW)}  # by `is_reviewing`
_DONE = {
    False: _NAMED.where(_SAVED_LAST, Frame.labelled, ~Frame.requeued),
    True: _NAMED.where(_SAVED_LAST | _HAS_SENT_BACK),
}
_PROPOSED = _EXISTING.add_columns(*ORIGIN_COLUMNS, Frame.proposal_key, Frame.has_imported_predictions).where(
    ~Frame.labelled
)
_FOR_OPINION = _NAMED.where(WANTS_USERS_OPINION)


@dataclass(frozen=True)
class QueueChanges:
    lost: list[int]  # of the frames that were named: no longer this client's to do
    erased: list[int]  # those of them that no longer exist
    sent_back: list[int]  # the first that wait at the front of its queue
    assigned: list[int]  # the first that are assigned to the user, and have no label
    second: list[int]  # those that await the user's second opinion: of the frames named or, if none is, the first
    proposal_keys: dict[int, int]  # that the frames named should have. Fetch one again whose key is another.


def queue_changes(session: Session, dataset: Dataset, client: Client, frame_ids: Collection[int]) -> QueueChanges:
    lost = sorted(set(frame_ids) - _among(session, _DUE[client.is_reviewing], dataset, client, frame_ids))
    erased = sorted(set(lost) - _among(session, _EXISTING, dataset, client, lost))
    if client.is_reviewing:
        return QueueChanges(lost, erased, [], [], [], {})
    if frame_ids:
        second = sorted(_among(session, _FOR_OPINION, dataset, client, frame_ids))
    else:
        second = opinion_frames(session, dataset, client)
    keys = _proposal_keys(session, dataset, frame_ids)
    return QueueChanges(lost, erased, *priority_frames(session, dataset, client), second, keys)


def _proposal_keys(session: Session, dataset: Dataset, frame_ids: Collection[int]) -> dict[int, int]:
    frames = session.connection().execute(_PROPOSED, {"dataset": dataset.id, "frames": list(frame_ids)}).all()
    teachers = Teachers(session, dataset)
    return {frame.id: teachers.key(frame) for frame in frames if follows_teachers(frame)}


def hold_only(session: Session, dataset: Dataset, client: Client, frame_ids: Collection[int]) -> list[int]:
    """Renew these leases and end the client's others. Return the frames that are lost, and not done by the user."""
    leases.end_others(session, client, dataset.id, frame_ids)
    reviewer = replace(client, is_reviewing=True)
    if leases.held(session, reviewer, frame_ids):  # A program need not say that it is reviewing.
        client = reviewer
    due = _among(session, _DUE[client.is_reviewing], dataset, client, frame_ids)
    done = _among(session, _DONE[client.is_reviewing], dataset, client, set(frame_ids) - due)
    return sorted(set(frame_ids) - leases.take(session, client, due) - done)


def _among(session: Session, query: Any, dataset: Dataset, client: Client, frame_ids: Collection[int]) -> set[int]:
    parameters = client.parameters | {"dataset": dataset.id, "frames": list(frame_ids)}
    return set(session.connection().scalars(query, parameters)) if frame_ids else set()
