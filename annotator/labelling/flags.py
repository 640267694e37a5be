"""Remarks on frames that wait for somebody's attention."""

from collections.abc import Sequence

from sqlalchemy import Exists, Row, exists, select, update
from sqlalchemy.orm import Session, selectinload

from annotator.db.labels import FRAME_IDS
from annotator.db.tables import Dataset, Flag, Frame, User, now

IS_FLAGGED = exists().where(Flag.frame_id == Frame.id, Flag.resolved_at.is_(None))
_MOST_LISTED = 500
_OPEN = select(Flag).where(Flag.resolved_at.is_(None)).order_by(Flag.id).limit(_MOST_LISTED)
_ON_FRAMES = (
    _OPEN.with_only_columns(Flag.frame_id, User.name, Flag.comment).join(User).where(Flag.frame_id.in_(FRAME_IDS))
)


def flags_on(session: Session, frame_ids: list[int]) -> Sequence[Row[int, str, str]]:
    return session.connection().execute(_ON_FRAMES, {"frames": frame_ids}).all()


def flags_in(session: Session, dataset: Dataset) -> list[Flag]:
    return list(session.scalars(_OPEN.where(_is_in(dataset)).options(selectinload(Flag.frame))))


def resolve_flag(session: Session, dataset: Dataset, flag_id: int) -> None:
    waiting = update(Flag).where(Flag.id == flag_id, _is_in(dataset), Flag.resolved_at.is_(None))
    session.execute(waiting.values(resolved_at=now()))


def _is_in(dataset: Dataset) -> Exists:
    return exists().where(Frame.id == Flag.frame_id, Frame.dataset_id == dataset.id)
