"""The page of models and jobs."""

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from annotator.datasets import all_datasets, tally
from annotator.jobs import ledger
from annotator.jobs.retraining import next_training, request_training, switch_model
from annotator.learning.choice import LABELS_FROM_SCRATCH, go_back_to
from annotator.learning.models import current_model, model_history
from annotator.web import current
from ml.registry import ARCHITECTURES

blueprint = Blueprint("jobs", __name__)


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


@blueprint.post("/jobs/<int(max=2147483647):job_id>/cancel")
def cancel(job_id: int) -> ResponseReturnValue:
    ledger.cancel(current.workspace(), job_id)
    return redirect(url_for(".overview"), 303)
