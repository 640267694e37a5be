"""Changes to many frames at once. Each is written down before it begins, so that it can be undone, whole or in part."""

import json
import secrets
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Field
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from annotator.accounts.users import members_of
from annotator.curation import history
from annotator.curation.offers import offer_to_duplicates
from annotator.db.datasets import subject_ids
from annotator.db.filters import Filter
from annotator.db.frame_summary import update_frames
from annotator.db.tables import Dataset, Edit, Errand, Frame, Revision, User, now
from annotator.errors import NotFoundError, UserError
from annotator.formats.table import COLUMNS, MAX_NAME
from annotator.progress import Progress, silent
from annotator.schema import Id, Message
from annotator.wording import counted
from annotator.workspace import Workspace
from ml.parallel import chunks

MAX_LISTED = 100_000  # frames that are named one by one
_CHUNK = 500  # frames a transaction, so that a labeller's save never waits long
_ATTRIBUTE = "attribute:"


class Request(Message):
    action: Literal[
        "queue", "assign", "subject", "attribute", "leave out", "bring back", "approve", "offer", "take back"
    ]
    value: Annotated[str, Field(max_length=MAX_NAME, pattern=r"^[^\x00-\x1f]*$")] = ""
    filter: Annotated[str, Field(max_length=100_000)] = ""
    frames: Annotated[list[Id], Field(max_length=MAX_LISTED)] | None = None  # of those that pass it; None for all
    but: Annotated[list[Id], Field(max_length=MAX_LISTED, default_factory=list)]
    span: tuple[datetime, datetime] | None = None  # for taking back, in UTC


def chosen_frames(session: Session, dataset: Dataset, request: Request) -> list[int]:
    if request.action == "take back":
        start, end = _span(request)
        by_name = (Revision.labeller == request.value) | Revision.user_id.in_(
            select(User.id).where(User.name == request.value)
        )
        made = select(Revision.frame_id).where(
            Revision.dataset_id == dataset.id, by_name, Revision.created_at.between(start, end)
        )
        return list(session.scalars(made.distinct().order_by(Revision.frame_id)))
    ids = session.scalars(
        select(Frame.id).where(*Filter.parse(request.filter).conditions(session, dataset)).order_by(Frame.id)
    )
    return sorted((set(ids) if request.frames is None else set(ids) & set(request.frames)) - set(request.but))


def apply(
    workspace: Workspace,
    dataset: Dataset,
    user: User,
    request: Request,
    ids: Sequence[int],
    progress: Progress = silent,
) -> Edit:
    if not ids:
        raise UserError("That selects no frame.")
    edit = Edit(dataset_id=dataset.id, user_id=user.id, changes={})
    if request.action == "offer":
        edit.summary = offer_to_duplicates(workspace, dataset, ids)  # A proposal needs no undoing.
        return edit
    with workspace.database.writing() as session:
        edit.summary, values = _plan(session, dataset, request, counted(len(ids), "frame"))
    with workspace.database.reading() as session:
        changed = _settled_by_approval(session, ids) if request.action == "approve" else set(ids)
        columns = [
            {"name": name, "value": value, "before": _values(session, name, sorted(changed))}
            for name, value in values.items()
        ]
    rewrite: history.Rewrite | None = history.approved if request.action == "approve" else None
    rewrite = history.without_work_of(request.value, *_span(request)) if request.action == "take back" else rewrite
    edit.changes = {
        "count": len(ids),
        "columns": columns,
        "frames": list(ids) if rewrite else [],
        "save": f"edit-{secrets.token_hex(8)}",
    }
    with workspace.database.writing() as session:
        session.add(edit)
    for done, some in enumerate(chunks(ids, _CHUNK)):
        progress(edit.summary, done * _CHUNK / len(ids))
        with workspace.database.writing() as session:
            for name, value in values.items():
                _set(session, name, value, [id_ for id_ in some if id_ in changed])
            if rewrite:
                history.rewrite(session, dataset, user, some, edit.changes["save"], rewrite)
    return edit


def undo(workspace: Workspace, dataset: Dataset, user: User, edit_id: int, progress: Progress = silent) -> str:
    """What has been changed again since is left as it is."""
    with workspace.database.reading() as session:
        edit = get_edit(session, dataset, edit_id)
        members = {member.id for member in members_of(session, dataset)}
    left = 0
    for column in edit.changes["columns"]:
        for text, ids in column["before"].items():
            old = json.loads(text)
            if column["name"] == "assignee_id" and old not in members:  # They would be in nobody's queue.
                old = None
            for some in chunks(ids, _CHUNK):
                with workspace.database.writing() as session:
                    untouched = _values(session, column["name"], some).get(json.dumps(column["value"]), [])
                    _set(session, column["name"], old, untouched)
                    left += len(some) - len(untouched)
    for done, some in enumerate(chunks(edit.changes["frames"], _CHUNK)):
        progress("Undoing", done * _CHUNK / len(edit.changes["frames"]))
        with workspace.database.writing() as session:
            save = edit.changes["save"]
            made = select(Revision.frame_id).where(Revision.frame_id.in_(some), Revision.save_id == save)
            left += len(set(session.scalars(made)))
            left -= history.rewrite(session, dataset, user, some, f"un{save}", history.before(save))
    with workspace.database.writing() as session:
        session.execute(update(Edit).where(Edit.id == edit.id).values(undone_at=now()))
    return f"Undone, but for what has been changed again since: {edit.summary}" if left else f"Undone: {edit.summary}"


