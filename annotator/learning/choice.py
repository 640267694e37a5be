"""The model that a dataset's owner has chosen, and the one that proposes until that is trained."""

from sqlalchemy import func, or_, select
from sqlalchemy.orm import Session

from annotator.learning.models import current_model, get_architecture, newest_model
from annotator.records.tables import Dataset, Model, Revision
from ml.registry import DEFAULT_MODEL

LABELS_FROM_SCRATCH = 100  # A model without a starter is not trained unasked on fewer placed pupils.


def choose_architecture(session: Session, dataset: Dataset, name: str) -> None:
    get_architecture(name)
    session.get_one(Dataset, dataset.id).architecture = name


def put_to_work(session: Session, dataset: Dataset) -> None:
    """The newest row proposes, so an older model comes back as a new row for the same files."""
    chosen = session.get_one(Dataset, dataset.id, with_for_update=True).architecture
    wanted = newest_model(session, dataset, chosen) or newest_model(session, dataset, DEFAULT_MODEL)
    if wanted and wanted.id != current_model(session, dataset).id:
        session.add(Model(**{c.key: getattr(wanted, c.key) for c in Model.__table__.columns if not c.primary_key}))


def architecture_to_train(session: Session, dataset: Dataset) -> str:
    """When nobody has asked."""
    if newest_model(session, dataset, dataset.architecture):
        return dataset.architecture
    placed = or_(Revision.x.is_not(None), Revision.cx.is_not(None), Revision.contour.is_not(None))
    eyes = select(Revision.frame_id, Revision.eye).where(Revision.dataset_id == dataset.id, placed).distinct()
    count = session.scalar(select(func.count()).select_from(eyes.limit(LABELS_FROM_SCRATCH).subquery()))
    return dataset.architecture if count == LABELS_FROM_SCRATCH else DEFAULT_MODEL
