"""Scoring a model, or an uploaded table of predictions, from a dataset's page."""

import secrets
import shutil
from pathlib import Path

from flask import Blueprint, render_template, request, url_for
from flask.typing import ResponseReturnValue
from markupsafe import Markup
from pydantic import TypeAdapter
from sqlalchemy import select
from sqlalchemy.orm import Session
from werkzeug.utils import secure_filename

from annotator.db.tables import Dataset, Job, Model, ModelStatus, Role
from annotator.errors import NotFoundError, UserError
from annotator.jobs.kinds import ScoreJob
from annotator.models.history import current_model, model_history
from annotator.schema import Id
from annotator.web import current
from annotator.web.access import needs
from annotator.web.jobs import start_job

blueprint = Blueprint("scores", __name__)
MAX_TABLE_BYTES = 1_000_000_000
_MODEL_ID = TypeAdapter[int](Id)
_MOST_LISTED = 5
_MOST_NAME = 100  # characters of an uploaded table's


def render_scores(dataset: Dataset) -> Markup:
    """Render the part of a dataset's page that is about scores."""
    query = select(Job).where(Job.dataset_id.is_(None), Job.kind == ScoreJob.kind)
    query = query.where(Job.arguments["dataset"].as_string() == dataset.name).order_by(Job.id.desc())
    with current.workspace().database.reading() as session:
        models, jobs = _choices(session, dataset), session.scalars(query.limit(_MOST_LISTED)).all()
    return Markup(render_template("scoring.html", dataset=dataset, models=models, jobs=jobs))


@blueprint.post("/datasets/<name>/score")
@needs(Role.OWNER)
def score_model(name: str) -> ResponseReturnValue:
    model_id = request.form.get("model", 0, _MODEL_ID.validate_python)
    with current.workspace().database.reading() as session:
        owner = session.scalar(select(Model.dataset_id).where(Model.id == model_id))
    if owner not in {dataset.id for dataset in current.datasets(Role.OWNER)}:
        raise NotFoundError("None of your datasets has that model.")
    return start_job(ScoreJob(dataset=name, model=model_id), url_for("pages.dataset", name=name))


@blueprint.post("/datasets/<name>/score/table")
@needs(Role.OWNER)
def score_table(name: str) -> ResponseReturnValue:
    if not (file := request.files.get("predictions")):
        raise UserError("Choose a table of predictions first.")
    folder = current.workspace().uploads / secrets.token_hex(8)
    table = secure_filename(file.filename or "")[-_MOST_NAME:] or "predictions.csv"
    try:
        folder.mkdir()
        Path(file.stream.name).replace(folder / table)
        return start_job(ScoreJob(dataset=name, upload=folder.name, table=table), url_for("pages.dataset", name=name))
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise


def _choices(session: Session, dataset: Dataset) -> dict[Dataset, list[Model]]:
    """Return each of the dataset's models once, the one in use first, and those that the user's other datasets use."""
    kept = [model for model in model_history(session, dataset) if model.status != ModelStatus.DELETED]
    by_folder: dict[str | None, Model] = {}
    for model in (current_model(session, dataset), *kept):
        by_folder.setdefault(model.folder, model)
    choices = {dataset: list(by_folder.values())}
    for other in current.datasets(Role.OWNER):
        if other.id != dataset.id and other.kind == dataset.kind and (model := current_model(session, other)).folder:
            choices[other] = [model]
    return choices
