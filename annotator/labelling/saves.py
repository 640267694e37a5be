"""The one way by which a person's work reaches the database. A save that arrives twice counts once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import ValidationError
from sqlalchemy import bindparam, insert, select
from sqlalchemy.orm import Session

from annotator.errors import UserError, first_fault
from annotator.label import Label, Source
from annotator.labelling.limits import check_pupil
from annotator.labelling.messages import Save
from annotator.records.pupils import (
    FRAME_IDS,
    label_columns,
    latest_revisions,
    revision_history,
    standing_labels,
)
from annotator.records.standing import renew_standing, standing_columns, update_frames
from annotator.records.tables import Dataset, Flag, Frame, Revision, User
from annotator.workspace import Workspace
from ml.pupil import EYES, Eye, Kind, Pupil

_WITHDRAWN = Label(Pupil(), Source.DRAWN)
_LOCK_FRAMES = (
    select(Frame, Dataset.kind)
    .join(Dataset)
    .where(Frame.id.in_(FRAME_IDS))
    .order_by(Frame.id)
    .with_for_update(of=Frame)
)
_SENT_BEFORE = (
    select(Revision.in_conflict)
    .where(Revision.frame_id == bindparam("frame"), Revision.save_id == bindparam("save"))
    .limit(1)
)
_ADD_REVISIONS = insert(Revision)


@dataclass(frozen=True)
class Outcome:
    status: Literal["saved", "conflict", "refused"]
    message: str = ""
    version: int = 0  # after a conflict: the base with which the save would prevail


def record_saves(workspace: Workspace, user: User, messages: Sequence[object]) -> list[Outcome]:
    """A save that is refused, for its form or its content, does not hold up the others."""
    parsed, outcomes = list(map(_parse, messages)), []
    saves = [save for save in parsed if isinstance(save, Save)]
    with workspace.database.writing() as session:
        locked = session.execute(_LOCK_FRAMES, {"frames": [save.frame for save in saves]})
        frames = {frame.id: (frame, kind) for frame, kind in locked}
        for save in parsed:
            try:
                if isinstance(save, UserError):
                    raise save
                if save.frame not in frames:
                    raise UserError(f"there is no frame {save.frame}")
                frame, kind = frames[save.frame]
                outcomes.append(_record_labels(session, user, frame, kind, save))
                _record_remarks(session, user, frame, save)
            except UserError as error:
                outcomes.append(Outcome("refused", str(error)))
    return outcomes


def _parse(message: object) -> Save | UserError:
    try:
        return Save.model_validate(message)
    except ValidationError as error:
        return UserError(first_fault(error))


def _record_labels(session: Session, user: User, frame: Frame, kind: Kind, save: Save) -> Outcome:
    labels = _restored(session, user, frame, save.undoes) if save.undoes else _given(user, frame, kind, save)
    if not labels:
        return Outcome("saved")
    latest = latest_revisions(session, [frame.id])[frame.id]
    # By save, not by user: the same person's other tab is as much a stranger to this one.
    known = {save.id, save.follows or save.undoes or save.id}
    seen = max([save.base, *(stored.revision_id for stored in latest.values() if stored.save_id in known)])
    unseen = [stored for stored in latest.values() if stored.revision_id > seen]
    rivals = {stored.label.labeller or "an import" for stored in unseen if not stored.label.pupil.is_empty}
    rivals = {f"{name}, in another tab," if name == user.name else name for name in rivals}
    if (in_conflict := session.connection().scalar(_SENT_BEFORE, {"frame": frame.id, "save": save.id})) is None:
        in_conflict = bool(rivals)
        shared = {"dataset_id": frame.dataset_id, "frame_id": frame.id, "user_id": user.id, "save_id": save.id}
        shared |= {"seconds": save.seconds, "in_conflict": in_conflict}
        rows = [shared | {"eye": eye, "proposal": _shown(save, eye)} | label_columns(labels[eye]) for eye in labels]
        session.connection().execute(_ADD_REVISIONS, rows)
        if not in_conflict and (standing := standing_columns(kind, standing_labels(latest) | labels))["source"]:
            update_frames(session, [{"frame": frame.id} | standing])
        elif not in_conflict:
            renew_standing(session, kind, [frame.id])
    if not in_conflict:
        return Outcome("saved")
    message = f"{' and '.join(sorted(rivals)) or 'someone else'} has labelled {frame.path} meanwhile"
    return Outcome("conflict", message, max(stored.revision_id for stored in latest.values()))


def _given(user: User, frame: Frame, kind: Kind, save: Save) -> dict[Eye, Label]:
    if not save.eyes.keys() <= set(EYES[kind]):
        raise UserError(f"the eyes of this frame are named {' and '.join(EYES[kind])}")
    labels = {}
    for eye, message in save.eyes.items():
        pupil, proposed = message.pupil(), save.proposal.eyes.get(eye)
        check_pupil(pupil, frame.width, frame.height)
        as_proposed = Source.BULK if save.bulk else Source.ACCEPTED
        labels[eye] = Label(
            pupil, as_proposed if proposed and proposed.pupil.pupil() == pupil else Source.DRAWN, user.name
        )
    return labels


def _restored(session: Session, user: User, frame: Frame, undone: str) -> dict[Eye, Label]:
    """The labels that stood before one of the user's saves, still under their makers' names."""
    restored = {}
    for eye, history in revision_history(session, [frame.id])[frame.id].items():
        for place, stored in enumerate(history):
            if stored.save_id == undone and stored.label.labeller == user.name:
                restored[eye] = history[place - 1].label if place else _WITHDRAWN
    return restored


def _record_remarks(session: Session, user: User, frame: Frame, save: Save) -> None:
    if save.doubted is not None:
        frame.doubted = save.doubted
    if save.flag is not None and not session.scalar(select(Flag.id).where(Flag.save_id == save.id)):
        session.add(Flag(frame_id=frame.id, user_id=user.id, save_id=save.id, comment=save.flag))


def _shown(save: Save, eye: Eye) -> dict[str, object] | None:
    proposed = save.proposal.eyes.get(eye)
    return {"model": save.proposal.model, **proposed.model_dump(mode="json")} if proposed else None
