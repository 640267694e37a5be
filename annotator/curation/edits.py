"""Changes to many frames at once. Each is written down before it begins, so that it can be undone, whole or in part."""

import json
import secrets
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field
from sqlalchemy import exists, select, update
from sqlalchemy.orm import Session

from annotator.accounts.users import members_of
from annotator.curation.fields import ATTRIBUTE, frames_to_change, revert_field, set_field
from annotator.curation.history import Rewriter, Work
from annotator.curation.offers import offer_to_duplicates
from annotator.db.changes import mark_changed
from annotator.db.datasets import subject_ids
from annotator.db.filters import Filter, passing_ids
from annotator.db.review import TRANSITIONS, ReviewEvent
from annotator.db.tables import Dataset, Edit, Frame, Revision, Subject, User, now
from annotator.db.users import find_user
from annotator.errors import NotFoundError, UserError
from annotator.formats.table import COLUMNS, MAX_NAME
from annotator.progress import Progress, silent
from annotator.schema import Id, StrictModel
from annotator.wording import composed
from annotator.workspace import Workspace
from ml.parallel import chunks

MAX_LISTED = 100_000  # frames that are named one by one
_CHUNK = 500  # frames a transaction, so that a labeller's save never waits long

Action = Literal["queue", "assign", "subject", "attribute", "leave out", "bring back", "approve", "offer", "take back"]


class EditRequest(StrictModel):
    action: Action
    value: Annotated[str, Field(max_length=MAX_NAME, pattern=r"^[^\x00-\x1f]*$")] = ""
    filter: Annotated[str, Field(max_length=100_000)] = ""
    frames: Annotated[list[Id], Field(max_length=MAX_LISTED)] | None = None  # of those that pass it; None for all
    but: Annotated[list[Id], Field(max_length=MAX_LISTED)] = []
    span: tuple[datetime, datetime] | None = None  # for taking back, in UTC


class EditDescription(BaseModel):
    action: Action
    value: str
    count: int  # of the frames that it changed
    span: tuple[datetime, datetime] | None = None


@dataclass(frozen=True)
class EditResult:
    description: EditDescription
    edit_id: int | None = None  # by which it can be undone
    unchanged: int = 0  # selected frames that needed no change


@dataclass(frozen=True)
class UndoResult:
    description: EditDescription
    kept: int  # frames that had been changed again since


def chosen_frames(session: Session, dataset: Dataset, request: EditRequest) -> list[int]:
    if request.action == "take back":
        name = _value_of(session, request)
        is_theirs = (Revision.labeller == name) | Revision.user_id.in_(select(User.id).where(User.name == name))
        made = select(Revision.frame_id).where(Revision.dataset_id == dataset.id, is_theirs)
        return sorted(set(session.scalars(made.where(Revision.created_at.between(*_span(request))))))
    ids = passing_ids(session, dataset, [Filter.parse(request.filter)]) - set(request.but)
    return sorted(ids if request.frames is None else ids & set(request.frames))


def apply(
    workspace: Workspace,
    dataset: Dataset,
    user: User,
    request: EditRequest,
    ids: list[int],
    progress: Progress = silent,
) -> EditResult:
    if not ids:
        raise UserError("That selects no frame.")
    if request.action == "offer":  # A proposal needs no undoing.
        return EditResult(EditDescription(action="offer", value="", count=offer_to_duplicates(workspace, dataset, ids)))
    with workspace.database.writing() as session:
        description = EditDescription(
            action=request.action, value=_value_of(session, request), count=0, span=request.span
        )
        values = _new_values(session, dataset, description)
    with workspace.database.reading() as session:
        columns = [
            {"name": name, "value": value, "before": frames_to_change(session, name, value, ids)}
            for name, value in values.items()
        ]
    save_id = f"edit-{secrets.token_hex(8)}"
    changes: dict[str, Any] = {"columns": columns, "frames": [] if columns else ids, "save": save_id}
    edit = Edit(
        dataset_id=dataset.id, user_id=user.id, description=description.model_dump(mode="json"), changes=changes
    )
    with workspace.database.writing() as session:
        session.add(edit)
    wanted, changed, stored = sorted(_frames_in(changes)), list[int](), update(Edit).where(Edit.id == edit.id)
    for done, chunk in enumerate(chunks(wanted, _CHUNK)):
        progress("Changing frames", done * _CHUNK / len(wanted))
        with workspace.database.writing() as session:
            changed += _change(Rewriter(session, dataset, user, save_id), description, values, chunk)
            description.count = len(changed)
            session.execute(stored.values(description=description.model_dump(mode="json")))
            mark_changed(session, dataset)
    if not columns:
        with workspace.database.writing() as session:
            session.execute(stored.values(changes=changes | {"frames": sorted(changed)}))
    unchanged = 0 if request.action == "take back" else len(ids) - len(changed)  # A take-back has no selection.
    return EditResult(description, edit.id, unchanged)


def _value_of(session: Session, request: EditRequest) -> str:
    """Return the request's value, with a name spelled as it is stored."""
    value = request.value.strip()
    if request.action == "take back" and session.scalar(select(exists().where(Frame.labeller == value))):
        return value  # An imported label may name somebody who is no user.
    if request.action in ("assign", "take back") and (user := find_user(session, value)):
        return user.name
    return composed(value) if request.action == "subject" else value


