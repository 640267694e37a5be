"""Changes which model proposes for a dataset."""

import shutil

from sqlalchemy import func, or_, select
from sqlalchemy.orm import Session

from annotator.db.tables import Dataset, Model, ModelOrigin, ModelStatus, Revision, now
from annotator.errors import NotFoundError
from annotator.models.architectures import get_architecture
from annotator.models.deletion import plan_deletion
from annotator.models.history import current_model, newest_model
from annotator.workspace import Workspace
from ml.models.registry import DEFAULT_MODEL

LABELS_FROM_SCRATCH = 100  # A model without a starter is not trained unasked on fewer placed pupils.


def choose_architecture(session: Session, dataset: Dataset, name: str) -> None:
    get_architecture(name)
    session.get_one(Dataset, dataset.id).architecture = name


def activate(session: Session, dataset: Dataset) -> Model:
    """Propose with the newest model of the chosen architecture, or until there is one of the default. Return it."""
    chosen = session.get_one(Dataset, dataset.id, with_for_update=True).architecture
    wanted = newest_model(session, dataset, chosen) or newest_model(session, dataset, DEFAULT_MODEL)
    if wanted and wanted.id != current_model(session, dataset).id:
        _add_copy(session, wanted, ModelOrigin.REACTIVATED)
    return current_model(session, dataset)


def select_model(session: Session, dataset: Dataset, model_id: int) -> Model:
    """Propose with any of the dataset's models, even a rejected one. Return the row that is then in use."""
    model = session.get(Model, model_id)
    if not model or model.dataset_id != dataset.id or model.status == ModelStatus.DELETED:
        raise NotFoundError(f"{dataset.name} has no model {model_id}.")
    choose_architecture(session, dataset, model.architecture)
    if model.id != current_model(session, dataset).id:
        _add_copy(session, model, ModelOrigin.SELECTED)
    return current_model(session, dataset)


def delete_model(workspace: Workspace, dataset: Dataset, model_id: int) -> Model:
    """Delete a model's files for good, and return its row. If it was in use, the newest one left takes over."""
    with workspace.database.writing() as session:
        plan = plan_deletion(session, dataset, model_id)
        for model in (plan.model, *plan.copies):
            model.status = ModelStatus.DELETED
        if plan.is_in_use:
            _add_copy(session, current_model(session, dataset), ModelOrigin.REACTIVATED)
    shutil.rmtree(workspace.models / plan.folder, ignore_errors=True)
    return plan.model


def _add_copy(session: Session, model: Model, origin: ModelOrigin) -> None:
    """Add a new row for an earlier model's files: only a higher id takes over, and renews the frames' proposals."""
    columns = {column.key: getattr(model, column.key) for column in Model.__table__.columns if not column.primary_key}
    columns.update(status=ModelStatus.PROMOTED, origin=origin, copy_of=model.id, comparison=None, created_at=now())
    session.add(Model(**columns))


def has_enough_labels(session: Session, dataset: Dataset) -> bool:
    """Return whether enough pupils are placed, as `Pupil.place` means it, to train a model from scratch."""
    placed = or_(Revision.x.is_not(None), Revision.cx.is_not(None), Revision.contour.is_not(None))
    eyes = select(Revision.frame_id, Revision.eye).where(Revision.dataset_id == dataset.id, placed).distinct()
    count = session.scalar(select(func.count()).select_from(eyes.limit(LABELS_FROM_SCRATCH).subquery()))
    return count == LABELS_FROM_SCRATCH
