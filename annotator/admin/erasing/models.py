"""Finds the models that learned from erased labels."""

from datetime import timedelta

from sqlalchemy import ColumnElement, func, select, update
from sqlalchemy.orm import Session

from annotator.db.erasures import erasures_of
from annotator.db.tables import Dataset, Erasure, Frame, Job, JobStatus, Model, Revision, now
from annotator.jobs.kinds import TrainJob
from annotator.models.history import model_history
from annotator.workspace import Workspace
from ml.inference.model_folder import ModelFolder


def models_trained_on(session: Session, dataset: Dataset, frames: ColumnElement[bool]) -> list[int]:
    """Return the ids of the models whose training began after the first label of these frames."""
    first = session.scalar(select(func.min(Revision.id)).join(Frame).where(frames))
    return [model.id for model in model_history(session, dataset) if first and model.last_revision_id >= first]


def models_to_purge(workspace: Workspace, session: Session, dataset: Dataset) -> list[Model]:
    """Return the models that learned from any of the dataset's erased labels and still have their files."""
    erasures = erasures_of(session, dataset)
    return [
        model for model in stored_models(workspace, session, dataset) if any(_learned(model, each) for each in erasures)
    ]


def stored_models(workspace: Workspace, session: Session, dataset: Dataset) -> list[Model]:
    """Return the models that have files, the oldest first, without the copies that share them."""
    originals = {model.folder: model for model in model_history(session, dataset)}
    stored = [model for folder, model in originals.items() if folder and (workspace.models / folder).exists()]
    return sorted(stored, key=lambda model: model.id)


def cancel_training(session: Session, dataset: Dataset) -> None:
    """Stop a training that has read the labels already: its model could arrive after the purge."""
    is_training = Job.dataset_id == dataset.id, Job.kind == TrainJob.kind, Job.status == JobStatus.RUNNING
    message = "A subject whose labels it had read was erased."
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


def _learned(model: Model, erasure: Erasure) -> bool:
    began = model.created_at - timedelta(seconds=model.seconds)
    if "models" not in erasure.frames:  # as in 0.3.0
        return began < erasure.created_at
    was_training = began < erasure.created_at < model.created_at and bool(erasure.frames["entries"])
    return was_training or model.id in erasure.frames["models"]
