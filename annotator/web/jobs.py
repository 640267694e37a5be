"""The page of models and jobs."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from flask import Blueprint, Response, redirect, render_template, request, send_file, url_for
from flask.typing import ResponseReturnValue

from annotator.db.datasets import tally
from annotator.db.tables import Job, JobKind, JobStatus, Role
from annotator.errors import NotFoundError
from annotator.jobs import queue
from annotator.jobs.workers import count_workers, queue_of, unserved_queues
from annotator.models.activation import LABELS_FROM_SCRATCH, delete_model, go_back_to
from annotator.models.history import DELETED, current_model, model_history
from annotator.models.retraining import next_training, request_training, switch_model
from annotator.pipeline.reports.pages import POLICY, as_served
from annotator.web import current
from annotator.web.access import needs
from annotator.web.cache import recently
from annotator.workspace import output_of
from ml.models.registry import ARCHITECTURES

blueprint = Blueprint("jobs", __name__)
_MOST_LISTED = 30
_JOB = "/jobs/<int(max=2147483647):job_id>"


@blueprint.get("/jobs")
@needs("user")
def overview() -> str:
    owned = current.datasets(Role.OWNER)
    with current.workspace().database.reading() as session:
        rows = [
            (
                each,
                recently(tally, each),
                model_history(session, each),
                current_model(session, each),
                *next_training(session, each),
            )
            for each in owned
        ]
        names = {each.name for each in owned}
        jobs = [job for job in queue.recent_jobs(session) if current.user().is_admin or _dataset_of(job) in names]
    return render_template(
        "jobs.html",
        rows=rows,
        jobs=jobs[:_MOST_LISTED],
        unserved=unserved_queues(current.workspace()),
        deleted=DELETED,
        architectures=ARCHITECTURES,
        labels_from_scratch=LABELS_FROM_SCRATCH,
    )


@blueprint.post("/datasets/<name>/train")
@needs(Role.OWNER)
def train(name: str) -> ResponseReturnValue:
    dataset = current.dataset(name)
    request_training(current.workspace(), dataset, dataset.architecture)
    return redirect(url_for(".overview"), 303)


@blueprint.post("/datasets/<name>/model")
@needs(Role.OWNER)
def choose(name: str) -> ResponseReturnValue:
    switch_model(current.workspace(), current.dataset(name), request.form.get("model", ""))
    return redirect(url_for(".overview"), 303)


@blueprint.post("/datasets/<name>/models/<int(max=2147483647):model_id>")
@needs(Role.OWNER)
def use(name: str, model_id: int) -> ResponseReturnValue:
    dataset = current.dataset(name)
    with current.workspace().database.writing() as session:
        go_back_to(session, dataset, model_id)
    return redirect(url_for(".overview"), 303)


@blueprint.post("/datasets/<name>/models/<int(max=2147483647):model_id>/delete")
@needs(Role.OWNER)
def delete(name: str, model_id: int) -> ResponseReturnValue:
    delete_model(current.workspace(), current.dataset(name), model_id)
    return redirect(url_for(".overview"), 303)


@blueprint.post(f"{_JOB}/cancel")
@needs(Role.REVIEWER)
def cancel(job_id: int) -> ResponseReturnValue:
    queue.cancel(current.workspace(), _job(job_id).id)
    return redirect(url_for(".overview"), 303)


@blueprint.get(_JOB)
@needs(Role.REVIEWER)
def page(job_id: int) -> str:
    job = _job(job_id)
    file = output_of(current.workspace(), job_id) if job.status == JobStatus.DONE else None
    back = job.arguments.get("back") or url_for(".overview")
    return render_template("job.html", job=job, message=_message(job), file=file, back=back)


@blueprint.get(f"/api{_JOB}")
@needs(Role.REVIEWER)
def status(job_id: int) -> ResponseReturnValue:
    job = _job(job_id)
    return {"status": job.status, "progress": job.progress, "message": _message(job)}


@blueprint.get(f"{_JOB}/result")
@needs(Role.OWNER)
def result(job_id: int) -> ResponseReturnValue:
    if not (file := output_of(current.workspace(), _job(job_id).id)):
        raise NotFoundError("That job has no result. One is kept for a day.")
    return standalone(file) if file.suffix == ".html" else send_file(file, as_attachment=True)


def start_job(kind: JobKind, arguments: dict[str, Any], back: str = "/versions") -> ResponseReturnValue:
    """And goes to the page that follows it."""
    job = queue.request(current.workspace(), kind, arguments | {"user": current.user().name, "back": back})
    return redirect(url_for("jobs.page", job_id=job.id), 303)


def standalone(path: Path) -> Response:
    """Such a page may have been pulled from elsewhere, so it may run nothing."""
    policy = {"Content-Security-Policy": f"{POLICY}; frame-ancestors 'none'"}
    return Response(as_served(path.read_bytes()), mimetype="text/html", headers=policy)


def _job(job_id: int) -> Job:
    """An administrator's, the owner's of its dataset, or the own of one who has the view's role there."""
    with current.workspace().database.reading() as session:
        job = session.get(Job, job_id)
    if job and not current.user().is_admin:
        with suppress(NotFoundError):
            current.dataset(_dataset_of(job))
            if job.arguments.get("user") != current.user().name:
                current.require(Role.OWNER)
            return job
    if not (job and current.user().is_admin):
        raise NotFoundError(f"There is no job {job_id}.")
    return job


def _dataset_of(job: Job) -> str:
    return job.dataset.name if job.dataset else str(job.arguments.get("dataset", ""))


def _message(job: Job) -> str:
    has_worker = count_workers(current.workspace(), queue_of(job.kind))
    waiting = "Waiting for its turn" if has_worker else "Waiting for `annotator worker`"
    return job.message or (waiting if job.is_active else "It was cancelled.")
