"""Turns one save into revisions, flags and events of review. A save that arrives twice counts once."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from sqlalchemy import select
from sqlalchemy.orm import Session

from annotator.db import flags, leases
from annotator.db.frames import update_frames
from annotator.db.labels import NewRevision, add_revisions, stored_proposals
from annotator.db.opinions import compare_opinions, differing_eyes, opinion_history, other_labels
from annotator.db.review import IS_DUE_FOR_OPINION, ReviewEvent, apply_event, recording_changes, review_state
from annotator.db.tables import Dataset, Flag, Frame, User
from annotator.db.undo import as_opinion_of, labels_before, restore_review
from annotator.errors import UserError
from annotator.label import Label, Source, check_pupil, frame_title
from annotator.labelling.conflicts import Conflict, SaveHistory
from annotator.labelling.opinions import is_blind, wants_second_opinion
from annotator.labelling.schemas import Save, pupil_json
from ml.pupil import EYES, Eye


@dataclass(frozen=True)
class Saved:
    title: str  # of its frame
    replaced: Literal["approved", "disputed"] | None = None  # what the label was that a labeller has changed


class SaveRecorder:
    """`frame`, `history` and `current` are as they were before the save."""

    def __init__(self, session: Session, user: User, frame: Any, save: Save) -> None:
        self.session, self.user, self.frame, self.save = session, user, frame, save
        self.dataset: Dataset = frame.Dataset
        self.title = frame_title(frame.path, frame.page, frame.time)
        self.history = SaveHistory(session, user, save)
        self.current = self.history.current
        self.is_own = any(label.labeller == user.name for label in self.current.values())
        self.is_opinion = save.second and not save.undoes and frame.labelled and not self.is_own
        self.is_sampled = wants_second_opinion(self.dataset, frame.shuffle_key)

    def record(self) -> Saved | Conflict:
        save, history = self.save, self.history
        if repeats := [row for row in history.saves if row.save_id == save.id]:
            if repeats[0].user_id != self.user.id:
                raise UserError("somebody else's save has that id")
            was_conflict = any(row.in_conflict and not row.is_opinion for row in repeats)
            return history.conflict(self.title) if was_conflict else Saved(self.title)
        given = {} if save.undoes else self._given_labels()
        if save.doubted is not None:
            update_frames(self.session, [{"frame": self.frame.id, "doubted": save.doubted}])
        if not self.is_opinion and history.is_in_conflict():
            self._add({eye: replace(label, reviewed=False) for eye, label in given.items()}, in_conflict=True)
            self._add_flag(sends_back=False)
            return history.conflict(self.title)
        if self._is_plain(given):
            self._add(given)
        else:
            with recording_changes(self.session, [self.frame.id], self.user.id, save.id, history.seen_revision_id):
                self._record_with_review(given)
        return Saved(self.title, self._replaced(given))

    def _is_plain(self, given: dict[Eye, Label]) -> bool:
        """Tell whether the save is a label and no more, as nearly all are."""
        save, frame = self.save, self.frame
        concerns_review = self.is_sampled or review_state(frame) or any(each.reviewed for each in self.current.values())
        has_more = save.approve or save.second or save.flag is not None or save.replaces is not None
        return bool(given) and not concerns_review and not has_more

    def _record_with_review(self, given: dict[Eye, Label]) -> None:
        save = self.save
        if save.undoes:
            self._undo(save.undoes)
        elif self.is_opinion:
            self._add(given, is_opinion=True)
            compare_opinions(self.session, [self.frame.id])
        else:
            labels = self._repeated_labels() | given
            self._add(labels)
            self._note_new_labels(self.current | labels)
            self._resolve_read_flags()
        self._add_flag(save.send_back)

    def _given_labels(self) -> dict[Eye, Label]:
        save, eyes = self.save, EYES[self.dataset.label_kind]
        if not save.eyes.keys() <= set(eyes):
            raise UserError(f"the eyes of this frame are named {' and '.join(eyes)}")
        # A colleague may have settled the dispute while this reviewer looked at it.
        has_other = self.frame.disputed or any(row.is_opinion for row in self.history.saves)
        others = other_labels(self.session, self.frame.id) if save.approve and has_other else {}
        accepted, labels = Source.BULK if save.bulk else Source.ACCEPTED, {}
        for eye, pupil in save.eyes.items():
            check_pupil(pupil, self.frame.width, self.frame.height)
            is_proposal = eye in save.proposal.eyes and save.proposal.eyes[eye].pupil == pupil
            label = Label(pupil, accepted if is_proposal else Source.DRAWN, self.user.name)
            is_others = eye in others and others[eye].pupil == pupil  # It stays its maker's.
            labels[eye] = replace(others[eye] if is_others else label, reviewed=save.approve)
        return labels

    def _repeated_labels(self) -> dict[Eye, Label]:
        """Return the revisions that the save adds for labels that it does not replace, under their makers' names."""
        save, frame = self.save, self.frame
        if save.send_back:
            return {eye: replace(label, reviewed=False) for eye, label in self.current.items() if label.reviewed}
        seen = self.current if save.replaces is None else self.history.seen_labels()
        labels = {eye: replace(label, reviewed=True) if save.approve else label for eye, label in seen.items()}
        settles = save.approve and frame.disputed  # An approval settles only the opinions that came before it.
        has_seen_first_opinion = save.checked and frame.awaits_opinion and not self.is_own  # The history must show it.
        return {
            eye: label
            for eye, label in labels.items()
            if label != self.current.get(eye) or settles or (has_seen_first_opinion and not label.reviewed)
        }

    def _note_new_labels(self, labels: dict[Eye, Label]) -> None:
        """Apply what it means for review that the frame now has these labels."""
        frame, session = self.frame, self.session
        if sum(not label.pupil.is_empty for label in labels.values()) < len(EYES[self.dataset.label_kind]):
            return
        approved = {eye for eye, label in self.current.items() if label.reviewed}
        if self.is_sampled and not frame.labelled:
            apply_event(session, ReviewEvent.SAMPLED, [frame.id])
            compare_opinions(session, [frame.id])  # One may have been given on a label that was withdrawn since.
        elif self.save.approve:
            apply_event(session, ReviewEvent.SETTLED, [frame.id])
        elif approved and approved & differing_eyes(self.current, labels, self.dataset.kind):
            apply_event(session, ReviewEvent.CONTESTED, [frame.id])

    def _resolve_read_flags(self) -> None:
        """A reviewer's decision resolves every comment that they have read; a labeller's only a send-back."""
        save, frame = self.save, self.frame
        is_answer = frame.requeued and bool(save.eyes or save.checked or save.approve)
        read = [Flag.frame_id == frame.id]
        if save.last_comment is not None:
            read.append((Flag.id <= save.last_comment) | (Flag.user_id == self.user.id))
        if save.approve or save.send_back:
            flags.resolve_flags(self.session, *read, save_id=save.id)
        elif is_answer:
            flags.resolve_flags(self.session, *read, Flag.sends_back.is_(True), save_id=save.id)
        if is_answer:
            flags.leave_queue(self.session, [frame.id])

    def _undo(self, save_id: str) -> None:
        frame_id = self.frame.id
        flags.withdraw_flag(self.session, frame_id, self.user, save_id)
        if not self.history.own_saves(save_id):
            return
        self._add(labels_before(self.history.revisions, save_id))
        if opinions := labels_before(opinion_history(self.session, [frame_id])[frame_id], save_id):
            labels = {eye: as_opinion_of(person, label) for (person, eye), label in opinions.items()}
            self._add(labels, is_opinion=True)
            compare_opinions(self.session, [frame_id])
        restore_review(self.session, [frame_id], save_id)
        is_due_for_opinion = select(IS_DUE_FOR_OPINION).where(Frame.id == frame_id)
        if self.frame.awaits_opinion and not self.session.scalar(is_due_for_opinion):
            leases.release(self.session, [frame_id])  # Whoever has fetched it for an opinion would keep it from them.

    def _replaced(self, given: dict[Eye, Label]) -> Literal["approved", "disputed"] | None:
        if not given or self.save.approve or self.is_opinion:
            return None
        if any(self.current[eye].reviewed for eye in given if eye in self.current):
            return "approved"
        return "disputed" if review_state(self.frame) == "disputed" else None

    def _add(self, labels: dict[Eye, Label], in_conflict: bool = False, is_opinion: bool = False) -> None:
        save, proposals = self.save, self._proposals() if labels else {}
        revisions = [
            NewRevision(
                *(save.frame, eye, label, self.user.id, save.id, save.seconds, proposals.get(eye)),
                in_conflict=in_conflict or is_opinion,
                is_opinion=is_opinion,
            )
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

    def _add_flag(self, sends_back: bool) -> None:
        save = self.save
        if save.flag is None or self.session.scalar(select(Flag.id).where(Flag.save_id == save.id)):
            return
        about = {"frame_id": self.frame.id, "user_id": self.user.id, "save_id": save.id}
        self.session.add(Flag(comment=save.flag, sends_back=sends_back, **about))
        self.session.flush()
        if sends_back:
            flags.send_back(self.session, [self.frame.id])
