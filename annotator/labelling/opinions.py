"""Which frames go to two people, and which are shown without a proposal. It is the same ones each time."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from annotator.db.labels import pupil_in
from annotator.db.review import review_state
from annotator.db.tables import Dataset, Frame, Revision
from ml.pupil import Eye, Pupil

_STEPS = 1000  # to which a share is rounded


@dataclass(frozen=True)
class SecondOpinion:
    by: str | None
    eyes: dict[Eye, Pupil]


def wants_second_opinion(dataset: Dataset, shuffle_key: int) -> bool:
    return shuffle_key % _STEPS < round(dataset.overlap * _STEPS)


def is_blind(dataset: Dataset, shuffle_key: Any) -> Any:
    """Tell whether a frame is in the share that is labelled without help. Given the column, return a condition."""
    return shuffle_key // _STEPS % _STEPS < round(dataset.blind * _STEPS)


def hides_proposal(dataset: Dataset, frame: Frame) -> bool:
    return is_blind(dataset, frame.shuffle_key) and (not frame.labelled or review_state(frame) == "second")


def second_opinion(session: Session, frame_id: int) -> SecondOpinion:
    """Return the newest label that is kept beside the frame's own."""
    query = select(Revision).where(Revision.frame_id == frame_id, Revision.in_conflict).order_by(Revision.id)
    rows = session.scalars(query).all()
    return SecondOpinion(rows[-1].labeller if rows else None, {row.eye: pupil_in(row) for row in rows})
