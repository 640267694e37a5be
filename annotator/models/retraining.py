"""Which model of a dataset is trained next, and when."""

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from annotator.db.tables import Dataset, Job, Model, Revision
from annotator.jobs.kinds import TrainJob
from annotator.jobs.queue import cancel, enqueue, last_job
from annotator.models.activation import activate, choose_architecture, has_enough_labels
from annotator.models.architectures import get_architecture
from annotator.models.history import newest_model
from annotator.models.train import last_revision_id
from annotator.workspace import Workspace
from ml.models.registry import DEFAULT_MODEL
from ml.pupil import EYES

LABELS_PER_RETRAINING = 20
_GROWTH = 0.1  # A large set retrains when it has grown by this share.
_GROWTH_FROM_SCRATCH = 0.5  # These models take five times as long, and up to 170 MB each.


def next_training(session: Session, dataset: Dataset) -> tuple[str, int]:
    """Return the model to train when nobody asks, and how many more frames must be labelled first.

    Until the chosen model is at work, `fast` is retrained whenever that one is not due.
    """
    name = dataset.architecture
    if newest_model(session, dataset, name):
        return name, _frames_until(session, dataset, name)
    is_automatic = not get_architecture(name).only_on_request
    if is_automatic and not _frames_until(session, dataset, name) and has_enough_labels(session, dataset):
        return name, 0
    return DEFAULT_MODEL, _frames_until(session, dataset, DEFAULT_MODEL)


def request_training(workspace: Workspace, dataset: Dataset, name: str) -> Job | None:
    """Queue the model's training, in place of any other model's that is under way."""
    with workspace.database.reading() as session:
        last, revision = last_job(session, dataset, TrainJob), last_revision_id(session, dataset)
    if last and last.arguments.get("model") != name:
        cancel(workspace, last.id)
    return enqueue(workspace, dataset, TrainJob(model=name, revision=revision))


def switch_model(workspace: Workspace, dataset: Dataset, name: str) -> None:
    """Stop training what is no longer wanted, and start on the new choice if it can be trained and has not been."""
    with workspace.database.writing() as session:
        choose_architecture(session, dataset, name)
        activate(session, dataset)
        last, newest = last_job(session, dataset, TrainJob), newest_model(session, dataset, name)
        untrained = not (newest and newest.folder) and not get_architecture(name).only_on_request
        wanted = untrained and has_enough_labels(session, dataset)
    if wanted:
        request_training(workspace, dataset, name)
    elif last and last.arguments.get("model") not in (name, DEFAULT_MODEL):
        cancel(workspace, last.id)


def _frames_until(session: Session, dataset: Dataset, name: str) -> int:
    """Count the frames to label first, from the last attempt: a cancelled, failed or refused one is not repeated."""
    job = last_job(session, dataset, TrainJob, Job.arguments["model"].as_string() == name)
    model = newest_model(session, dataset, name, include_rejected=True)
    trained = select(func.max(Model.last_revision_id)).where(Model.dataset_id == dataset.id, Model.architecture == name)
    since = max(session.scalar(trained) or 0, job.arguments["revision"] if job else 0)
    frames = model.label_count / len(EYES[dataset.kind]) if model else 0
    needed = max(LABELS_PER_RETRAINING, round((_GROWTH if name == DEFAULT_MODEL else _GROWTH_FROM_SCRATCH) * frames))
    new = select(Revision.frame_id).where(Revision.dataset_id == dataset.id, Revision.id > since).distinct()
    return needed - (session.scalar(select(func.count()).select_from(new.limit(needed).subquery())) or 0)