def _change(rewriter: Rewriter, edit: EditDescription, values: dict[str, Any], ids: Sequence[int]) -> Collection[int]:
    if edit.action == "approve":
        return rewriter.approve(ids)
    if edit.action == "take back" and edit.span:
        return rewriter.take_back(ids, Work(edit.value, *edit.span))
    for name, value in values.items():
        set_field(rewriter.session, name, value, ids)
    return ids


def undo(workspace: Workspace, dataset: Dataset, user: User, edit_id: int, progress: Progress = silent) -> UndoResult:
    """Undo an edit, but leave alone what has been changed again since."""
    with workspace.database.reading() as session:
        edit = get_edit(session, dataset, edit_id)
        members = {member.id for member in members_of(session, dataset)}
    kept = set[int]()
    for column in edit.changes["columns"]:
        for text, ids in column["before"].items():
            old = json.loads(text)
            if column["name"] == "assignee_id" and old not in members:  # They would be in nobody's queue.
                old = None
            for chunk in chunks(ids, _CHUNK) if old != column["value"] else ():
                with workspace.database.writing() as session:
                    kept |= revert_field(session, column["name"], column["value"], old, chunk)
    for done, chunk in enumerate(chunks(edit.changes["frames"], _CHUNK)):
        progress("Undoing", done * _CHUNK / len(edit.changes["frames"]))
        with workspace.database.writing() as session:
            kept |= Rewriter(session, dataset, user, edit.changes["save"]).undo(chunk)
    with workspace.database.writing() as session:
        session.execute(update(Edit).where(Edit.id == edit.id).values(undone_at=now()))
    return UndoResult(EditDescription.model_validate(edit.description), len(kept))


def get_edit(session: Session, dataset: Dataset, edit_id: int) -> Edit:
    edit = session.get(Edit, edit_id)
    if not edit or edit.dataset_id != dataset.id or edit.undone_at or not edit.description:
        raise NotFoundError("There is no such change to undo.")
    return edit


def forget_edits(session: Session, dataset: Dataset, frame_ids: set[int], subject: str) -> None:
    """Take erased frames and their subject out of the edits, which can still be undone for the other frames."""
    others = session.scalars(select(Subject.id).where(Subject.dataset_id == dataset.id, Subject.name != subject))
    other_subjects = {json.dumps(subject_id) for subject_id in (*others, None)}
    for edit in session.scalars(select(Edit).where(Edit.dataset_id == dataset.id, Edit.description.is_not(None))):
        description = EditDescription.model_validate(edit.description)
        columns = []
        for column in edit.changes["columns"]:
            before = {text: sorted(set(ids) - frame_ids) for text, ids in column["before"].items()}
            if column["name"] == "subject_id":  # An undo must not give the erased subject back.
                before = {text: ids for text, ids in before.items() if text in other_subjects}
            columns.append(column | {"before": {text: ids for text, ids in before.items() if ids}})
        changes = edit.changes | {"columns": columns, "frames": sorted(set(edit.changes["frames"]) - frame_ids)}
        remaining = _frames_in(changes)
        names_subject = (description.action, description.value) == ("subject", subject)
        if names_subject or (not remaining and _frames_in(edit.changes)):
            edit.description, edit.changes = None, {}  # The row stays, to keep its id.
        elif remaining != _frames_in(edit.changes):
            description.count = min(description.count, len(remaining))
            edit.description, edit.changes = description.model_dump(mode="json"), changes


def _frames_in(changes: dict[str, Any]) -> set[int]:
    groups = (ids for column in changes["columns"] for ids in column["before"].values())
    return set(changes["frames"]).union(*groups)


def recent_edits(session: Session, dataset: Dataset, count: int = 20) -> list[Any]:
    query = select(Edit.id, Edit.description, Edit.created_at, Edit.undone_at, User.name).join(User)
    return list(session.execute(query.where(Edit.dataset_id == dataset.id).order_by(Edit.id.desc()).limit(count)))


def _new_values(session: Session, dataset: Dataset, edit: EditDescription) -> dict[str, Any]:
    """Return the value that each column of the frames gets."""
    match edit.action:
        case "queue":
            return TRANSITIONS[ReviewEvent.REQUEUED]
        case "leave out" | "bring back":
            return {"left_out": edit.action == "leave out"}
        case "subject":
            return {"subject_id": subject_ids(session, dataset, {edit.value})[edit.value] if edit.value else None}
        case "assign":
            members = {user.name: user.id for user in members_of(session, dataset)}
            if edit.value and edit.value not in members:
                raise UserError(f"{dataset.name} has no member named {edit.value!r}.")
            return {"assignee_id": members.get(edit.value)}
        case "attribute":
            name, sign, text = map(str.strip, edit.value.partition("="))
            if not (name and sign) or name.lower() in (*COLUMNS, "mask", "time"):
                rule = "with a name that is no column of the table"
                raise UserError(f"Write it like glasses=yes, {rule}. glasses= removes it.")
            return {ATTRIBUTE + name: text or None}
    return {}


def _span(request: EditRequest) -> tuple[datetime, datetime]:
    if not request.span or any(time.tzinfo for time in request.span):
        raise UserError("Give the start and the end of the work to take back, in UTC and without a time zone.")
    return request.span
