"""Turns one save into revisions, flags and events of review. A save that arrives twice counts once."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from sqlalchemy import bindparam, false, select, union_all
from sqlalchemy.orm import Session

from annotator.db import flags
from annotator.db.frames import update_frames
from annotator.db.labels import (
    NewRevision,
    StoredLabel,
    add_revisions,
    current_labels,
    revision_history,
    stored_proposals,
)
from annotator.db.opinions import compare_opinions, differing_eyes, opinion_history, other_labels
from annotator.db.review import ReviewEvent, apply_event, recording_changes, review_state
from annotator.db.tables import Dataset, Flag, ReviewChange, Revision, User
from annotator.db.undo import as_opinion_of, labels_before, restore_review
from annotator.errors import UserError
from annotator.label import WITHDRAWN, Label, Source, check_pupil
from annotator.labelling.opinions import is_blind, wants_second_opinion
from annotator.labelling.schemas import Save, pupil_json
from ml.pupil import EYES, Eye

# Each save that the frame has had, and the newest revision that its sender then knew of.
_SAVES: Any = union_all(
    select(
        Revision.save_id,
        Revision.user_id,
        Revision.id.label("seen"),
        Revision.in_conflict,
        Revision.is_opinion,
    ).where(Revision.frame_id == bindparam("frame")),
    select(ReviewChange.save_id, ReviewChange.user_id, ReviewChange.seen_revision_id, false(), false()).where(
        ReviewChange.frame_id == bindparam("frame")
    ),
)


@dataclass(frozen=True)
class Saved:
    path: str
    replaced: Literal["approved", "disputed"] | None = None  # what the label was that a labeller has changed


@dataclass(frozen=True)
class Conflict:
    path: str
    labellers: frozenset[str | None]  # who has labelled the frame meanwhile; None for an import that names nobody
    version: int  # of the label that stands


class SaveRecorder:
    """`frame`, `history`, `latest` and `current` are as they were before the save."""

    def __init__(self, session: Session, user: User, frame: Any, save: Save) -> None:
        self.session, self.user, self.frame, self.save = session, user, frame, save
        self.dataset: Dataset = frame.Dataset
        self.earlier_saves = session.connection().execute(_SAVES, {"frame": frame.id}).all()
        self.history = revision_history(session, [frame.id])[frame.id] if self.earlier_saves else {}
        self.latest = {eye: revisions[-1] for eye, revisions in self.history.items()}
        self.current = current_labels(self.latest)
        # By save, not by user: the same person's other tab is as much a stranger to this one.
        followed = (row for row in self._own_saves(save.follows or save.undoes) if not row.in_conflict)
        self.seen_revision_id = max([save.base, *(row.seen for row in followed)])
        self.is_own = any(label.labeller == user.name for label in self.current.values())
        self.is_opinion = save.second and frame.labelled and not self.is_own
        self.is_sampled = wants_second_opinion(self.dataset, frame.shuffle_key)

    def record(self) -> Saved | Conflict:
        save = self.save
        if repeats := [row for row in self.earlier_saves if row.save_id == save.id]:
            if repeats[0].user_id != self.user.id:
                raise UserError("somebody else's save has that id")
            was_conflict = any(row.in_conflict and not row.is_opinion for row in repeats)
            return self._conflict() if was_conflict else Saved(self.frame.path)
        given = {} if save.undoes else self._given_labels()
        if save.doubted is not None:
            update_frames(self.session, [{"frame": self.frame.id, "doubted": save.doubted}])
        if self._needs_the_seen_label() and self._unseen():
            self._add({eye: replace(label, reviewed=False) for eye, label in given.items()}, in_conflict=True)
            self._add_flag(sends_back=False)
            return self._conflict()
        if self._is_plain(given):
            self._add(given)
        else:
            with recording_changes(self.session, [self.frame.id], self.user.id, save.id, self.seen_revision_id):
                self._record_with_review(given)
        return Saved(self.frame.path, self._replaced(given))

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

    def _own_saves(self, save_id: str | None) -> list[Any]:
        return [row for row in self.earlier_saves if save_id and (row.save_id, row.user_id) == (save_id, self.user.id)]

    def _labels_at(self, revision_id: int) -> dict[Eye, Label]:
        known = ((eye, stored) for eye, revisions in self.history.items() for stored in revisions)
        return current_labels({eye: stored for eye, stored in known if stored.revision_id <= revision_id})

    def _needs_the_seen_label(self) -> bool:
        """Tell whether the save is void if the label has changed meanwhile. An opinion or a mere comment is not."""
        save = self.save
        if not save.undoes:
            return not self.is_opinion and bool(save.eyes or save.approve or save.checked)
        undone = self._own_saves(save.undoes)
        is_comment = self.session.scalar(select(Flag.id).where(Flag.save_id == save.undoes, ~Flag.sends_back))
        has_label = any(stored.save_id == save.undoes for each in self.history.values() for stored in each)
        return has_label or (bool(undone) and not is_comment and not any(row.in_conflict for row in undone))

    def _unseen(self) -> list[StoredLabel]:
        """Return the revisions that have changed the label since the sender saw it."""
        save, unseen = self.save, []
        seen = self._labels_at(max(self.seen_revision_id, save.replaces or 0))
        for eye, stored in self.latest.items():
            label, known = self.current.get(eye, WITHDRAWN), seen.get(eye, WITHDRAWN)
            is_same = label.pupil == known.pupil if save.approve else label == known
            is_free_to_label = eye not in self.current and save.eyes and not save.approve
            if not is_same and not is_free_to_label:
                unseen.append(stored)
        return unseen

    def _conflict(self) -> Conflict:
        labellers = frozenset(stored.user or stored.label.labeller for stored in self._unseen())
        return Conflict(self.frame.path, labellers, max(stored.revision_id for stored in self.latest.values()))

    def _given_labels(self) -> dict[Eye, Label]:
        save, eyes = self.save, EYES[self.dataset.kind]
        if not save.eyes.keys() <= set(eyes):
            raise UserError(f"the eyes of this frame are named {' and '.join(eyes)}")
        others = other_labels(self.session, self.frame.id) if save.approve and self.frame.disputed else {}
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
        seen = self.current if save.replaces is None else self._labels_at(self.seen_revision_id)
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
        if sum(not label.pupil.is_empty for label in labels.values()) < len(EYES[self.dataset.kind]):
            return
        approved = {eye for eye, label in self.current.items() if label.reviewed}
        if self.is_sampled and not frame.labelled:
            apply_event(session, ReviewEvent.SAMPLED, [frame.id])
            compare_opinions(session, [frame.id])  # One may have been given on a label that was withdrawn since.
        elif self.save.approve:
            apply_event(session, ReviewEvent.SETTLED, [frame.id])
        elif approved and approved & differing_eyes(self.current, labels):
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
        if not self._own_saves(save_id):
            return
        self._add(labels_before(self.history, save_id))
        if opinions := labels_before(opinion_history(self.session, [frame_id])[frame_id], save_id):
            labels = {eye: as_opinion_of(person, label) for (person, eye), label in opinions.items()}
            self._add(labels, is_opinion=True)
            compare_opinions(self.session, [frame_id])
        restore_review(self.session, [frame_id], save_id)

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
