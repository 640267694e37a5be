"""Records a batch of saves, each with its own outcome."""

from collections.abc import Sequence
from typing import Any

from pydantic import ValidationError
from sqlalchemy import select
from sqlalchemy.orm import Session

from annotator.accounts.users import IS_MEMBERSHIP, allows, role_held
from annotator.db.labels import FRAME_IDS
from annotator.db.tables import Dataset, Frame, Member, Role, User
from annotator.errors import UserError, first_fault
from annotator.labelling.conflicts import Conflict
from annotator.labelling.recorder import Saved, SaveRecorder
from annotator.labelling.schemas import Save
from annotator.workspace import Workspace

_LOCK_FRAMES = (
    select(Frame.id, Frame.path, Frame.width, Frame.height, Frame.shuffle_key, Dataset, Member.role)
    .add_columns(Frame.labelled, Frame.requeued, Frame.disputed, Frame.awaits_opinion)
    .add_columns(Frame.index.label("page"), Frame.time)
    .join_from(Frame, Dataset)
    .outerjoin(Member, IS_MEMBERSHIP)
    .where(Frame.id.in_(FRAME_IDS))
    .order_by(Frame.id)
    .with_for_update(of=Frame)
)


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
                if not frame or not (role := role_held(user, frame.role, frame.Dataset.id)):
                    raise UserError(f"there is no frame {save.frame}")
                if (save.approve or save.send_back) and not allows(role, Role.REVIEWER):
                    raise UserError("only a reviewer can approve a label or send it back")
                if save.send_back and save.flag is None:
                    raise UserError("a frame is sent back with a flag, even if its comment is empty")
                results.append(SaveRecorder(session, user, frame, save).record())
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