def get_edit(session: Session, dataset: Dataset, edit_id: int) -> Edit:
    if not (edit := session.get(Edit, edit_id)) or edit.dataset_id != dataset.id or edit.undone_at:
        raise NotFoundError("There is no such change to undo.")
    return edit


def forget_edits(session: Session, dataset: Dataset, frame_ids: set[int], subject: str) -> None:
    """Those that touched these frames or name their subject. The rows stay, so that no other edit gets their number."""
    for edit in session.scalars(select(Edit).where(Edit.dataset_id == dataset.id)):
        columns = edit.changes.get("columns", [])
        touched = (edit.changes.get("frames", []), *(ids for column in columns for ids in column["before"].values()))
        # Undoing a change of subject might give the erased one back.
        is_of_subjects = any(column["name"] == "subject_id" for column in columns)
        if is_of_subjects or subject in edit.summary or not all(map(frame_ids.isdisjoint, touched)):
            edit.summary, edit.changes, edit.undone_at = "A change from before an erasure.", {}, now()


def recent_edits(session: Session, dataset: Dataset, count: int = 20) -> list[Any]:
    query = select(Edit.id, Edit.summary, Edit.created_at, Edit.undone_at, User.name).join(User)
    return list(session.execute(query.where(Edit.dataset_id == dataset.id).order_by(Edit.id.desc()).limit(count)))


def _plan(session: Session, dataset: Dataset, request: Request, frames: str) -> tuple[str, dict[str, Any]]:
    """What it is called, and the value that each column gets."""
    value = request.value.strip()
    match request.action:
        case "queue":
            return f"Sent {frames} to the queue.", {"errand": Errand.AGAIN}
        case "leave out" | "bring back":
            is_out = request.action == "leave out"
            return f"{'Left out' if is_out else 'Brought back'} {frames}.", {"left_out": is_out}
        case "subject":
            subject = subject_ids(session, dataset, {value})[value] if value else None
            return f"Gave {frames} {f'the subject {value}' if value else 'no subject'}.", {"subject_id": subject}
        case "assign":
            person = next((user.id for user in members_of(session, dataset) if user.name == value), None)
            if value and not person:
                raise UserError(f"{dataset.name} has no member named {value!r}.")
            return f"Assigned {frames} to {value or 'nobody'}.", {"assignee_id": person}
        case "attribute":
            name, sign, text = map(str.strip, value.partition("="))
            if not (name and sign) or name.lower() in (*COLUMNS, "mask", "time"):
                raise UserError(
                    "Write it like glasses=yes, with a name that is no column of the table. glasses= removes it."
                )
            return f"Gave {frames} {f'{name}={text}' if text else f'no {name}'}.", {_ATTRIBUTE + name: text or None}
        case "approve":
            return f"Approved the labels among {frames}.", {"errand": None}
    start, end = _span(request)
    return f"Took back {value}'s work on {frames}, from {start:%Y-%m-%d %H:%M} to {end:%Y-%m-%d %H:%M} UTC.", {}


def _settled_by_approval(session: Session, ids: Sequence[int]) -> set[int]:
    query = select(Frame.id).where(Frame.errand.is_not(None), Frame.errand != Errand.SECOND, Frame.labelled)
    return set(session.scalars(query)) & set(ids)


def _span(request: Request) -> tuple[datetime, datetime]:
    if not request.span or any(each.tzinfo for each in request.span):
        raise UserError("Give the start and the end of the work to take back, in UTC and without a time zone.")
    return request.span


def _values(session: Session, name: str, ids: Sequence[int]) -> dict[str, list[int]]:
    """The frames that have each value, by its JSON."""
    found: defaultdict[str, list[int]] = defaultdict(list)
    attribute = name.removeprefix(_ATTRIBUTE) if name.startswith(_ATTRIBUTE) else None
    for some in chunks(ids):
        for id_, value in session.execute(
            select(Frame.id, Frame.attributes if attribute else getattr(Frame, name)).where(Frame.id.in_(some))
        ):
            found[json.dumps(value.get(attribute) if attribute else value)].append(id_)
    return dict(found)


def _set(session: Session, name: str, value: Any, ids: Sequence[int]) -> None:
    if not name.startswith(_ATTRIBUTE):
        session.connection().execute(update(Frame).where(Frame.id.in_(ids)).values({name: value}))
        return
    rows = session.execute(
        select(Frame.id, Frame.attributes).where(Frame.id.in_(ids)).order_by(Frame.id).with_for_update()
    )
    changed = ((id_, old | {name.removeprefix(_ATTRIBUTE): value}) for id_, old in rows)
    update_frames(
        session, [{"frame": id_, "attributes": {k: v for k, v in new.items() if v is not None}} for id_, new in changed]
    )
