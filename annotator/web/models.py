"""Choosing, training, inheriting and deleting models."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from markupsafe import Markup
from sqlalchemy.orm import Session
from werkzeug.datastructures import FileStorage

from annotator.db.datasets import tally
from annotator.db.predictions import has_imported
from annotator.db.tables import Dataset, Model, Role
from annotator.errors import NotFoundError, UserError
from annotator.media.paths import clean_path
from annotator.messages.models import describe_deletion, describe_model, describe_start
from annotator.models import inheritance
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
_MAX_MODEL_BYTES = 500_000_000  # The largest architecture takes a third of it.


def allow_model_upload() -> None:
    if request.endpoint == "models.start_from":
        request.max_content_length = _MAX_MODEL_BYTES


def render_models(datasets: Collection[Dataset]) -> Markup:
    """Render the part of the page Models and jobs that is about the models of the user's own datasets."""
    with current.workspace().database.reading() as session:
        histories = {dataset: model_history(session, dataset) for dataset in datasets}
        owners = {model.id: dataset.name for dataset, history in histories.items() for model in history}
        in_use = {dataset: current_model(session, dataset) for dataset in datasets}
        return Markup().join(_render_dataset(session, each, histories[each], in_use, owners) for each in datasets)


def _render_dataset(
    session: Session, dataset: Dataset, history: list[Model], in_use: Mapping[Dataset, Model], owners: Mapping[int, str]
) -> Markup:
    """Render one dataset's models. `owners` names the dataset of each model that the user may know of."""
    next_architecture, frames_needed = next_training(session, dataset)
    start = inheritance.training_start(current.workspace(), session, dataset, dataset.architecture)
    html = render_template(
        "models.html",
        dataset=dataset,
        tally=cached(tally, dataset),
        history=[(model, describe_model(model, owners.get(model.base_id or 0))) for model in history],
        start=describe_start(start, dataset.architecture),
        sources={
            other.name: model.title
            for other, model in in_use.items()
            if other != dataset and other.kind == dataset.kind and model.folder
        },
        in_use=in_use[dataset],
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


@blueprint.post("/datasets/<name>/start")
@needs(Role.OWNER)
def start_from(name: str) -> ResponseReturnValue:
    """Start from the model of another dataset that the user owns, or from the files of an exported folder."""
    dataset = current.dataset(name)
    if source := request.form.get("source"):
        owned = {each.name: each for each in current.datasets(Role.OWNER)}
        if source not in owned:
            raise NotFoundError(f"You own no dataset named {source!r}. Ask its owner to export the model for you.")
        inheritance.start_from_dataset(current.workspace(), dataset, owned[source])
    else:
        _start_from_upload(dataset, [file for file in request.files.getlist("files") if file.filename])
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


def _start_from_upload(dataset: Dataset, files: list[FileStorage]) -> None:
    paths = [PurePosixPath(clean_path(file.filename or "")) for file in files]
    if len(folders := {path.parts[0] if len(path.parts) > 1 else "" for path in paths}) != 1 or "" in folders:
        raise UserError("Choose a dataset, or one whole folder that `annotator export-model` wrote.")
    with TemporaryDirectory(dir=current.workspace().uploads) as scratch:
        for file, path in zip(files, paths, strict=True):
            file.close()
            try:
                os.renames(file.stream.name, scratch / path)
            except OSError as error:
                raise UserError(f"{path}: it cannot be stored ({error.strerror}).") from error
        try:
            inheritance.start_from_folder(current.workspace(), dataset, Path(scratch, folders.pop()))
        except UserError as error:  # It should name the folder as its user knows it.
            raise UserError(str(error).replace(f"{scratch}{os.sep}", "")) from error


def _ask(dataset: Dataset, warning: str, action: str) -> str:
    return render_template("confirm.html", dataset=dataset, warning=warning, action=action)
