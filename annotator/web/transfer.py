"""Upload and export."""

import secrets
import shutil
from itertools import chain
from pathlib import Path
from typing import Any

from flask import Blueprint, Response, render_template, request
from flask.typing import ResponseReturnValue
from werkzeug.datastructures import FileStorage, MultiDict

from annotator.datasets import NAME_PATTERN, all_datasets, check_name
from annotator.errors import UserError
from annotator.exporting.destinations import export_zip
from annotator.exporting.selection import Selection
from annotator.formats import FORMATS, WRITABLE
from annotator.frames.paths import clean_path
from annotator.importing.options import Options
from annotator.jobs.ledger import enqueue
from annotator.records.tables import JobKind
from annotator.versions.git import get_version
from annotator.web import current
from annotator.web.jobs import start_job
from ml.pupil import State

MAX_UPLOAD_BYTES = 20_000_000_000
MAX_UPLOAD_FILES = 50_000
_LOOSE = "upload"  # the folder in which files that are not zips are imported together

blueprint = Blueprint("transfer", __name__)


def allow_large_upload() -> None:
    if request.endpoint == "transfer.upload":
        request.max_content_length, request.max_form_parts = MAX_UPLOAD_BYTES, MAX_UPLOAD_FILES + 10


@blueprint.get("/upload")
def upload_page() -> str:
    with current.workspace().database.reading() as session:
        return render_template(
            "upload.html", datasets=all_datasets(session), name_pattern=NAME_PATTERN, formats=FORMATS
        )


@blueprint.post("/api/uploads")
def upload() -> ResponseReturnValue:
    options, dataset = Options.checked(**_with_lists(request.form, "regions")), request.form.get("dataset", "")
    check_name(dataset)
    workspace, name = current.workspace(), secrets.token_hex(8)
    try:
        paths = _receive(request.files.getlist("files"), workspace.uploads / name)
        arguments = options.model_dump(mode="json") | {"dataset": dataset, "upload": name, "paths": paths}
        job = enqueue(workspace, JobKind.IMPORT, None, arguments)
    except BaseException:
        shutil.rmtree(workspace.uploads / name, ignore_errors=True)
        raise
    assert job  # An import belongs to no dataset yet, so no other job is in its way.
    return {"job": job.id}, 202


@blueprint.get("/export")
def export_page() -> str:
    with current.workspace().database.reading() as session:
        datasets = all_datasets(session)
    return render_template("export.html", datasets=datasets, formats=WRITABLE, states=list(State))


@blueprint.get("/export.zip")
def export() -> ResponseReturnValue:
    selection = _selection(request.args)
    if selection.version:
        raise UserError("A version is exported by a job. Start one from the page Versions.")
    pieces = export_zip(current.workspace(), selection)
    first = next(pieces)  # so that an early failure is still answered with its message
    response = Response(chain([first], pieces), mimetype="application/zip")
    response.headers.set("Content-Disposition", "attachment", filename=f"{selection.dataset}.zip")
    return response


@blueprint.post("/export")
def export_version() -> ResponseReturnValue:
    selection = _selection(request.form)
    get_version(current.workspace().root, selection.version or "")
    return start_job(JobKind.EXPORT, {"dataset": selection.dataset, "selection": selection.model_dump(mode="json")})


def _selection(fields: MultiDict[str, str]) -> Selection:
    current.dataset(fields.get("dataset", ""))
    return Selection.checked(**_with_lists(fields, "subjects", "states", "attributes"))


def _with_lists(fields: MultiDict[str, str], *names: str) -> dict[str, Any]:
    """A list's values may come as repeated fields, or as the lines of one."""
    lines = {
        name: [line.strip() for text in fields.getlist(name) for line in text.splitlines() if line.strip()]
        for name in names
    }
    return {name: value for name, value in fields.items() if name != "cls"} | lines


def _receive(files: list[FileStorage], folder: Path) -> list[str]:
    """Returns what to import: each zip, and the other files as one folder, or a table alone."""
    zips, loose = list[str](), list[str]()
    for file in files:
        if not (name := clean_path(file.filename or "")):
            continue
        is_zip = name.lower().endswith(".zip")
        path = folder / (name if is_zip else f"{_LOOSE}/{name}")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as target:
                file.save(target)
        except OSError as error:
            raise UserError(f"{name}: it cannot be stored ({error.strerror})") from error
        (zips if is_zip else loose).append(str(path.relative_to(folder)))
    if not zips and not loose:
        raise UserError("Choose some images, videos, labels, a folder or a zip first.")
    return zips + (loose if len(loose) < 2 else [_LOOSE])
