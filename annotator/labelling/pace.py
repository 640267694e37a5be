"""How a person's recent labelling has gone."""

import statistics
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from annotator.db.tables import Dataset, Revision, User
from annotator.label import Source

_RECENT = 100  # revisions


@dataclass(frozen=True)
class Pace:
    seconds: float  # a frame, the median
    accepted: float  # the share of eyes labelled just as they were proposed


def recent_pace(session: Session, dataset: Dataset, user: User) -> Pace | None:
    query = select(Revision.seconds, Revision.source).where(
        Revision.dataset_id == dataset.id, Revision.user_id == user.id, Revision.seconds.is_not(None)
    )
    query = query.where(Revision.source != Source.BULK)  # One sheet would swamp the rest.
    if not (rows := session.execute(query.order_by(Revision.id.desc()).limit(_RECENT)).all()):
        return None
    accepted = statistics.fmean(row.source != Source.DRAWN for row in rows)
    return Pace(statistics.median(row.seconds for row in rows), accepted)
