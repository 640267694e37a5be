"""Remarks on frames that wait for somebody's attention."""

from sqlalchemy import ColumnElement, select, update
from sqlalchemy.orm import Session, contains_eager

from annotator.records.tables import Flag, now

MOST_LISTED = 500


def open_flags(session: Session, which: ColumnElement[bool]) -> list[Flag]:
    query = select(Flag).join(Flag.frame).options(contains_eager(Flag.frame)).where(which, Flag.resolved_at.is_(None))
    return list(session.scalars(query.order_by(Flag.id).limit(MOST_LISTED)))


def resolve_flag(session: Session, flag_id: int) -> None:
    session.execute(update(Flag).where(Flag.id == flag_id, Flag.resolved_at.is_(None)).values(resolved_at=now()))
