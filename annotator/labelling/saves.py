"""Turns a person's saves into revisions, flags and events of review. A save that arrives twice counts once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic import ValidationError
from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from annotator.accounts.users import IS_MEMBERSHIP, allows, role_held
from annotator.db.frames import update_frames
from annotator.db.labels import (
    FRAME_IDS,
    NewRevision,
    add_revisions,
    current_labels,
    revision_history,
    stored_proposals,
)
from annotator.db.review import ReviewEvent, apply_event, review_state
from annotator.db.tables import Dataset, Flag, Frame, Member, Revision, Role, User
from annotator.errors import UserError, first_fault
from annotator.label import WITHDRAWN, Label, Source, check_pupil
from annotator.labelling.flags import resolve_flags_on
from annotator.labelling.opinions import is_blind, second_opinion, wants_second_opinion
from annotator.labelling.schemas import Save, pupil_json
from annotator.workspace import Workspace
from ml.metrics.matching import are_right
from ml.pupil import EYES, Eye, Pupil

_LOCK_FRAMES = (
    select(Frame.id, Frame.path, Frame.width, Frame.height, Frame.shuffle_key, Dataset, Member.role)
    .add_columns(Frame.labelled, Frame.requeued, Frame.disputed, Frame.awaits_opinion)
    .join_from(Frame, Dataset)
    .outerjoin(Member, IS_MEMBERSHIP)
    .where(Frame.id.in_(FRAME_IDS))
    .order_by(Frame.id)
    .with_for_update(of=Frame)
)
_SENT_BEFORE = (
    select(Revision.in_conflict, Revision.user_id)
    .where(Revision.frame_id == bindparam("frame"), Revision.save_id == bindparam("save"))
    .limit(1)
)


@dataclass(frozen=True)
class Saved:
    pass


@dataclass(frozen=True)
class Conflict:
    path: str
    labellers: frozenset[str | None]  # who has labelled the frame meanwhile; None for an import that names nobody
    version: int  # the base with which the save would prevail


def record_saves(workspace: Workspace, user: User, messages: Sequence[object]) -> list[Saved | Conflict | UserError]:
    """Record saves in one transaction. One that is refused, for its form or its content, holds up no other."""
    parsed, results = list(map(_parse, messages)), list[Saved | Conflict | UserError]()
    with workspace.database.writing() as session:
        frames = _lock(session, user, [save.frame for save in parsed if isinstance(save, Save)])
        for save in parsed:
            try:
                if isinstance(save, UserError):
                    raise save
                # A frame's second save in one request must see what the first has changed.
                frame = frames.pop(save.frame, None) or _lock(session, user, [save.frame]).get(save.frame)
                if not frame or not (role := role_held(user, frame.role)):
                    raise UserError(f"there is no frame {save.frame}")
                if (save.approve or save.send_back) and not allows(role, Role.REVIEWER):
                    raise UserError("only a reviewer can approve a label or send it back")
                results.append(_SaveRecorder(session, user, frame, save).record())
            except UserError as error:
                results.append(error)
    return results


def _parse(message: object) -> Save | UserError:
    try:
        return Save.model_validate(message)
    except ValidationError as error:
        return UserError(first_fault(error))


def _lock(session: Session, user: User, frame_ids: list[int]) -> dict[int, Any]:
    return {row.id: row for row in session.execute(_LOCK_FRAMES, {"frames": frame_ids, "user": user.id})}


def _agree(labels: Mapping[Eye, Label], opinion: Mapping[Eye, Pupil]) -> bool:
    return all(are_right({eye: label.pupil for eye, label in labels.items()}, opinion).values())


class _SaveRecorder:
    """`frame`, `history` and `current` are as they were before the save."""

    def __init__(self, session: Session, user: User, frame: Any, save: Save) -> None:
        self.session, self.user, self.frame, self.save = session, user, frame, save
        self.dataset: Dataset = frame.Dataset
        self.history = revision_history(session, [frame.id])[frame.id]
        self.latest = {eye: revisions[-1] for eye, revisions in self.history.items()}
        self.current = current_labels(self.latest)
        self.is_sampled = wants_second_opinion(self.dataset, frame.shuffle_key)
        self.is_own = any(label.labeller == user.name for label in self.current.values())
        self.is_opinion = save.second and frame.labelled and not self.is_own

    def record(self) -> Saved | Conflict:
        save = self.save
        labels = self._restored_labels() if save.undoes else self._given_labels()
        conflict = self._record_labels(labels) if labels else None
        if save.undoes and not labels:
            self._withdraw_opinion()
        if not conflict and self.frame.requeued and (save.eyes or save.checked or save.approve):
            self._apply(ReviewEvent.ANSWERED)
            resolve_flags_on(self.session, self.frame.id)
        if save.doubted is not None:
            update_frames(self.session, [{"frame": self.frame.id, "doubted": save.doubted}])
        if save.flag is not None:
            self._add_flag(save.flag)
        return conflict or Saved()

    def _given_labels(self) -> dict[Eye, Label]:
        save, eyes = self.save, EYES[self.dataset.kind]
        if not save.eyes.keys() <= set(eyes):
            raise UserError(f"the eyes of this frame are named {' and '.join(eyes)}")
        labels = {
            eye: replace(label, reviewed=save.approve) for eye, label in self.current.items() if self._repeats(label)
        }
        accepted = Source.BULK if save.bulk else Source.ACCEPTED
        for eye, pupil in save.eyes.items():
            check_pupil(pupil, self.frame.width, self.frame.height)
            is_proposal = eye in save.proposal.eyes and save.proposal.eyes[eye].pupil == pupil
            labels[eye] = Label(pupil, accepted if is_proposal else Source.DRAWN, self.user.name, save.approve)
        return labels

    def _repeats(self, label: Label) -> bool:
        """Tell whether the save adds a revision for a label that it does not replace."""
        if self.save.approve:  # If it settles something, even for an approved label, so that it can be undone.
            return not label.reviewed or review_state(self.frame) is not None
        if self.save.checked and self.frame.awaits_opinion:  # The history then shows who has seen it.
            return not (self.is_own or label.reviewed)
        return self.save.send_back and label.reviewed

    def _restored_labels(self) -> dict[Eye, Label]:
        """Return the labels from before one of the user's saves, still under their makers' names."""
        return {
            eye: revisions[index - 1].label if index else WITHDRAWN
            for eye, revisions in self.history.items()
            for index, stored in enumerate(revisions)
            if stored.save_id == self.save.undoes and stored.user == self.user.name
        }

    def _record_labels(self, labels: dict[Eye, Label]) -> Conflict | None:
        save, latest = self.save, self.latest.values()
        # By save, not by user: the same person's other tab is as much a stranger to this one.
        known = {save.id, save.follows or save.undoes or save.id}
        seen = max([save.base, *(stored.revision_id for stored in latest if stored.save_id in known)])
        unseen = [stored for stored in latest if stored.revision_id > seen and not stored.label.pupil.is_empty]
        in_conflict = bool(unseen) or self.is_opinion
        if earlier := self.session.connection().execute(_SENT_BEFORE, {"frame": save.frame, "save": save.id}).first():
            if earlier.user_id != self.user.id:
                raise UserError("somebody else's save has that id")
            in_conflict = earlier.in_conflict
        else:
            event = self._opinion_event(labels) if in_conflict else self._label_event(self.current | labels)
            self._add(labels, in_conflict)
            self._apply(event)
        if not in_conflict or (save.second and not self.is_own):
            return None
        labellers = frozenset(stored.user or stored.label.labeller for stored in unseen)
        return Conflict(self.frame.path, labellers, max(stored.revision_id for stored in latest))

    def _label_event(self, labels: dict[Eye, Label]) -> ReviewEvent | None:
        """Return what it means for review that the frame now has these labels."""
        if sum(not label.pupil.is_empty for label in labels.values()) < len(EYES[self.dataset.kind]):
            return None
        if self.is_sampled and not self.frame.labelled:
            return ReviewEvent.SAMPLED
        if self.save.approve and self.frame.disputed:
            return ReviewEvent.APPROVED
        was_approved = any(label.reviewed for label in self.current.values())
        if self.save.undoes and self.is_sampled and was_approved and not all(each.reviewed for each in labels.values()):
            opinion = second_opinion(self.session, self.frame.id).eyes
            if opinion and not self.frame.awaits_opinion and not _agree(labels, opinion):
                return ReviewEvent.SETTLEMENT_UNDONE
        return None

    def _opinion_event(self, opinion: dict[Eye, Label]) -> ReviewEvent | None:
        # A third person's word is kept, but only a reviewer's ends a dispute.
        is_third = self.frame.disputed and second_opinion(self.session, self.frame.id).by != self.user.name
        if not self.is_opinion or is_third:
            return None
        agrees = _agree(self.current, {eye: label.pupil for eye, label in opinion.items()})
        return ReviewEvent.OPINION_AGREED if agrees else ReviewEvent.OPINION_DIFFERED

    def _withdraw_opinion(self) -> None:
        own = select(Revision.eye, Revision.save_id).filter_by(frame_id=self.frame.id, user_id=self.user.id)
        rows = self.session.execute(own.where(Revision.in_conflict)).all()
        eyes = [eye for eye, save_id in rows if save_id == self.save.undoes]
        if eyes and self.is_sampled and all(save_id != self.save.id for _, save_id in rows):
            self._add(dict.fromkeys(eyes, WITHDRAWN), in_conflict=True)
            self._apply(ReviewEvent.OPINION_WITHDRAWN if self.frame.labelled else None)

    def _add(self, labels: dict[Eye, Label], in_conflict: bool) -> None:
        save, proposals = self.save, self._proposals()
        revisions = [
            NewRevision(save.frame, eye, label, self.user.id, save.id, save.seconds, proposals.get(eye), in_conflict)
            for eye, label in labels.items()
        ]
        add_revisions(self.session, self.dataset, revisions)

    def _proposals(self) -> dict[Eye, dict[str, Any]]:
        """Return copies of the proposals that were on screen, or that were hidden from it."""
        proposal: Any = self.save.proposal
        about = {"model": proposal.model}
        is_from_nothing = not proposal.eyes and (self.save.second or not self.current)
        if is_from_nothing and is_blind(self.dataset, self.frame.shuffle_key):
            proposal = stored_proposals(self.session, [self.frame.id])[self.frame.id]
            about = {"model": proposal.model_id, "hidden": True}
        return {
            eye: about | {"pupil": pupil_json(proposed.pupil), "confidence": proposed.confidence}
            for eye, proposed in proposal.eyes.items()
        }

    def _add_flag(self, comment: str) -> None:
        if self.session.scalar(select(Flag.id).where(Flag.save_id == self.save.id)):
            return
        self.session.add(Flag(frame_id=self.frame.id, user_id=self.user.id, save_id=self.save.id, comment=comment))
        if self.save.send_back:
            members = select(Member.user_id).where(Member.dataset_id == self.dataset.id)
            made_it = User.name.in_([label.labeller for label in self.current.values()])
            labeller = self.session.scalar(select(User.id).where(made_it, User.is_admin | User.id.in_(members)))
            update_frames(self.session, [{"frame": self.frame.id, "assignee_id": labeller}])
            self._apply(ReviewEvent.REQUEUED)

    def _apply(self, event: ReviewEvent | None) -> None:
        if event:
            apply_event(self.session, event, [self.frame.id])
