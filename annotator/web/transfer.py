"""Upload and export."""

import secrets
import shutil
from dataclasses import asdict
from itertools import chain
from pathlib import Path

from flask import Blueprint, Response, render_template, request
from flask.typing import ResponseReturnValue
from pydantic import BaseModel
from werkzeug.datastructures import FileStorage

from annotator.datasets import NAME_PATTERN, all_datasets, check_name
from annotator.errors import UserError
from annotator.exporting import Selection, export_zip
from annotator.frames.paths import clean_path
from annotator.jobs.ledger import enqueue
from annotator.records.tables import JobKind
from annotator.versions.git import get_version
from annotator.web import current
from annotator.web.jobs import start_job
from ml.pupil import Kind

MAX_UPLOAD_BYTES = 20_000_000_000
MAX_UPLOAD_FILES = 50_000
_LOOSE = "upload"  # the folder in which files that are not zips are imported together

blueprint = Blueprint("transfer", __name__)


class _UploadForm(BaseModel):
    dataset: str
    kind: Kind | None = None
    frames_only: bool = False
    prefix: str = ""


def allow_large_upload() -> None:
    if request.endpoint == "transfer.upload":
        request.max_content_length, request.max_form_parts = MAX_UPLOAD_BYTES, MAX_UPLOAD_FILES + 10


@blueprint.get("/upload")
def upload_page() -> str:
    with current.workspace().database.reading() as session:
        return render_template("upload.html", datasets=all_datasets(session), name_pattern=NAME_PATTERN)


@blueprint.post("/api/uploads")
def upload() -> ResponseReturnValue:
    form = _UploadForm.model_validate({name: value for name, value in request.form.items() if value})
    check_name(form.dataset)
    workspace, name = current.workspace(), secrets.token_hex(8)
    try:
        paths = _receive(request.files.getlist("files"), workspace.uploads / name)
        job = enqueue(workspace, JobKind.IMPORT, None, form.model_dump(mode="json") | {"upload": name, "paths": paths})
    except BaseException:
        shutil.rmtree(workspace.uploads / name, ignore_errors=True)
        raise
    assert job  # An import belongs to no dataset yet, so no other job is in its way.
    return {"job": job.id}, 202


@blueprint.get("/export")
def export_page() -> str:
    with current.workspace().database.reading() as session:
        return render_template("export.html", datasets=all_datasets(session))


@blueprint.get("/export.zip")
def export() -> ResponseReturnValue:
    dataset = current.dataset(request.args.get("dataset", ""))
    pieces = export_zip(current.workspace(), Selection(dataset.name, labelled_only="labelled_only" in request.args))
    first = next(pieces)  # so that an early failure is still answered with its message
    response = Response(chain([first], pieces), mimetype="application/zip")
    response.headers.set("Content-Disposition", "attachment", filename=f"{dataset.name}.zip")
    return response


@blueprint.post("/export")
def export_version() -> ResponseReturnValue:
    dataset, version = current.dataset(request.form["dataset"]), request.form["version"]
    get_version(current.workspace().root, version)
    selection = Selection(dataset.name, labelled_only="labelled_only" in request.form, version=version)
    return start_job(JobKind.EXPORT, {"dataset": dataset.name, "selection": asdict(selection)})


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
        raise UserError("Choose some images, a folder or a zip first.")
    return zips + (loose if len(loose) < 2 else [_LOOSE])
