"""Remarks on frames that wait for somebody's attention."""

from sqlalchemy import exists, select, update
from sqlalchemy.orm import Session, contains_eager

from annotator.records.pupils import FRAME_IDS
from annotator.records.tables import Dataset, Flag, Frame, now

IS_FLAGGED = exists().where(Flag.frame_id == Frame.id, Flag.resolved_at.is_(None))
_MOST_LISTED = 500
_OPEN = select(Flag).where(Flag.resolved_at.is_(None)).order_by(Flag.id).limit(_MOST_LISTED)
_ON_FRAMES = _OPEN.where(Flag.frame_id.in_(FRAME_IDS))


def flags_on(session: Session, frame_ids: list[int]) -> list[Flag]:
    return list(session.scalars(_ON_FRAMES, {"frames": frame_ids}))


def flags_in(session: Session, dataset: Dataset) -> list[Flag]:
    query = _OPEN.join(Flag.frame).options(contains_eager(Flag.frame)).where(Frame.dataset_id == dataset.id)
    return list(session.scalars(query))


def resolve_flag(session: Session, dataset: Dataset, flag_id: int) -> None:
    is_here = exists().where(Frame.id == Flag.frame_id, Frame.dataset_id == dataset.id)
    session.execute(
        update(Flag).where(Flag.id == flag_id, is_here, Flag.resolved_at.is_(None)).values(resolved_at=now())
    )
