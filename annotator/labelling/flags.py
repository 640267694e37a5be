"""Reads the comments on frames."""

from collections import defaultdict
from dataclasses import dataclass

from sqlalchemy import Exists, exists, func, select
from sqlalchemy.orm import Session, selectinload

from annotator.db.flags import IS_OPEN, resolve_flags
from annotator.db.labels import FRAME_IDS
from annotator.db.tables import Dataset, Flag, Frame, User

_MOST_LISTED = 500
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


def resolve_flag(session: Session, dataset: Dataset, flag_id: int) -> None:
    resolve_flags(session, Flag.id == flag_id, _is_in(dataset))


def _is_in(dataset: Dataset) -> Exists:
    return exists().where(Frame.id == Flag.frame_id, Frame.dataset_id == dataset.id)
