"""The page of models and jobs."""

from pathlib import Path
from typing import Any

from flask import Blueprint, Response, redirect, render_template, request, send_file, url_for
from flask.typing import ResponseReturnValue

from annotator.datasets import all_datasets, tally
from annotator.errors import NotFoundError
from annotator.jobs import ledger
from annotator.jobs.outputs import output_of
from annotator.jobs.retraining import next_training, request_training, switch_model
from annotator.learning.choice import LABELS_FROM_SCRATCH, go_back_to
from annotator.learning.models import current_model, model_history
from annotator.records.tables import Job, JobKind, JobStatus
from annotator.reports.pages import POLICY, as_served
from annotator.web import current
from ml.registry import ARCHITECTURES

blueprint = Blueprint("jobs", __name__)
_JOB = "/jobs/<int(max=2147483647):job_id>"


@blueprint.get("/jobs")
def overview() -> str:
    with current.workspace().database.reading() as session:
        rows = [
            (
                each,
                tally(session, each),
                model_history(session, each),
                current_model(session, each),
                *next_training(session, each),
            )
            for each in all_datasets(session)
        ]
        jobs = ledger.recent_jobs(session)
    return render_template(
        "jobs.html",
        rows=rows,
        jobs=jobs,
        has_worker=ledger.has_worker(current.workspace()),
        architectures=ARCHITECTURES,
        labels_from_scratch=LABELS_FROM_SCRATCH,
    )


@blueprint.post("/datasets/<name>/train")
def train(name: str) -> ResponseReturnValue:
    dataset = current.dataset(name)
    request_training(current.workspace(), dataset, dataset.architecture)
    return redirect(url_for(".overview"), 303)


@blueprint.post("/datasets/<name>/model")
def choose(name: str) -> ResponseReturnValue:
    switch_model(current.workspace(), current.dataset(name), request.form.get("model", ""))
    return redirect(url_for(".overview"), 303)


@blueprint.post("/datasets/<name>/models/<int(max=2147483647):model_id>")
def use(name: str, model_id: int) -> ResponseReturnValue:
    dataset = current.dataset(name)
    with current.workspace().database.writing() as session:
        go_back_to(session, dataset, model_id)
    return redirect(url_for(".overview"), 303)


@blueprint.post(f"{_JOB}/cancel")
def cancel(job_id: int) -> ResponseReturnValue:
    ledger.cancel(current.workspace(), job_id)
    return redirect(url_for(".overview"), 303)


@blueprint.get(_JOB)
def page(job_id: int) -> str:
    job = _job(job_id)
    file = output_of(current.workspace(), job_id) if job.status == JobStatus.DONE else None
    back = job.arguments.get("back") or url_for(".overview")
    return render_template("job.html", job=job, message=_message(job), file=file, back=back)


@blueprint.get(f"/api{_JOB}")
def status(job_id: int) -> ResponseReturnValue:
    job = _job(job_id)
    return {"status": job.status, "progress": job.progress, "message": _message(job)}


@blueprint.get(f"{_JOB}/result")
def result(job_id: int) -> ResponseReturnValue:
    if not (file := output_of(current.workspace(), _job(job_id).id)):
        raise NotFoundError("That job has no result. One is kept for a day.")
    return standalone(file) if file.suffix == ".html" else send_file(file, as_attachment=True)


def start_job(kind: JobKind, arguments: dict[str, Any], back: str = "/versions") -> ResponseReturnValue:
    """And goes to the page that follows it."""
    job = ledger.enqueue(current.workspace(), kind, None, arguments | {"user": current.user().name, "back": back})
    assert job  # Only a job that belongs to a dataset can find another in its way.
    return redirect(url_for("jobs.page", job_id=job.id), 303)


def standalone(path: Path) -> Response:
    """Such a page may have been pulled from elsewhere, so it may run nothing."""
    policy = {"Content-Security-Policy": f"{POLICY}; frame-ancestors 'none'"}
    return Response(as_served(path.read_bytes()), mimetype="text/html", headers=policy)


def _job(job_id: int) -> Job:
    with current.workspace().database.reading() as session:
        if job := session.get(Job, job_id):
            return job
    raise NotFoundError(f"There is no job {job_id}.")


def _message(job: Job) -> str:
    waiting = "Waiting for its turn" if ledger.has_worker(current.workspace()) else "Waiting for `annotator worker`"
    return job.message or (waiting if job.is_active else "It was cancelled.")
