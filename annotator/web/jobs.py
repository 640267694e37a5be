"""The page of models and jobs."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from flask import Blueprint, Response, redirect, render_template, send_file, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import select

from annotator.db.tables import Job, JobStatus, Role
from annotator.errors import NotFoundError
from annotator.jobs import queue
from annotator.jobs.broker import is_redis_down
from annotator.jobs.kinds import JOB_KINDS, JobArguments
from annotator.jobs.workers import unserved_queues
from annotator.pipeline.reports.pages import POLICY, as_served
from annotator.web import current
from annotator.web.access import needs
from annotator.web.endpoints import endpoint
from annotator.web.models import render_models
from annotator.workspace import output_of

blueprint = Blueprint("jobs", __name__)
_MOST_LISTED = 30
_RECENT = select(Job).order_by(queue.IS_ACTIVE.desc(), Job.id.desc()).limit(200)
_JOB = "/jobs/<int(max=2147483647):job_id>"


@dataclass(frozen=True)
class JobProgress:
    status: JobStatus
    progress: float
    message: str


@blueprint.get("/jobs")
@needs("user")
def overview() -> str:
    owned = current.datasets(Role.OWNER)
    with current.workspace().database.reading() as session:
        names = {dataset.name for dataset in owned}
        jobs = [job for job in session.scalars(_RECENT) if current.user().is_admin or _dataset_of(job) in names]
    faults = {"unserved": unserved_queues(current.workspace()), "is_redis_down": is_redis_down(current.workspace())}
    return render_template("jobs.html", jobs=jobs[:_MOST_LISTED], models=render_models(owned), **faults)


@blueprint.post(f"{_JOB}/cancel")
@needs(Role.REVIEWER)
def cancel(job_id: int) -> ResponseReturnValue:
    queue.cancel(current.workspace(), _job(job_id).id)
    return redirect(url_for(".overview") if current.owns_any() else url_for(".page", job_id=job_id), 303)


@blueprint.get(_JOB)
@needs(Role.REVIEWER)
def page(job_id: int) -> str:
    job = _job(job_id)
    if current.user().is_admin or current.may(Role.OWNER):
        file = output_of(current.workspace(), job_id) if job.status == JobStatus.DONE else None
        back = job.arguments.get("back") or url_for(".overview")
    else:
        file, back = None, url_for("pages.dataset", name=current.dataset().name)
    return render_template("job.html", job=job, message=_message(job), file=file, back=back)


@blueprint.get(f"/api{_JOB}")
@needs(Role.REVIEWER)
@endpoint()
def status(job_id: int) -> JobProgress:
    """Say how a job is going."""
    job = _job(job_id)
    return JobProgress(job.status, job.progress, _message(job))


@blueprint.get(f"{_JOB}/result")
@needs(Role.OWNER)
def result(job_id: int) -> ResponseReturnValue:
    if not (file := output_of(current.workspace(), _job(job_id).id)):
        raise NotFoundError("That job has no result. One is kept for a day.")
    return standalone(file) if file.suffix == ".html" else send_file(file, as_attachment=True)


def start_job(arguments: JobArguments, back: str = "/versions") -> ResponseReturnValue:
    """Queue a job for the user, and redirect to the page that follows it."""
    arguments.user, arguments.back = current.user().name, back
    job = queue.request(current.workspace(), arguments)
    return redirect(url_for("jobs.page", job_id=job.id), 303)


def standalone(path: Path) -> Response:
    """Serve a report's page. It may have been pulled from elsewhere, so it may run nothing."""
    policy = {"Content-Security-Policy": f"{POLICY}; frame-ancestors 'none'"}
    return Response(as_served(path.read_bytes()), mimetype="text/html", headers=policy)


def _job(job_id: int) -> Job:
    """Return the job to an administrator, to its dataset's owner, or to whoever asked for it and still has the role."""
    with current.workspace().database.reading() as session:
        job = session.get(Job, job_id)
    if job and current.user().is_admin:
        return job
    if job:
        with suppress(NotFoundError):
            current.dataset(_dataset_of(job))
            if job.arguments.get("user") != current.user().name:
                current.require(Role.OWNER)
            return job
    raise NotFoundError(f"There is no job {job_id}.")


def _dataset_of(job: Job) -> str:
    return job.dataset.name if job.dataset else str(job.arguments.get("dataset", ""))


def _message(job: Job) -> str:
    if job.message or not job.is_active:
        return job.message or "It was cancelled."
    if is_redis_down(current.workspace()):
        return "Waiting for Redis, which does not answer"
    is_unserved = JOB_KINDS[job.kind].queue in unserved_queues(current.workspace())
    return "Waiting for `annotator worker`" if is_unserved else "Waiting for its turn"
