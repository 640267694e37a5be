"""Changes labels by their history: approving, going back, and taking work back. Each adds revisions, and loses none."""

import secrets
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from annotator.db import flags
from annotator.db.frames import lock_frames
from annotator.db.labels import NewRevision, StoredLabel, add_revisions, label_in, latest_revisions, revision_history
from annotator.db.opinions import compare_opinions, opinion_history
from annotator.db.review import ReviewEvent, apply_event, recording_changes
from annotator.db.tables import Dataset, Flag, Frame, Revision, User
from annotator.db.undo import as_opinion_of, labels_before, restore_review, stands
from annotator.errors import NotFoundError
from annotator.label import WITHDRAWN, Label
from ml.pupil import Eye, Pupil

_GOING_BACK = "back-"  # begins the `save_id` of such a revision


def all_revisions(session: Session, frame: Frame) -> list[tuple[Revision, Label, str | None]]:
    """Return all revisions, the newest first and conflicts included, each with who caused it."""
    query = select(Revision, User.name).outerjoin(User).where(Revision.frame_id == frame.id)
    return [
        (revision, label_in(revision), name) for revision, name in session.execute(query.order_by(Revision.id.desc()))
    ]


def all_comments(session: Session, frame: Frame) -> list[Flag]:
    return list(session.scalars(select(Flag).where(Flag.frame_id == frame.id).order_by(Flag.id)))


def go_back(session: Session, dataset: Dataset, user: User, frame: Frame, revision_id: int, seen: int | None) -> bool:
    """Repeat an earlier revision, unless another has come since the one `seen`. Return whether it was repeated."""
    lock_frames(session, [frame.id])
    old = _get_revision(session, frame, revision_id)
    newest = session.scalars(select(func.max(Revision.id)).where(Revision.frame_id == frame.id)).one()
    if seen not in (None, newest):
        return False
    Rewriter(session, dataset, user, _GOING_BACK + secrets.token_hex(8)).repeat(old)
    return True


def is_going_back(revision: Revision) -> bool:
    return (revision.save_id or "").startswith(_GOING_BACK)


def undo_going_back(session: Session, dataset: Dataset, user: User, frame: Frame, revision_id: int) -> bool:
    """Undo the going back that made this revision, unless the label has changed since. Return whether it was undone."""
    revision = _get_revision(session, frame, revision_id)
    if not revision.save_id or not is_going_back(revision):
        raise NotFoundError(f"Revision {revision_id} was not made by going back.")
    return not Rewriter(session, dataset, user, revision.save_id).undo([frame.id])


def _get_revision(session: Session, frame: Frame, revision_id: int) -> Revision:
    if not (revision := session.get(Revision, revision_id)) or revision.frame_id != frame.id:
        raise NotFoundError(f"This frame has no revision {revision_id}.")
    return revision


@dataclass(frozen=True)
class Work:
    """What one person did between two times."""

    name: str
    start: datetime
    end: datetime

    def among(self, history: Sequence[StoredLabel]) -> list[StoredLabel]:
        in_span = (stored for stored in history if self.start <= stored.created_at <= self.end)
        return [stored for stored in in_span if (stored.user or stored.label.labeller) == self.name]


