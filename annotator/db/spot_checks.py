"""Finds and deletes spot checks."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, delete, exists, select
from sqlalchemy.orm import Session

from annotator.db.tables import CheckedSheet, Dataset, Frame, SpotCheck


def spot_checks_of(session: Session, dataset: Dataset) -> list[SpotCheck]:
    """Return the whole dataset's first, and then its videos' by their paths."""
    checks = session.scalars(select(SpotCheck).where(SpotCheck.dataset_id == dataset.id))
    return sorted(checks, key=lambda check: check.path or "")


def find_spot_check(session: Session, dataset: Dataset, path: str | None) -> SpotCheck | None:
    return next((check for check in spot_checks_of(session, dataset) if check.path == path), None)


def sheets_of(session: Session, check: SpotCheck) -> Sequence[CheckedSheet]:
    return session.scalars(select(CheckedSheet).filter_by(spot_check_id=check.id).order_by(CheckedSheet.start)).all()


def delete_spot_checks(session: Session, check_ids: Sequence[int]) -> None:
    if check_ids:
        session.execute(delete(CheckedSheet).where(CheckedSheet.spot_check_id.in_(check_ids)))
        session.execute(delete(SpotCheck).where(SpotCheck.id.in_(check_ids)))


def delete_spot_checks_with(session: Session, chosen: ColumnElement[bool]) -> None:
    """Delete those that may hold anything of these frames, which are about to be deleted."""
    is_covered = SpotCheck.path.is_(None) | (SpotCheck.path == Frame.path)
    was_there = Frame.dataset_id == SpotCheck.dataset_id, Frame.id <= SpotCheck.last_frame_id
    query = select(SpotCheck.id).where(exists().where(chosen, is_covered, *was_there))
    delete_spot_checks(session, session.scalars(query).all())
