"""Choosing, training and deleting models."""

from collections.abc import Iterable

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from markupsafe import Markup
from sqlalchemy.orm import Session

from annotator.db.datasets import tally
from annotator.db.predictions import has_imported
from annotator.db.tables import Dataset, Role
from annotator.messages.models import describe_deletion, describe_model
from annotator.models.activation import LABELS_FROM_SCRATCH, delete_model, select_model
from annotator.models.deletion import plan_deletion
from annotator.models.history import current_model, model_history
from annotator.models.proposals import propose_over_imported
from annotator.models.retraining import next_training, request_training, switch_model
from annotator.web import current
from annotator.web.access import needs
from annotator.web.cache import cached
from ml.models.registry import ARCHITECTURES

blueprint = Blueprint("models", __name__)


def render_models(datasets: Iterable[Dataset]) -> Markup:
    """Render the part of the page Models and jobs that is about models."""
    with current.workspace().database.reading() as session:
        return Markup().join(_render_dataset(session, dataset) for dataset in datasets)


def _render_dataset(session: Session, dataset: Dataset) -> Markup:
    next_architecture, frames_needed = next_training(session, dataset)
    html = render_template(
        "models.html",
        dataset=dataset,
        tally=cached(tally, dataset),
        history=[(model, describe_model(model)) for model in model_history(session, dataset)],
        in_use=current_model(session, dataset),
        has_imported=has_imported(session, dataset),
        next_architecture=next_architecture,
        frames_needed=frames_needed,
        architectures=ARCHITECTURES,
        labels_from_scratch=LABELS_FROM_SCRATCH,
    )
    return Markup(html)


@blueprint.post("/datasets/<name>/train")
@needs(Role.OWNER)
def train(name: str) -> ResponseReturnValue:
    dataset = current.dataset(name)
    request_training(current.workspace(), dataset, dataset.architecture)
    return redirect(url_for("jobs.overview"), 303)


@blueprint.post("/datasets/<name>/model")
@needs(Role.OWNER)
def choose(name: str) -> ResponseReturnValue:
    switch_model(current.workspace(), current.dataset(name), request.form.get("model", ""))
    return redirect(url_for("jobs.overview"), 303)


@blueprint.post("/datasets/<name>/models/<int(max=2147483647):model_id>")
@needs(Role.OWNER)
def use(name: str, model_id: int) -> ResponseReturnValue:
    dataset = current.dataset(name)
    with current.workspace().database.writing() as session:
        select_model(session, dataset, model_id)
    return redirect(url_for("jobs.overview"), 303)


@blueprint.post("/datasets/<name>/models/<int(max=2147483647):model_id>/delete")
@needs(Role.OWNER)
def delete(name: str, model_id: int) -> ResponseReturnValue:
    dataset = current.dataset(name)
    if "confirmed" not in request.form:
        with current.workspace().database.reading() as session:
            return _ask(dataset, describe_deletion(plan_deletion(session, dataset, model_id)), "Delete for good")
    delete_model(current.workspace(), dataset, model_id)
    return redirect(url_for("jobs.overview"), 303)


@blueprint.post("/datasets/<name>/predictions/replace")
@needs(Role.OWNER)
def replace_imported(name: str) -> ResponseReturnValue:
    dataset = current.dataset(name)
    if "confirmed" not in request.form:
        warning = f"The model will replace all predictions that were imported into {name}. Only their file keeps them."
        return _ask(dataset, warning, "Replace them")
    propose_over_imported(current.workspace(), dataset)
    return redirect(url_for("jobs.overview"), 303)


def _ask(dataset: Dataset, warning: str, action: str) -> str:
    return render_template("confirm.html", dataset=dataset, warning=warning, action=action)
