"""Which model of a dataset is trained next, and when."""

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from annotator.db.tables import Dataset, Frame, Job, Model, Revision
from annotator.jobs.kinds import TrainJob
from annotator.jobs.queue import cancel, enqueue, last_job
from annotator.models.activation import activate, choose_architecture, has_enough_labels
from annotator.models.architectures import get_architecture
from annotator.models.history import base_model, newest_model
from annotator.models.train import last_revision_id
from annotator.workspace import Workspace
from ml.data.splits import FEWEST_FRAMES
from ml.models.registry import DEFAULT_MODEL
from ml.pupil import EYES

_LABELS_PER_RETRAINING = 20
_EARLY_GROWTH = 0.5  # Until that is more, `fast` retrains when its labels have grown by this share.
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
    jobs, models = [Job.arguments["model"].as_string() == name], [Model.architecture == name]
    if base := base_model(session, dataset):  # What was trained before it counts no more.
        jobs.append(Job.created_at > base.created_at)
        models.append(Model.id > base.id)
    job = last_job(session, dataset, TrainJob, *jobs)
    most = select(func.max(Model.last_revision_id), func.max(Model.label_count))
    trained_until, labels = session.execute(most.where(Model.dataset_id == dataset.id, *models)).one()
    since = max(trained_until or 0, job.arguments["revision"] if job else 0)
    needed = _frames_needed(name, (labels or 0) / len(EYES[dataset.label_kind]))
    revised = select(Revision.frame_id).where(Revision.dataset_id == dataset.id).distinct()
    # Labels that were undone are a cause to retrain, but not of a model that nothing could be compared on.
    labelled = revised.join(Frame).where(Frame.source.is_not(None), ~Frame.left_out)
    return _lacking(session, revised.where(Revision.id > since), needed) or _lacking(session, labelled, FEWEST_FRAMES)


def _frames_needed(name: str, trained_on: float) -> int:
    """Return how many newly labelled frames make a model due, if one was trained on so many before."""
    if name != DEFAULT_MODEL:
        return max(_LABELS_PER_RETRAINING, round(_GROWTH_FROM_SCRATCH * trained_on))
    early = min(round(_EARLY_GROWTH * trained_on), _LABELS_PER_RETRAINING)
    return max(FEWEST_FRAMES, early, round(_GROWTH * trained_on))


def _lacking(session: Session, rows: Select[int], needed: int) -> int:
    return needed - (session.scalar(select(func.count()).select_from(rows.limit(needed).subquery())) or 0)
