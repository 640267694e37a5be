"""The model that a dataset's owner has chosen, and the one that proposes until that is trained."""

import shutil

from sqlalchemy import func, or_, select
from sqlalchemy.orm import Session

from annotator.db.tables import Dataset, Model, Revision, now
from annotator.errors import NotFoundError
from annotator.models.history import DELETED, current_model, get_architecture, model_history, newest_model
from annotator.workspace import Workspace
from ml.models.registry import DEFAULT_MODEL

LABELS_FROM_SCRATCH = 100  # A model without a starter is not trained unasked on fewer placed pupils.


def choose_architecture(session: Session, dataset: Dataset, name: str) -> None:
    get_architecture(name)
    session.get_one(Dataset, dataset.id).architecture = name


def activate(session: Session, dataset: Dataset) -> None:
    chosen = session.get_one(Dataset, dataset.id, with_for_update=True).architecture
    wanted = newest_model(session, dataset, chosen) or newest_model(session, dataset, DEFAULT_MODEL)
    if wanted and wanted.id != current_model(session, dataset).id:
        _bring_back(session, wanted, "put back to work")


def go_back_to(session: Session, dataset: Dataset, model_id: int) -> None:
    """Any of the dataset's models, also one that the gate has refused."""
    if not (model := session.get(Model, model_id)) or model.dataset_id != dataset.id or model.verdict == DELETED:
        raise NotFoundError(f"{dataset.name} has no model {model_id}.")
    choose_architecture(session, dataset, model.architecture)
    if model.id != current_model(session, dataset).id:
        _bring_back(session, model, "chosen by hand")


def delete_model(workspace: Workspace, dataset: Dataset, model_id: int) -> str:
    """Its files go for good. If it was at work, the newest model that is left takes over."""
    with workspace.database.writing() as session:
        history = model_history(session, dataset)
        if not (folder := next((model.folder for model in history if model.id == model_id), None)):
            raise NotFoundError(f"{dataset.name} has no trained model {model_id}.")
        was_at_work = current_model(session, dataset).folder == folder
        for model in history:
            if model.folder == folder:
                model.passed, model.verdict = False, DELETED
        if was_at_work:
            _bring_back(session, current_model(session, dataset), "put back to work")
    shutil.rmtree(workspace.models / folder, ignore_errors=True)
    return f"Model {model_id} of {dataset.name} is deleted."


def _bring_back(session: Session, model: Model, why: str) -> None:
    """The newest row that has passed proposes, so an older model comes back as a new row for the same files."""
    columns = {column.key: getattr(model, column.key) for column in Model.__table__.columns if not column.primary_key}
    session.add(Model(**columns | {"passed": True, "verdict": f"Model {model.id}, {why}.", "created_at": now()}))


def has_labels_enough(session: Session, dataset: Dataset) -> bool:
    """To train from scratch."""
    placed = or_(Revision.x.is_not(None), Revision.cx.is_not(None), Revision.contour.is_not(None))
    eyes = select(Revision.frame_id, Revision.eye).where(Revision.dataset_id == dataset.id, placed).distinct()
    return (
        session.scalar(select(func.count()).select_from(eyes.limit(LABELS_FROM_SCRATCH).subquery()))
        == LABELS_FROM_SCRATCH
    )
