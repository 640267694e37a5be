"""The page of models and jobs."""

from contextlib import suppress
from pathlib import Path

from flask import Blueprint, Response, redirect, render_template, send_file, url_for
from flask.typing import ResponseReturnValue

from annotator.db.tables import Job, JobStatus, Role
from annotator.errors import NotFoundError
from annotator.jobs import queue
from annotator.jobs.kinds import (
    JobArguments,
)
from annotator.jobs.workers import count_workers, queue_of, unserved_queues
from annotator.pipeline.reports.pages import POLICY, as_served
from annotator.web import current
from annotator.web.access import needs
from annotator.web.models import render_models
from annotator.workspace import output_of

blueprint = Blueprint("jobs", __name__)
_MOST_LISTED = 30
_JOB = "/jobs/<int(max=2147483647):job_id>"


@blueprint.get("/jobs")
@needs("user")
def overview() -> str:
    owned = current.datasets(Role.OWNER)
    with current.workspace().database.reading() as session:
        names = {each.name for each in owned}
        jobs = [job for job in queue.recent_jobs(session) if current.user().is_admin or _dataset_of(job) in names]
    unserved = unserved_queues(current.workspace())
    return render_template("jobs.html", jobs=jobs[:_MOST_LISTED], unserved=unserved, models=render_models(owned))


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


def start_job(arguments: JobArguments, back: str = "/versions") -> ResponseReturnValue:
    """And goes to the page that follows it."""
    arguments.user, arguments.back = current.user().name, back
    job = queue.request(current.workspace(), arguments)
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
