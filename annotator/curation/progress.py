"""How far each member of a dataset has got."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from annotator.accounts.users import members_of
from annotator.curation.tables import Rows
from annotator.db.tables import Dataset, Frame, Revision, Role, User, now
from annotator.labelling.pace import Pace, recent_pace

_MOST_A_DAY = 50_000  # revisions that are counted


@dataclass(frozen=True)
class MemberProgress:
    name: str
    role: Role
    labelled: int  # frames whose label is theirs
    approved: int
    today: int  # frames saved in the last 24 hours
    assigned: int  # and still to do
    pace: Pace | None
    last_at: datetime | None


def progress_in(session: Session, dataset: Dataset) -> list[MemberProgress]:
    included = Frame.dataset_id == dataset.id, ~Frame.left_out
    found = []
    for user, role in members_of(session, dataset).items():
        theirs = select(func.count(), func.count().filter(Frame.reviewed)).where(*included, Frame.labeller == user.name)
        labelled, approved = session.execute(theirs.where(Frame.labelled.in_((False, True)))).one()  # for the index
        waiting = select(func.count()).where(*included, Frame.assignee_id == user.id)
        assigned = session.scalar(waiting.where(~Frame.labelled | Frame.requeued)) or 0
        today, last = _latest_work(session, dataset, user)
        pace = recent_pace(session, dataset, user)
        found.append(MemberProgress(user.name, role, labelled, approved, today, assigned, pace, last))
    return found


def progress_rows(session: Session, dataset: Dataset) -> Rows:
    yield "user", "role", "labelled", "approved", "last_24_hours", "assigned", "seconds_a_frame"
    for member in progress_in(session, dataset):
        seconds = member.pace.seconds if member.pace else None
        yield member.name, member.role, member.labelled, member.approved, member.today, member.assigned, seconds


def _latest_work(session: Session, dataset: Dataset, user: User) -> tuple[int, datetime | None]:
    """Count the frames of the last 24 hours, and say when the last was saved."""
    revisions = select(Revision.frame_id, Revision.created_at).filter_by(dataset_id=dataset.id, user_id=user.id)
    revisions = revisions.order_by(Revision.id.desc()).limit(_MOST_A_DAY)
    start, frames, last = now() - timedelta(days=1), set(), None
    with session.connection().execute(revisions.execution_options(yield_per=1000)) as rows:
        for frame_id, made in rows:
            last = last or made
            if made <= start:
                break
            frames.add(frame_id)
    return len(frames), last
