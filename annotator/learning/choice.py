"""The model that a dataset's owner has chosen, and the one that proposes until that is trained."""

from sqlalchemy import func, or_, select
from sqlalchemy.orm import Session

from annotator.errors import NotFoundError
from annotator.learning.architectures import get_architecture
from annotator.learning.models import current_model, newest_model
from annotator.records.tables import Dataset, Model, Revision, now
from ml.registry import DEFAULT_MODEL

LABELS_FROM_SCRATCH = 100  # A model without a starter is not trained unasked on fewer placed pupils.


def choose_architecture(session: Session, dataset: Dataset, name: str) -> None:
    get_architecture(name)
    session.get_one(Dataset, dataset.id).architecture = name


def put_to_work(session: Session, dataset: Dataset) -> None:
    chosen = session.get_one(Dataset, dataset.id, with_for_update=True).architecture
    wanted = newest_model(session, dataset, chosen) or newest_model(session, dataset, DEFAULT_MODEL)
    if wanted and wanted.id != current_model(session, dataset).id:
        _bring_back(session, wanted, "put back to work")


def go_back_to(session: Session, dataset: Dataset, model_id: int) -> None:
    """Any of the dataset's models, also one that the gate has refused."""
    if not (model := session.get(Model, model_id)) or model.dataset_id != dataset.id:
        raise NotFoundError(f"{dataset.name} has no model {model_id}.")
    choose_architecture(session, dataset, model.architecture)
    if model.id != current_model(session, dataset).id:
        _bring_back(session, model, "chosen by hand")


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
