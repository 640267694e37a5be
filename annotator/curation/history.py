"""Going back: to any revision of a frame, or to before one person's work. Each adds a revision, and loses none."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from annotator.db.frames import lock_frames
from annotator.db.labels import NewRevision, StoredLabel, add_revisions, label_in, revision_history
from annotator.db.review import ReviewEvent, apply_event
from annotator.db.tables import Dataset, Frame, Revision, User
from annotator.errors import NotFoundError
from annotator.label import WITHDRAWN, Label

# From an eye's history to its next label, if it is to have one.
Rewrite = Callable[[Sequence[StoredLabel]], Label | None]


def all_revisions(session: Session, frame: Frame) -> list[tuple[Revision, Label, str | None]]:
    """Return all revisions, the newest first and conflicts included, each with who caused it."""
    query = select(Revision, User.name).outerjoin(User).where(Revision.frame_id == frame.id)
    return [
        (revision, label_in(revision), name) for revision, name in session.execute(query.order_by(Revision.id.desc()))
    ]


def rewrite(
    session: Session, dataset: Dataset, user: User, frame_ids: Collection[int], save_id: str, next_label: Rewrite
) -> int:
    """Give eyes their next labels, and count the frames. Doing it again under the same `save_id` changes none."""
    revisions = [
        NewRevision(frame_id, eye, label, user.id, save_id)
        for frame_id, eyes in revision_history(session, lock_frames(session, frame_ids)).items()
        for eye, history in eyes.items()
        if all(stored.save_id != save_id for stored in history) and (label := next_label(history))
    ]
    add_revisions(session, dataset, revisions)
    return len({revision.frame_id for revision in revisions})


def go_back(session: Session, dataset: Dataset, user: User, frame: Frame, revision_id: int) -> None:
    lock_frames(session, [frame.id])
    if not (old := session.get(Revision, revision_id)) or old.frame_id != frame.id:
        raise NotFoundError(f"This frame has no revision {revision_id}.")
    add_revisions(session, dataset, [NewRevision(frame.id, old.eye, label_in(old), user.id)])
    apply_event(session, ReviewEvent.REVERTED, [frame.id])


def approved(history: Sequence[StoredLabel]) -> Label | None:
    label = history[-1].label
    return None if label.reviewed or label.pupil.is_empty else replace(label, reviewed=True)


def before(save_id: str) -> Rewrite:
    """Undo that save, unless the eye has another label by now."""

    def next_label(history: Sequence[StoredLabel]) -> Label | None:
        for position, stored in enumerate(history):
            if stored.save_id == save_id and stored.label == history[-1].label:
                return history[position - 1].label if position else WITHDRAWN
        return None

    return next_label


def without_work_of(name: str, start: datetime, end: datetime) -> Rewrite:
    """Take back a person's labels. A later approval of such a label, or a return to it, goes with it."""

    def next_label(history: Sequence[StoredLabel]) -> Label | None:
        in_span = (stored for stored in history if start <= stored.created_at <= end)
        made = [stored for stored in in_span if (stored.user or stored.label.labeller) == name]
        earlier = {stored.label.pupil for stored in history[: history.index(made[0])]} if made else set()
        own = {stored.label.pupil for stored in made if stored.label.labeller == name} - earlier
        kept = [
            stored
            for stored in _without_reverted(history, made)
            if stored not in made and not (stored.label.labeller == name and stored.label.pupil in own)
        ]
        label = kept[-1].label if kept else WITHDRAWN
        return None if label == history[-1].label else label

    return next_label


def _without_reverted(history: Sequence[StoredLabel], ignored: Sequence[StoredLabel]) -> list[StoredLabel]:
    """Drop what a return to an earlier label, or to none, has ended, unless that return is `ignored`."""
    remaining: list[StoredLabel] = []
    for stored in history:
        positions = [position for position, earlier in enumerate(remaining) if earlier.label == stored.label]
        if stored not in ignored and (positions or stored.label.pupil.is_empty):
            del remaining[positions[-1] if positions else 0 :]
        remaining.append(stored)
    return remaining