@dataclass(frozen=True)
class Rewriter:
    """Changes the labels of many frames under one `save_id`, by which that can be undone."""

    session: Session
    dataset: Dataset
    user: User
    save_id: str

    def approve(self, frame_ids: Collection[int]) -> set[int]:
        """Approve the frames' labels, which ends their disputes and send-backs. Return the frames that changed."""
        session = self.session
        frame_ids = lock_frames(session, frame_ids)
        labelled = session.scalars(select(Frame.id).where(Frame.id.in_(frame_ids), Frame.labelled)).all()
        revisions = [
            self._label(frame_id, eye, replace(stored.label, reviewed=True))
            for frame_id, eyes in latest_revisions(session, frame_ids).items()
            for eye, stored in eyes.items()
            if not stored.label.reviewed and not stored.label.pupil.is_empty
        ]
        with recording_changes(session, labelled, self.user.id, self.save_id) as changed:
            add_revisions(session, self.dataset, revisions)
            apply_event(session, ReviewEvent.SETTLED, labelled)
            self._end_send_backs(labelled)
            flags.leave_queue(session, labelled)
        return changed | _frames_of(revisions)

    def repeat(self, old: Revision) -> None:
        """Make an earlier revision the label. In a dispute that is the reviewer's decision, so it is also approved."""
        session, frame_ids, label = self.session, [old.frame_id], label_in(old)
        if session.scalar(select(Frame.disputed).where(Frame.id == old.frame_id)) and not label.pupil.is_empty:
            label = replace(label, reviewed=True)
        with recording_changes(session, frame_ids, self.user.id, self.save_id):
            add_revisions(session, self.dataset, [self._label(old.frame_id, old.eye, label)])
            compare_opinions(session, frame_ids)
            if session.scalar(select(Frame.reviewed).where(Frame.id == old.frame_id)):
                self._end_send_backs(frame_ids)

    def take_back(self, frame_ids: Collection[int], work: Work) -> set[int]:
        """Take back a person's labels, approvals and second opinions. Return the frames that changed."""
        session = self.session
        frame_ids = lock_frames(session, frame_ids)
        opinions, labels, withdrawals = opinion_history(session, frame_ids), [], []
        for frame_id, eyes in revision_history(session, frame_ids).items():
            for eye, history in eyes.items():
                theirs = opinions[frame_id].get((work.name, eye), [])
                said = {stored.label.pupil for stored in work.among(theirs)}
                if (label := _label_without(work, history, said)) != history[-1].label:
                    labels.append(self._label(frame_id, eye, label))
                if theirs and (label := _label_without(work, theirs, set())).pupil != theirs[-1].label.pupil:
                    withdrawals.append(self._opinion(frame_id, eye, as_opinion_of(work.name, label)))
        changed = _frames_of(labels + withdrawals)
        with recording_changes(session, changed, self.user.id, self.save_id):
            add_revisions(session, self.dataset, labels + withdrawals)
            compare_opinions(session, changed)
            self._end_send_backs(_frames_of(labels))
        return changed

    def undo(self, frame_ids: Collection[int]) -> set[int]:
        """Undo what was done under `save_id`. Return the frames that are left alone, having another label by now."""
        session, undoing = self.session, replace(self, save_id=f"un{self.save_id}")
        frame_ids = lock_frames(session, frame_ids)
        labels, opinions = revision_history(session, frame_ids), opinion_history(session, frame_ids)
        revisions, changed_since, undone_already = [], set(), set()
        for frame_id in frame_ids:
            if labels_before(labels[frame_id], undoing.save_id):
                undone_already.add(frame_id)  # by a job that was cut short
                continue
            for eye, label in labels_before(labels[frame_id], self.save_id).items():
                if stands(labels[frame_id][eye], self.save_id):
                    revisions.append(undoing._label(frame_id, eye, label))
                else:
                    changed_since.add(frame_id)
            for (person, eye), label in labels_before(opinions[frame_id], _opinion_save(self.save_id)).items():
                if stands(opinions[frame_id][person, eye], _opinion_save(self.save_id)):
                    revisions.append(undoing._opinion(frame_id, eye, label))
        add_revisions(session, self.dataset, revisions)
        restore_review(session, set(frame_ids) - changed_since - undone_already, self.save_id)
        compare_opinions(session, changed_since & _frames_of(revisions))
        return changed_since

    def _end_send_backs(self, frame_ids: Collection[int]) -> None:
        flags.resolve_flags(self.session, Flag.frame_id.in_(frame_ids), Flag.sends_back.is_(True), save_id=self.save_id)

    def _label(self, frame_id: int, eye: Eye, label: Label) -> NewRevision:
        return NewRevision(frame_id, eye, label, self.user.id, self.save_id)

    def _opinion(self, frame_id: int, eye: Eye, label: Label) -> NewRevision:
        save_id = _opinion_save(self.save_id)
        return NewRevision(frame_id, eye, label, self.user.id, save_id, in_conflict=True, is_opinion=True)


def _opinion_save(save_id: str) -> str:
    """Return the id under which an edit changes opinions, since an eye has one revision at most under each."""
    return f"{save_id}-opinion"


def _frames_of(revisions: Sequence[NewRevision]) -> set[int]:
    return {revision.frame_id for revision in revisions}


def _label_without(work: Work, history: Sequence[StoredLabel], opinions: set[Pupil]) -> Label:
    """Return the label that an eye has without that work. A later approval of it, or a return to it, goes too."""
    made = work.among(history)
    earlier = {stored.label.pupil for stored in history[: history.index(made[0])]} if made else set()
    own = opinions | {stored.label.pupil for stored in made if stored.label.labeller == work.name} - earlier
    kept = [
        stored
        for stored in _without_reverted(history, made)
        if stored not in made and not (stored.label.labeller == work.name and stored.label.pupil in own)
    ]
    return kept[-1].label if kept else WITHDRAWN


def _without_reverted(history: Sequence[StoredLabel], ignored: Sequence[StoredLabel]) -> list[StoredLabel]:
    """Drop what a return to an earlier label, or to none, has ended, unless that return is `ignored`."""
    remaining: list[StoredLabel] = []
    for stored in history:
        positions = [position for position, earlier in enumerate(remaining) if earlier.label == stored.label]
        if stored not in ignored and (positions or stored.label.pupil.is_empty):
            del remaining[positions[-1] if positions else 0 :]
        remaining.append(stored)
    return remaining
