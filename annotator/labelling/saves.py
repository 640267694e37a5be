"""The one way by which a person's work at the screen reaches the database. A save that arrives twice counts once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from pydantic import ValidationError
from sqlalchemy import bindparam, insert, select, update
from sqlalchemy.orm import Session

from annotator.accounts.users import IS_MEMBERSHIP, allows, role_held
from annotator.db.frame_summary import renew_summaries, summary_columns, update_frames
from annotator.db.labels import FRAME_IDS, StoredLabel, label_columns, revision_history, stored_proposals
from annotator.db.tables import Dataset, Errand, Flag, Frame, Member, Revision, Role, User, now
from annotator.errors import UserError, first_fault
from annotator.label import WITHDRAWN, Label, Source, check_pupil
from annotator.labelling.sampling import is_blind, other_opinion, wants_two
from annotator.labelling.schemas import Save, pupil_json
from annotator.workspace import Workspace
from ml.metrics.matching import are_right
from ml.pupil import EYES, Eye

History = dict[Eye, list[StoredLabel]]

_LOCK_FRAMES = (
    select(Frame.id, Frame.path, Frame.width, Frame.height, Frame.shuffle_key, Frame.errand, Dataset, Member.role)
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
_ADD_REVISIONS = insert(Revision)


@dataclass(frozen=True)
class SaveResult:
    status: Literal["saved", "conflict", "refused"]
    message: str = ""
    version: int = 0  # after a conflict: the base with which the save would prevail


def record_saves(workspace: Workspace, user: User, messages: Sequence[object]) -> list[SaveResult]:
    """A save that is refused, for its form or its content, does not hold up the others."""
    parsed, outcomes = list(map(_parse, messages)), []
    saves = [save for save in parsed if isinstance(save, Save)]
    with workspace.database.writing() as session:
        frames = {
            row.id: row
            for row in session.execute(_LOCK_FRAMES, {"frames": [save.frame for save in saves], "user": user.id})
        }
        errands = {id_: row.errand for id_, row in frames.items()}
        for save in parsed:
            try:
                if isinstance(save, UserError):
                    raise save
                role = save.frame in frames and role_held(user, frames[save.frame].role)
                if not role:
                    raise UserError(f"there is no frame {save.frame}")
                if (save.approve or save.send_back) and not allows(role, Role.REVIEWER):
                    raise UserError("only a reviewer can approve a label or send it back")
                saving = _Saving(session, user, frames[save.frame], save, errands[save.frame])
                outcomes.append(saving.record())
                errands[save.frame] = saving.columns.get("errand", saving.errand)
            except UserError as error:
                outcomes.append(SaveResult("refused", str(error)))
    return outcomes


def _parse(message: object) -> Save | UserError:
    try:
        return Save.model_validate(message)
    except ValidationError as error:
        return UserError(first_fault(error))


class _Saving:
    def __init__(self, session: Session, user: User, frame: Any, save: Save, errand: Errand | None) -> None:
        self.session, self.user, self.frame, self.save, self.errand = session, user, frame, save, errand
        self.dataset: Dataset = frame.Dataset
        self.history: History = revision_history(session, [frame.id])[frame.id]
        self.standing = {eye: each[-1].label for eye, each in self.history.items() if not each[-1].label.pupil.is_empty}
        self.columns: dict[str, Any] = {}  # of the frame, to be changed

    def record(self) -> SaveResult:
        labels = self._restored() if self.save.undoes else self._given()
        outcome = self._record_labels(labels) if labels else SaveResult("saved")
        if self.save.undoes and not labels:
            self._withdraw_second_opinion()
        self._record_remarks()
        if (
            outcome.status == "saved"
            and self.errand == Errand.AGAIN
            and (self.save.eyes or self.save.checked or self.save.approve)
        ):
            self.columns["errand"] = None
            self.session.execute(
                update(Flag).where(Flag.frame_id == self.frame.id, Flag.resolved_at.is_(None)).values(resolved_at=now())
            )
        update_frames(self.session, [{"frame": self.frame.id} | self.columns] if self.columns else [])
        if self.columns.get("source", True) is None:  # Its last label is withdrawn, so it shows its proposal again.
            renew_summaries(self.session, self.dataset.kind, [self.frame.id])
        return outcome

    def _record_labels(self, labels: dict[Eye, Label]) -> SaveResult:
        save, latest = self.save, [each[-1] for each in self.history.values()]
        # By save, not by user: the same person's other tab is as much a stranger to this one.
        known = {save.id, save.follows or save.undoes or save.id}
        seen = max([save.base, *(stored.revision_id for stored in latest if stored.save_id in known)])
        unseen = [stored for stored in latest if stored.revision_id > seen and not stored.label.pupil.is_empty]
        rivals = {stored.user or stored.label.labeller or "an import" for stored in unseen}
        rivals = {f"{name}, in another tab," if name == self.user.name else name for name in rivals}
        sent = self.session.connection().execute(_SENT_BEFORE, {"frame": self.frame.id, "save": save.id}).first()
        if sent and sent.user_id != self.user.id:
            raise UserError("somebody else's save has that id")
        is_aside = sent.in_conflict if sent else bool(rivals) or self._is_second_opinion()
        if not sent:
            self._add(labels, is_aside)
        if not is_aside or (save.second and not self._is_own()):
            return SaveResult("saved")
        message = f"{' and '.join(sorted(rivals)) or 'someone else'} has labelled {self.frame.path} meanwhile"
        return SaveResult("conflict", message, max(stored.revision_id for stored in latest))

    def _add(self, labels: dict[Eye, Label], is_aside: bool) -> None:
        save, shown = self.save, self._proposals()
        shared = {"dataset_id": self.dataset.id, "frame_id": self.frame.id, "user_id": self.user.id, "save_id": save.id}
        shared |= {"seconds": save.seconds, "in_conflict": is_aside}
        rows = [shared | {"eye": eye, "proposal": shown.get(eye)} | label_columns(labels[eye]) for eye in labels]
        # A third person's word is kept, but only a reviewer's ends a dispute.
        is_third = self.errand == Errand.DISPUTED and other_opinion(self.session, self.frame.id)[0] != self.user.name
        self.session.connection().execute(_ADD_REVISIONS, rows)
        if not is_aside:
            self.columns |= summary_columns(self.dataset.kind, self.standing | labels)
            is_first = self.columns["labelled"] and not self._is_labelled()
            if is_first and not self.errand and wants_two(self.dataset, self.frame.shuffle_key):
                self.columns["errand"] = Errand.SECOND
            elif (save.approve and self.errand == Errand.DISPUTED) or (
                self.errand in (Errand.SECOND, Errand.DISPUTED) and not self.columns["labelled"]
            ):
                self.columns["errand"] = None
            elif save.undoes and not self.errand and self._is_dispute_back(labels):
                self.columns["errand"] = Errand.DISPUTED
        elif self._is_second_opinion() and self.errand != Errand.AGAIN and not is_third:
            first, second = ({eye: label.pupil for eye, label in each.items()} for each in (self.standing, labels))
            self.columns["errand"] = None if all(are_right(first, second).values()) else Errand.DISPUTED

    def _is_own(self) -> bool:
        return any(label.labeller == self.user.name for label in self.standing.values())

    def _is_second_opinion(self) -> bool:
        return self.save.second and self._is_labelled() and not self._is_own()

    def _is_labelled(self) -> bool:
        return len(self.standing) == len(EYES[self.dataset.kind])

    def _is_dispute_back(self, labels: dict[Eye, Label]) -> bool:
        """Whether the approval that settled one is undone."""
        if self.columns["reviewed"] or not (
            self.columns["labelled"] and any(each.reviewed for each in self.standing.values())
        ):
            return False
        first = {eye: label.pupil for eye, label in (self.standing | labels).items()}
        second = other_opinion(self.session, self.frame.id)[1]
        return (
            bool(second)
            and wants_two(self.dataset, self.frame.shuffle_key)
            and not all(are_right(first, second).values())
        )

    def _withdraw_second_opinion(self) -> None:
        own = select(Revision.eye, Revision.save_id).where(
            Revision.frame_id == self.frame.id, Revision.user_id == self.user.id
        )
        rows = self.session.execute(own.where(Revision.in_conflict)).all()
        eyes = [eye for eye, save_id in rows if save_id == self.save.undoes]
        if (
            eyes
            and all(save_id != self.save.id for _, save_id in rows)
            and wants_two(self.dataset, self.frame.shuffle_key)
        ):
            self._add(dict.fromkeys(eyes, WITHDRAWN), is_aside=True)
            if self._is_labelled() and self.errand != Errand.AGAIN:
                self.columns["errand"] = Errand.SECOND

    def _proposals(self) -> dict[Eye, dict[str, Any]]:
        """What was on screen, or what was kept from it."""
        sent = self.save.proposal
        if sent.eyes or not is_blind(self.dataset, self.frame.shuffle_key) or (self.standing and not self.save.second):
            return {eye: {"model": sent.model, **each.model_dump(mode="json")} for eye, each in sent.eyes.items()}
        kept = stored_proposals(self.session, [self.frame.id])[self.frame.id]
        return {
            eye: {
                "model": kept.model_id,
                "pupil": pupil_json(each.pupil),
                "confidence": each.confidence,
                "hidden": True,
            }
            for eye, each in kept.eyes.items()
        }

    def _given(self) -> dict[Eye, Label]:
        save, eyes = self.save, EYES[self.dataset.kind]
        if not save.eyes.keys() <= set(eyes):
            raise UserError(f"the eyes of this frame are named {' and '.join(eyes)}")
        labels = {
            eye: replace(each, reviewed=save.approve)
            for eye, each in self.standing.items()
            if (save.approve and (not each.reviewed or self.errand)) or (save.send_back and each.reviewed)
        }
        for eye, pupil in save.eyes.items():
            proposed = save.proposal.eyes.get(eye)
            check_pupil(pupil, self.frame.width, self.frame.height)
            source = (
                (Source.BULK if save.bulk else Source.ACCEPTED)
                if proposed and proposed.pupil == pupil
                else Source.DRAWN
            )
            labels[eye] = Label(pupil, source, self.user.name, save.approve)
        return labels

    def _restored(self) -> dict[Eye, Label]:
        """The labels that stood before one of the user's saves, still under their makers' names."""
        return {
            eye: history[place - 1].label if place else WITHDRAWN
            for eye, history in self.history.items()
            for place, stored in enumerate(history)
            if stored.save_id == self.save.undoes and stored.user == self.user.name
        }

    def _record_remarks(self) -> None:
        save = self.save
        if save.doubted is not None:
            self.columns["doubted"] = save.doubted
        if save.flag is not None and not self.session.scalar(select(Flag.id).where(Flag.save_id == save.id)):
            self.session.add(Flag(frame_id=self.frame.id, user_id=self.user.id, save_id=save.id, comment=save.flag))
            if save.send_back:
                names = [label.labeller for label in self.standing.values()]
                members = select(Member.user_id).where(Member.dataset_id == self.dataset.id)
                maker = self.session.scalar(
                    select(User.id).where(User.name.in_(names), User.is_admin | User.id.in_(members))
                )
                self.columns |= {"errand": Errand.AGAIN, "assignee_id": maker}
