"""Upload and export."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import closing
from itertools import chain
from typing import Annotated

from flask import Blueprint, Response, render_template, request, url_for
from flask.typing import ResponseReturnValue
from pydantic import BaseModel, Field
from typing_extensions import TypedDict
from werkzeug.datastructures import MultiDict

from annotator.db.tables import Role
from annotator.db.timelines import video_paths
from annotator.errors import UserError
from annotator.exporting.destinations import export_zip
from annotator.exporting.files import ExportCounts, export_files
from annotator.exporting.selection import Selection
from annotator.formats import TRACE_FORMATS, WRITABLE
from annotator.importing.waiting import waiting_uploads
from annotator.jobs import queue
from annotator.jobs.kinds import ExportJob, ImportJob
from annotator.progress import silent
from annotator.schema import parse_options
from annotator.versioning.git import get_version
from annotator.web import current
from annotator.web.access import needs
from annotator.web.endpoints import Started, endpoint
from annotator.web.forms import with_lists
from annotator.web.jobs import start_job
from annotator.web.scores import MAX_TABLE_BYTES
from annotator.web.upload_forms import (
    UploadForm,
    form_choices,
    job_arguments,
    job_of_upload,
    read_form,
    receive,
    upload_name,
)
from annotator.workspace import Workspace
from ml.pupil import State

MAX_UPLOAD_BYTES = 20_000_000_000
MAX_UPLOAD_FILES = 50_000
_MOST_FIELDS = 50
_EXPORT_LISTS = ("subjects", "states", "attributes")

blueprint = Blueprint("transfer", __name__)


class UploadParameters(BaseModel):
    key: Annotated[str, Field(max_length=100)] = ""  # of the sender's choosing, to find the job if the answer is lost


class UploadStatus(TypedDict):
    job: int | None


def allow_large_upload() -> None:
    if request.endpoint in ("transfer.upload", "previews.start"):
        current.owned_datasets("upload")
        request.max_content_length, request.max_form_parts = MAX_UPLOAD_BYTES, MAX_UPLOAD_FILES + _MOST_FIELDS
    elif request.endpoint == "scores.score_table":
        request.max_content_length = MAX_TABLE_BYTES


@blueprint.get("/upload")
@needs("user")
def upload_page() -> str:
    choices, user = form_choices(), current.user()
    owned = {dataset.name for dataset in choices["datasets"]}
    own = (asked for _, asked in waiting_uploads(current.workspace()) if asked.user_id == user.id)
    waiting = [asked for asked in own if user.is_admin or asked.dataset in owned]
    return render_template("upload.html", waiting=sorted(waiting, key=lambda asked: asked.job), **choices)


@blueprint.post("/api/uploads")
@needs(Role.OWNER)
@endpoint(form=UploadForm)
def upload(query: UploadParameters) -> Started:
    """Start the import of images, videos, labels or zips. Sent again with the same key, it starts no second one."""
    dataset, options = read_form(request.form)
    workspace, name = current.workspace(), upload_name(query.key or secrets.token_hex(8))
    with workspace.lock("upload"):
        if job_id := job_of_upload(name):
            return Started(job=job_id)
        shutil.rmtree(workspace.uploads / name, ignore_errors=True)  # A killed server may have left it.
        paths = receive(options, workspace.uploads / name)
        try:
            return Started(job=queue.request(workspace, job_arguments(ImportJob, dataset, name, paths, options)).id)
        except BaseException:
            shutil.rmtree(workspace.uploads / name, ignore_errors=True)
            raise


@blueprint.get("/api/uploads")
@needs("user")
@endpoint()
def upload_status(query: UploadParameters) -> UploadStatus:
    """Give the job of the user's upload with this key, or null if none has arrived."""
    return {"job": job_of_upload(upload_name(query.key))}


@blueprint.get("/export")
@needs("user")
def export_page() -> str:
    datasets = current.owned_datasets("export")
    fixed = {name: request.values[name] for name in ("version", "filter", "frames", "but") if request.values.get(name)}
    choices = {"datasets": datasets, "formats": WRITABLE, "states": list(State)}
    with current.workspace().database.reading() as session:
        with_videos = [] if fixed else [dataset for dataset in datasets if video_paths(session, dataset)]
    traces = {"with_videos": with_videos, "trace_formats": TRACE_FORMATS}
    return render_template("export.html", fixed=fixed, given=request.values, **choices, **traces)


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
    if selection.is_of_traces:
        raise UserError(f"The format {selection.format} is exported by a job. Start one from the page Export.")
    pieces = export_zip(current.workspace(), selection)
    first = next(pieces)  # so that an early failure is still answered with its message
    job = ExportJob(dataset=selection.dataset, user=current.user().name, selection={})
    response = Response(chain([first], _noting_failure(pieces, current.workspace(), job)), mimetype="application/zip")
    response.headers.set("Content-Disposition", "attachment", filename=f"{selection.dataset}.zip")
    return response


@blueprint.post("/export")
@needs(Role.OWNER)
def export_later() -> ResponseReturnValue:
    """Start a job, for a version, for traces, or for frames that were picked one by one."""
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
    selection = parse_options(Selection, with_lists(request.args, *_EXPORT_LISTS) | table_alone)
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


def _selection(fields: MultiDict[str, str]) -> Selection:
    current.dataset(fields.get("dataset", ""))
    return parse_options(Selection, with_lists(fields, *_EXPORT_LISTS))
