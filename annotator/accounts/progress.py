"""How far each member of a dataset has got."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from annotator.accounts.users import members_of
from annotator.curation.tables import Rows
from annotator.labelling.pace import Pace, recent_pace
from annotator.records.tables import Dataset, Errand, Frame, Revision, Role, now


@dataclass(frozen=True)
class Standing:
    name: str
    role: Role
    labelled: int  # frames whose label is theirs
    approved: int
    today: int  # frames saved in the last 24 hours
    assigned: int  # and still to do
    pace: Pace | None
    last_at: datetime | None


def progress_in(session: Session, dataset: Dataset) -> list[Standing]:
    frames = select(Frame.labeller, func.count(), func.count().filter(Frame.reviewed)).where(
        Frame.dataset_id == dataset.id, ~Frame.left_out
    )
    made = {
        name: counts
        for name, *counts in session.execute(frames.where(Frame.labeller.is_not(None)).group_by(Frame.labeller))
    }
    found = []
    for user, role in members_of(session, dataset).items():
        own = Revision.dataset_id == dataset.id, Revision.user_id == user.id
        recent = (
            select(Revision.frame_id, Revision.created_at)
            .where(*own)
            .order_by(Revision.id.desc())
            .limit(20_000)
            .subquery()
        )
        today = select(func.count(recent.c.frame_id.distinct())).where(recent.c.created_at > now() - timedelta(days=1))
        waiting = select(func.count()).where(
            Frame.dataset_id == dataset.id, Frame.assignee_id == user.id, ~Frame.left_out
        )
        counts = (
            session.scalar(query) or 0
            for query in (today, waiting.where(~Frame.labelled | (Frame.errand == Errand.AGAIN)))
        )
        last = session.scalar(select(Revision.created_at).where(*own).order_by(Revision.id.desc()).limit(1))
        labelled, approved = made.get(user.name, (0, 0))
        found.append(
            Standing(
                user.name,
                role,
                labelled,
                approved,
                next(counts),
                next(counts),
                recent_pace(session, dataset, user),
                last,
            )
        )
    return found


def progress_rows(session: Session, dataset: Dataset) -> Rows:
    yield "user", "role", "labelled", "approved", "last_24_hours", "assigned", "seconds_a_frame"
    for each in progress_in(session, dataset):
        yield (
            each.name,
            each.role,
            each.labelled,
            each.approved,
            each.today,
            each.assigned,
            each.pace and each.pace.seconds,
        )
