"""Finds the models that learned from erased labels."""

from sqlalchemy import ColumnElement, func, select, update
from sqlalchemy.orm import Session

from annotator.db.datasets import deleted_datasets, find_dataset
from annotator.db.frames import STORED_PAGE
from annotator.db.tables import Dataset, Frame, Job, JobStatus, Model, ModelStatus, Revision, now
from annotator.jobs.kinds import TrainJob
from annotator.models.ancestry import heirs_of, models_of_erased
from annotator.models.history import model_history, original_models
from annotator.models.learned import image_mark, learned_by_model
from annotator.workspace import Workspace
from ml.inference.model_folder import ModelFolder


def models_trained_on(
    workspace: Workspace, session: Session, dataset: Dataset, frames: ColumnElement[bool]
) -> list[int]:
    """Return the ids of the models that were trained after these frames' first label, or elsewhere on their images."""
    first = session.scalar(select(func.min(Revision.id)).join(Frame).where(frames))
    images = {image_mark(*row) for row in session.execute(select(Frame.digest, STORED_PAGE).where(frames))}

    def has_learned(model: Model) -> bool:
        if model.source and model.status != ModelStatus.DELETED:
            return not images.isdisjoint(learned_by_model(workspace, model) or ())
        return first is not None and model.last_revision_id >= first

    return [model.id for model in model_history(session, dataset) if has_learned(model)]


def models_to_purge(workspace: Workspace, session: Session, name: str) -> list[Model]:
    """Return the models with files that learned from what was erased under a dataset's name, and their heirs."""
    dataset, deleted = find_dataset(session, name), deleted_datasets(session, name)
    if dataset:
        learners = [model for each in (*deleted, dataset) for model in models_of_erased(session, each)]
    else:
        learners = [model for each in deleted for model in original_models(session, each)]
    models = {*_with_files(workspace, learners), *heirs_of(workspace, session, learners)}
    return sorted(models, key=lambda model: model.id)


def stored_models(workspace: Workspace, session: Session, dataset: Dataset) -> list[Model]:
    """Return the models that have files, the oldest first, without the copies that share them."""
    return _with_files(workspace, original_models(session, dataset))


def cancel_training(session: Session, dataset: Dataset, message: str) -> None:
    """Stop a training that has read the labels already: its model could arrive after the purge."""
    is_training = Job.dataset_id == dataset.id, Job.kind == TrainJob.kind, Job.status == JobStatus.RUNNING
    session.execute(
        update(Job).where(*is_training).values(status=JobStatus.CANCELLED, finished_at=now(), message=message)
    )


def forget_training_ids(workspace: Workspace, session: Session, dataset: Dataset) -> None:
    """Take the frames that are gone off each model's list of those that it was trained on."""
    folders = [
        ModelFolder(workspace.models / str(model.folder)) for model in stored_models(workspace, session, dataset)
    ]
    frames = set(session.scalars(select(Frame.id).where(Frame.dataset_id == dataset.id))) if folders else set()
    for folder in folders:
        if (ids := folder.training_ids()) and not ids <= frames:
            folder.trial().write_training_ids(sorted(ids & frames))


def _with_files(workspace: Workspace, models: list[Model]) -> list[Model]:
    return [model for model in models if (workspace.models / str(model.folder)).exists()]
