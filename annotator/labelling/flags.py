"""Comments on frames that wait for somebody's attention."""

from collections import defaultdict
from dataclasses import dataclass

from sqlalchemy import Exists, exists, select, update
from sqlalchemy.orm import Session, selectinload

from annotator.db.labels import FRAME_IDS
from annotator.db.tables import Dataset, Flag, Frame, User, now

_IS_OPEN = Flag.resolved_at.is_(None)
IS_FLAGGED = exists().where(Flag.frame_id == Frame.id, _IS_OPEN)
_MOST_LISTED = 500
_OPEN = select(Flag).where(_IS_OPEN).order_by(Flag.id).limit(_MOST_LISTED)
_COMMENTS = (
    _OPEN.with_only_columns(Flag.frame_id, User.name, Flag.comment).join(User).where(Flag.frame_id.in_(FRAME_IDS))
)


@dataclass(frozen=True)
class Comment:
    by: str
    comment: str


def comments_on(session: Session, frame_ids: list[int]) -> defaultdict[int, list[Comment]]:
    comments: defaultdict[int, list[Comment]] = defaultdict(list)
    for frame_id, name, comment in session.connection().execute(_COMMENTS, {"frames": frame_ids}):
        comments[frame_id].append(Comment(name, comment))
    return comments


def flags_in(session: Session, dataset: Dataset) -> list[Flag]:
    return list(session.scalars(_OPEN.where(_is_in(dataset)).options(selectinload(Flag.frame))))


def resolve_flag(session: Session, dataset: Dataset, flag_id: int) -> None:
    session.execute(update(Flag).where(Flag.id == flag_id, _is_in(dataset), _IS_OPEN).values(resolved_at=now()))


def resolve_flags_on(session: Session, frame_id: int) -> None:
    session.execute(update(Flag).where(Flag.frame_id == frame_id, _IS_OPEN).values(resolved_at=now()))


def _is_in(dataset: Dataset) -> Exists:
    return exists().where(Frame.id == Flag.frame_id, Frame.dataset_id == dataset.id)
