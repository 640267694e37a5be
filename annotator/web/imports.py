"""A dataset's imports, and undoing one."""

from datetime import datetime

from flask import Blueprint, render_template, url_for
from flask.typing import ResponseReturnValue
from typing_extensions import TypedDict

from annotator.admin.undo_import import check_nothing_rests_on
from annotator.db.imports import import_to_undo, recent_imports
from annotator.db.tables import Import, Role
from annotator.jobs import queue
from annotator.jobs.kinds import UndoImportJob
from annotator.messages.undoing import describe_import, import_state
from annotator.web import current
from annotator.web.access import needs
from annotator.web.endpoints import Started, endpoint
from annotator.web.jobs import start_job

blueprint = Blueprint("imports", __name__)
_UNDO = "/datasets/<name>/imports/<int(max=2147483647):number>/undo"


class ListedImport(TypedDict):
    id: int
    created_at: datetime
    user: str | None
    description: str
    can_be_undone: bool


class ListedImports(TypedDict):
    imports: list[ListedImport]


@blueprint.get("/datasets/<name>/imports")
@needs(Role.OWNER)
def page(name: str) -> str:
    wording = {"describe": describe_import, "state_of": import_state}
    return render_template("imports.html", dataset=current.dataset(name), imports=_recent(name), **wording)


@blueprint.post(_UNDO)
@needs(Role.OWNER)
def undo_from_page(name: str, number: int) -> ResponseReturnValue:
    record = _checked(name, number)
    back = url_for("pages.datasets") if record.details["made_dataset"] else url_for(".page", name=name)
    return start_job(UndoImportJob(dataset=name, number=number), back)


@blueprint.get("/api/datasets/<name>/imports")
@needs(Role.OWNER)
@endpoint()
def listed(name: str) -> ListedImports:
    """List the latest hundred imports, the newest first."""
    return {"imports": list(map(_as_listed, _recent(name)))}


@blueprint.post(f"/api{_UNDO}")
@needs(Role.OWNER)
@endpoint()
def undo(name: str, number: int) -> Started:
    """Start undoing an import."""
    _checked(name, number)
    arguments = UndoImportJob(dataset=name, user=current.user().name, number=number)
    return Started(job=queue.request(current.workspace(), arguments).id)


def _recent(name: str) -> list[Import]:
    with current.workspace().database.reading() as session:
        return recent_imports(session, current.dataset(name))


def _checked(name: str, number: int) -> Import:
    with current.workspace().database.reading() as session:
        check_nothing_rests_on(session, record := import_to_undo(session, current.dataset(name), number))
    return record


def _as_listed(record: Import) -> ListedImport:
    return ListedImport(
        id=record.id,
        created_at=record.created_at,
        user=record.user,
        description=describe_import(record),
        can_be_undone=record.can_be_undone,
    )
