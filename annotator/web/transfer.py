"""Upload and export."""

import errno
import secrets
import shutil
from collections.abc import Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

from flask import Blueprint, Response, abort, render_template, request, url_for
from flask.typing import ResponseReturnValue
from pydantic import BaseModel, Field
from sqlalchemy import select
from typing_extensions import TypedDict
from werkzeug.datastructures import FileStorage, MultiDict

from annotator.db.datasets import NAME_PATTERN, check_name
from annotator.db.tables import Dataset, Job, Role
from annotator.errors import UserError
from annotator.exporting.destinations import export_zip
from annotator.exporting.files import ExportCounts, export_files
from annotator.exporting.selection import Selection
from annotator.formats import FORMATS, WRITABLE
from annotator.importing.options import Options
from annotator.jobs import queue
from annotator.jobs.kinds import ExportJob, ImportJob
from annotator.media.paths import clean_path
from annotator.media.store import digest_of
from annotator.progress import silent
from annotator.schema import parse_options
from annotator.versioning.git import get_version
from annotator.web import current
from annotator.web.access import needs
from annotator.web.endpoints import Started, endpoint
from annotator.web.jobs import start_job
from annotator.web.scores import MAX_TABLE_BYTES
from annotator.workspace import Workspace
from ml.pupil import State

MAX_UPLOAD_BYTES = 20_000_000_000
MAX_UPLOAD_FILES = 50_000
_EXPORT_LISTS = ("subjects", "states", "attributes")
_LOOSE = "upload"  # the folder in which files that are not zips are imported together

blueprint = Blueprint("transfer", __name__)


class UploadParameters(BaseModel):
    key: Annotated[str, Field(max_length=100)] = ""  # of the sender's choosing, to find the job if the answer is lost


class UploadStatus(TypedDict):
    job: int | None


def allow_large_upload() -> None:
    if request.endpoint == "transfer.upload":
        _owned_datasets("upload")
        request.max_content_length, request.max_form_parts = MAX_UPLOAD_BYTES, MAX_UPLOAD_FILES + 10
    elif request.endpoint == "scores.score_table":
        request.max_content_length = MAX_TABLE_BYTES


@blueprint.get("/upload")
@needs("user")
def upload_page() -> str:
    choices = {"datasets": _owned_datasets("upload"), "may_create": current.user().is_admin, "formats": FORMATS}
    return render_template("upload.html", name_pattern=NAME_PATTERN, **choices)


@blueprint.post("/api/uploads")
@needs(Role.OWNER)
@endpoint(form=Options)
def upload(query: UploadParameters) -> Started:
    """Start the import of images, videos, labels or zips. Sent again with the same key, it starts no second one."""
    options, dataset = (
        parse_options(Options, _with_lists(request.form, "regions", "mapping")),
        request.form.get("dataset", ""),
    )
    check_name(dataset)
    if not current.user().is_admin:  # who alone makes new ones
        current.dataset(dataset)
    workspace, name = current.workspace(), _upload_name(query.key or secrets.token_hex(8))
    with workspace.lock("upload"):
        if job_id := _job_of_upload(name):
            return Started(job=job_id)
        shutil.rmtree(workspace.uploads / name, ignore_errors=True)  # A killed server may have left it.
        try:
            paths = _receive(request.files.getlist("files"), workspace.uploads / name)
            given, user = options.model_dump(mode="json"), current.user().name
            arguments = ImportJob(dataset=dataset, user=user, upload=name, paths=paths, options=given)
            return Started(job=queue.request(workspace, arguments).id)
        except BaseException:
            shutil.rmtree(workspace.uploads / name, ignore_errors=True)
            raise


@blueprint.get("/api/uploads")
@needs("user")
@endpoint()
def upload_status(query: UploadParameters) -> UploadStatus:
    """Give the job of the user's upload with this key, or null if none has arrived."""
    return {"job": _job_of_upload(_upload_name(query.key))}


@blueprint.get("/export")
@needs("user")
def export_page() -> str:
    datasets = _owned_datasets("export")
    fixed = {name: request.values[name] for name in ("version", "filter", "frames", "but") if request.values.get(name)}
    choices = {"datasets": datasets, "formats": WRITABLE, "states": list(State)}
    return render_template("export.html", fixed=fixed, given=request.values, **choices)


@blueprint.post("/export/picked")
@needs("user")
def export_picked() -> str:
    """Show the same page, for frames that are too many to name in an address."""
    return export_page()


