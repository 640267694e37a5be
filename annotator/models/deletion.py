"""What deleting a model would do."""

from dataclasses import dataclass

from sqlalchemy.orm import Session

from annotator.db.tables import Dataset, Model
from annotator.errors import NotFoundError
from annotator.models.history import current_model, model_history


@dataclass(frozen=True)
class DeletionPlan:
    model: Model
    folder: str
    copies: list[Model]  # the other models that have the same files, and go with it
    is_in_use: bool


def plan_deletion(session: Session, dataset: Dataset, model_id: int) -> DeletionPlan:
    history = model_history(session, dataset)
    model = next((each for each in history if each.id == model_id), None)
    if not model or not model.folder:
        raise NotFoundError(f"{dataset.name} has no trained model {model_id}.")
    copies = [each for each in history if each.folder == model.folder and each is not model]
    return DeletionPlan(model, model.folder, copies, current_model(session, dataset).folder == model.folder)
