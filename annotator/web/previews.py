"""Uploads that wait for a look at their preview. Each is its sender's alone, and is known by the sender's key."""

import shutil
from contextlib import suppress
from typing import Annotated

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from pydantic import BaseModel, Field, TypeAdapter
from typing_extensions import TypedDict
from werkzeug.datastructures import MultiDict

from annotator.db.tables import Role
from annotator.errors import NotFoundError, UserError
from annotator.formats.mapping import CLASS_PARTS
from annotator.formats.table import COLUMNS
from annotator.importing.waiting import PreviewRequest, WaitingUpload
from annotator.jobs import queue
from annotator.jobs.kinds import ImportJob, PreviewJob
from annotator.messages.previews import ShownPreview
from annotator.schema import Id
from annotator.web import current
from annotator.web.access import needs
from annotator.web.endpoints import Started, endpoint
from annotator.web.upload_forms import (
    UploadForm,
    check_target,
    form_choices,
    job_arguments,
    job_of_upload,
    read_form,
    receive,
    upload_name,
)

blueprint = Blueprint("previews", __name__)
_SHOWN = TypeAdapter(ShownPreview)
_GONE = "That upload is not waiting. It has been imported or discarded, was left for a day, or an erasure came since."


class PreviewKey(BaseModel):
    key: Annotated[str, Field(min_length=1, max_length=100)]  # of the sender's choosing


class SeenPreview(PreviewKey):
    job: Id | None = None  # that made the preview which the sender has seen


class PreviewStatus(TypedDict):
    job: int | None
    preview: ShownPreview | None


class Discarded(TypedDict):
    discarded: bool


@blueprint.get("/upload/preview")
@needs("user")
def page() -> ResponseReturnValue:
    choices = form_choices()
    upload, asked = _waiting(request.args.get("key", ""))
    if job_id := job_of_upload(upload.name):
        return redirect(url_for("jobs.page", job_id=job_id), 303)
    if not asked:
        return redirect(url_for("transfer.upload_page", gone=1), 303)
    check_target(asked.dataset)
    parts = dict.fromkeys((*CLASS_PARTS, *COLUMNS))
    return render_template("preview.html", asked=asked, preview=_preview(upload, asked), meanings=parts, **choices)


@blueprint.post("/api/previews")
@needs(Role.OWNER)
@endpoint(form=UploadForm)
def start(query: PreviewKey) -> Started:
    """Upload files for a preview, and store none in the dataset. With the same key, other options need no files."""
    workspace, form = current.workspace(), MultiDict(request.form)
    with workspace.lock("upload"):
        upload, earlier = _waiting(query.key)
        if earlier:  # The files lie in a folder of that name.
            form["folder"] = dict(earlier.fields)["folder"]
        form.setdefault("folder", "")
        (dataset, options), fields = read_form(form), list(form.items(multi=True))
        if job_of_upload(upload.name) or not (earlier or request.files):
            raise NotFoundError(_GONE)
        if earlier and request.files:
            if earlier.fields != fields:
                raise UserError("An upload waits under that key. Send other options without files, or discard it.")
            return Started(job=earlier.job)
        if earlier:
            paths = earlier.paths
            queue.cancel(workspace, earlier.job)
            upload.preview_file(earlier.job).unlink(missing_ok=True)
        else:
            upload.delete()  # A killed server may have left it.
            paths = receive(options, upload.files)
        job = queue.request(workspace, job_arguments(PreviewJob, dataset, upload.name, paths, options))
        upload.save_request(PreviewRequest(query.key, current.user().id, dataset, paths, fields, job.id))
    return Started(job=job.id)


@blueprint.get("/api/previews")
@needs("user")
@endpoint()
def status(query: PreviewKey) -> PreviewStatus:
    """Give the job of the user's waiting upload with this key, and its preview once that job is done."""
    upload, asked = _waiting(query.key)
    if not asked:
        return {"job": None, "preview": None}
    check_target(asked.dataset)
    return {"job": asked.job, "preview": _preview(upload, asked)}


@blueprint.post("/api/previews/import")
@needs("user")
@endpoint()
def start_import(query: SeenPreview) -> Started:
    """Start the import of a waiting upload, with the options of its preview. Sent again, it starts no second one."""
    workspace = current.workspace()
    with workspace.lock("upload"):
        upload, asked = _waiting(query.key)
        if job_id := job_of_upload(upload.name):
            return Started(job=job_id)
        if not asked:
            raise NotFoundError(_GONE)
        dataset, options = read_form(MultiDict(asked.fields))
        if query.job not in (None, asked.job):
            raise UserError("Its options have been changed since that preview. Load the page again.")
        if not (shown := _preview(upload, asked)) or shown.error:
            raise UserError(shown.error if shown else "Its preview is not ready.")
        workspace.uploads.mkdir(exist_ok=True)
        shutil.rmtree(workspace.uploads / upload.name, ignore_errors=True)
        upload.files.touch()  # or it could pass for one that was left a day ago
        upload.files.rename(workspace.uploads / upload.name)
        upload.delete()
        arguments = job_arguments(ImportJob, dataset, upload.name, asked.paths, options)
        return Started(job=queue.request(workspace, arguments).id)


@blueprint.post("/api/previews/discard")
@needs("user")
@endpoint()
def discard(query: PreviewKey) -> Discarded:
    """Delete a waiting upload and its preview."""
    with current.workspace().lock("upload"):
        upload, asked = _waiting(query.key)
        if asked:
            queue.cancel(current.workspace(), asked.job)
            upload.delete()
    return {"discarded": asked is not None}


def _waiting(key: str) -> tuple[WaitingUpload, PreviewRequest | None]:
    upload = WaitingUpload(current.workspace(), upload_name(key))
    return upload, upload.request()


def _preview(upload: WaitingUpload, asked: PreviewRequest) -> ShownPreview | None:
    with suppress(FileNotFoundError, ValueError):  # Its job has not written it, or not all of it.
        return _SHOWN.validate_json(upload.preview_file(asked.job).read_bytes())
    return None
