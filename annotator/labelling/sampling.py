"""Which frames go to two people, and which are shown without a proposal. It is the same ones each time."""

from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from annotator.db.labels import pupil_in
from annotator.db.tables import Dataset, Revision
from ml.pupil import Eye, Pupil

_STEPS = 1000


def wants_two(dataset: Dataset, shuffle_key: Any) -> Any:
    """`shuffle_key` is a frame's, or the column."""
    return shuffle_key % _STEPS < round(dataset.overlap * _STEPS)


def is_blind(dataset: Dataset, shuffle_key: Any) -> Any:
    return shuffle_key // _STEPS % _STEPS < round(dataset.blind * _STEPS)


def other_opinion(session: Session, frame_id: int) -> tuple[str | None, dict[Eye, Pupil]]:
    """The newest that is kept beside the frame's label, and whose it is."""
    query = select(Revision).where(Revision.frame_id == frame_id, Revision.in_conflict).order_by(Revision.id)
    rows = session.scalars(query).all()
    return rows[-1].labeller if rows else None, {row.eye: pupil_in(row) for row in rows}