@blueprint.get("/export.zip")
@needs(Role.OWNER)
@endpoint(reads=(Selection,), media_type="application/zip")
def export() -> Response:
    """Stream an export, as a zip."""
    selection = _selection(request.args)
    if selection.version:
        raise UserError("A version is exported by a job. Start one from the page Versions.")
    pieces = export_zip(current.workspace(), selection)
    first = next(pieces)  # so that an early failure is still answered with its message
    job = ExportJob(dataset=selection.dataset, user=current.user().name, selection={})
    response = Response(chain([first], _noting_failure(pieces, current.workspace(), job)), mimetype="application/zip")
    response.headers.set("Content-Disposition", "attachment", filename=f"{selection.dataset}.zip")
    return response


@blueprint.post("/export")
@needs(Role.OWNER)
def export_later() -> ResponseReturnValue:
    """Start a job, for a version or for frames that were picked one by one."""
    selection = _selection(request.form)
    if selection.version:
        get_version(current.workspace().root, selection.version)
    arguments = ExportJob(dataset=selection.dataset, selection=selection.model_dump(mode="json"))
    return start_job(arguments, url_for("pages.dataset", name=selection.dataset))


@blueprint.get("/api/datasets/<name>/labels.csv")
@needs(Role.OWNER)
@endpoint(reads=(Selection,), media_type="text/csv")
def labels(name: str) -> Response:
    """Give the table, labels.csv."""
    table_alone = dict.fromkeys(("format", "masks", "crops", "split", "version")) | {"dataset": name, "no_images": True}
    selection = parse_options(Selection, _with_lists(request.args, *_EXPORT_LISTS) | table_alone)
    files = export_files(current.workspace(), selection, silent, ExportCounts())
    with closing(files):
        return Response(next(files)[1], mimetype="text/csv")


def _noting_failure(pieces: Iterator[bytes], workspace: Workspace, job: ExportJob) -> Iterator[bytes]:
    """Pass a download on. One that has begun can only break off, so the cause goes to the list of jobs."""
    try:
        yield from pieces
    except UserError as error:
        queue.record_failure(workspace, job, str(error))
        # The cause may name a subject, whom no erasure could take out of the log.
        raise RuntimeError("A download broke off, for the reason that the page Models and jobs gives.") from None


def _owned_datasets(purpose: str) -> dict[Dataset, Role]:
    if not current.owns_any():
        abort(403, f"Only a dataset's owner can {purpose}.")
    return current.datasets(Role.OWNER)


def _upload_name(key: str) -> str:
    """Return the name of the upload's folder, which is another for each user."""
    return digest_of(f"{current.user().id} {key}".encode())


def _job_of_upload(name: str) -> int | None:
    query = select(Job.id).where(Job.kind == ImportJob.kind, Job.arguments["upload"].as_string() == name)
    with current.workspace().database.reading() as session:
        return session.scalar(query)


def _selection(fields: MultiDict[str, str]) -> Selection:
    current.dataset(fields.get("dataset", ""))
    return parse_options(Selection, _with_lists(fields, *_EXPORT_LISTS))


def _with_lists(fields: MultiDict[str, str], *names: str) -> dict[str, Any]:
    """Read a form, in which a list's values may come as repeated fields, or as the lines of one."""
    lines = {
        name: [line.strip() for text in fields.getlist(name) for line in text.splitlines() if line.strip()]
        for name in names
    }
    return {name: value for name, value in fields.items() if name != "cls"} | lines


def _receive(files: list[FileStorage], folder: Path) -> list[str]:
    """Move the files into a folder. Return what to import: each zip, and the rest as a folder or a lone file."""
    zips, loose = list[str](), list[str]()
    for file in files:
        if not (name := clean_path(file.filename or "")):
            continue
        is_zip = name.lower().endswith(".zip")
        path = folder / (name if is_zip else f"{_LOOSE}/{name}")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(exist_ok=False)
            Path(file.stream.name).replace(path)
        except OSError as error:
            if error.errno == errno.ENOSPC:  # It is worth sending again.
                raise
            raise UserError(f"{name}: it cannot be stored ({error.strerror})") from error
        (zips if is_zip else loose).append(str(path.relative_to(folder)))
    if not zips and not loose:
        raise UserError("Choose some images, videos, labels, a folder or a zip first.")
    return zips + (loose if len(loose) < 2 else [_LOOSE])
