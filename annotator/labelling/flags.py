"""Reads the comments on frames, and resolves one by itself."""

import secrets
from collections import defaultdict
from dataclasses import dataclass

from sqlalchemy import Exists, exists, func, select
from sqlalchemy.orm import Session, selectinload

from annotator.db.flags import IS_OPEN, resolve_flags
from annotator.db.frames import lock_frames
from annotator.db.labels import FRAME_IDS
from annotator.db.review import recording_changes
from annotator.db.tables import Dataset, Flag, Frame, User
from annotator.db.undo import restore_review
from annotator.errors import NotFoundError

_MOST_LISTED = 500
_RESOLVING = "resolve-"  # begins the `resolved_by` of a flag that was resolved by itself
_IS_STANDING = Flag.resolved_by.is_distinct_from(Flag.save_id)  # Its writer has not undone it.
_COMMENTS = (
    select(Flag.frame_id, Flag.id, User.name, Flag.comment, IS_OPEN)
    .join(User)
    .where(Flag.frame_id.in_(FRAME_IDS), _IS_STANDING)
    .order_by(Flag.id)
)


@dataclass(frozen=True)
class Comment:
    id: int
    by: str
    comment: str
    is_open: bool


def comments_on(session: Session, frame_ids: list[int]) -> defaultdict[int, list[Comment]]:
    """Return each frame's whole exchange, from old to new."""
    comments: defaultdict[int, list[Comment]] = defaultdict(list)
    for frame_id, flag_id, name, text, is_open in session.connection().execute(_COMMENTS, {"frames": frame_ids}):
        comments[frame_id].append(Comment(flag_id, name, text, is_open))
    return comments


def open_flags_in(session: Session, dataset: Dataset) -> tuple[list[Flag], int]:
    """Return the oldest open flags, and how many there are in all."""
    is_wanted = IS_OPEN & _is_in(dataset)
    oldest = select(Flag).where(is_wanted).order_by(Flag.id).limit(_MOST_LISTED).options(selectinload(Flag.frame))
    return list(session.scalars(oldest)), session.scalar(select(func.count(Flag.id)).where(is_wanted)) or 0


def find_flag(session: Session, dataset: Dataset, flag_id: int) -> Flag | None:
    return session.scalar(select(Flag).where(Flag.id == flag_id, _is_in(dataset)).options(selectinload(Flag.frame)))


def resolve_flag(session: Session, dataset: Dataset, user: User, flag_id: int) -> bool:
    """Resolve a flag by itself, and return whether it was still open."""
    flag, save_id = _lock_flag(session, dataset, flag_id), _RESOLVING + secrets.token_hex(8)
    with recording_changes(session, [flag.frame_id], user.id, save_id):
        return resolve_flags(session, Flag.id == flag.id, save_id=save_id)


def can_reopen(flag: Flag) -> bool:
    """Tell whether a flag was resolved by itself, and not by a save or an edit, which has its own undo."""
    return flag.resolved_at is not None and (flag.resolved_by or "").startswith(_RESOLVING)


def reopen_flag(session: Session, dataset: Dataset, flag_id: int) -> None:
    """Undo `resolve_flag`."""
    flag = _lock_flag(session, dataset, flag_id)
    if flag.resolved_by and can_reopen(flag):
        restore_review(session, [flag.frame_id], flag.resolved_by)


def _lock_flag(session: Session, dataset: Dataset, flag_id: int) -> Flag:
    """Return a flag, once no save can change its frame."""
    lock_frames(session, session.scalars(select(Flag.frame_id).where(Flag.id == flag_id, _is_in(dataset))))
    if not (flag := find_flag(session, dataset, flag_id)):
        raise NotFoundError(f"{dataset.name} has no flag {flag_id}.")
    return flag


def _is_in(dataset: Dataset) -> Exists:
    return exists().where(Frame.id == Flag.frame_id, Frame.dataset_id == dataset.id)
