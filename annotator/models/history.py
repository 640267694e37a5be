"""Finds a dataset's models and their files, and loads them."""

import secrets
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from annotator.db.tables import Dataset, Model, ModelOrigin, ModelStatus
from annotator.durable import sync
from annotator.errors import UserError
from annotator.models.architectures import get_architecture
from annotator.workspace import Workspace
from ml.config import STARTERS
from ml.inference.model_folder import ModelFolder
from ml.models.registry import Architecture
from ml.pupil import Kind

if TYPE_CHECKING:
    from ml.inference.prediction import Proposer

_HISTORY = select(Model).where(Model.dataset_id == bindparam("dataset")).order_by(Model.id.desc())
_CURRENT = _HISTORY.where(Model.status == ModelStatus.PROMOTED).limit(1)


def model_history(session: Session, dataset: Dataset) -> list[Model]:
    """Return all of the dataset's models, the newest first, rejected and deleted ones included."""
    return list(session.scalars(_HISTORY, {"dataset": dataset.id}))


def original_models(session: Session, dataset: Dataset) -> list[Model]:
    """Return the models that have or had files, the oldest first, without the copies that share them."""
    originals = {model.folder: model for model in model_history(session, dataset) if model.folder}
    return sorted(originals.values(), key=lambda model: model.id)


def base_model(session: Session, dataset: Dataset) -> Model | None:
    """Return the inherited model that the dataset's trainings begin from, if it has one."""
    query = _CURRENT.where(Model.origin == ModelOrigin.INHERITED)
    return session.scalar(query, {"dataset": dataset.id})


def current_model(session: Session, dataset: Dataset) -> Model:
    return session.scalars(_CURRENT, {"dataset": dataset.id}).one()


def newest_model(session: Session, dataset: Dataset, name: str, include_rejected: bool = False) -> Model | None:
    """Return the newest model of the named architecture that was promoted, or if asked rejected."""
    query = _HISTORY.where(Model.status != ModelStatus.DELETED).limit(1) if include_rejected else _CURRENT
    return session.scalar(query.where(Model.architecture == name), {"dataset": dataset.id})


def named_model(workspace: Workspace, dataset: Dataset, name: str | None) -> Model:
    """Return the model that a command's --model means. Asked for by name, a rejected model is better than none."""
    with workspace.database.reading() as session:
        if name is None:
            return current_model(session, dataset)
        get_architecture(name)
        if model := newest_model(session, dataset, name) or newest_model(session, dataset, name, include_rejected=True):
            return model
    raise UserError(
        f"{name} has no starter, and is not yet trained on {dataset.name!r}. "
        f"Run `annotator train --dataset {dataset.name} --model {name}` first."
    )


def new_model(workspace: Workspace, dataset: Dataset, name: str, labels: int) -> tuple[Model, Path]:
    """Return a row that is not added yet, and the folder for its files."""
    folder = f"{dataset.name}-{name}-{secrets.token_hex(4)}"
    return Model(dataset_id=dataset.id, architecture=name, folder=folder, label_count=labels), workspace.models / folder


def sync_model(folder: Path) -> None:
    """Flush a model's files to disk. Do so before adding its row, so that a half-written model is never used."""
    for path in (*folder.rglob("*"), folder, folder.parent):
        sync(path)


def folder_of(workspace: Workspace, model: Model, kind: Kind) -> Path:
    return workspace.models / model.folder if model.folder else STARTERS / kind


def load_model(workspace: Workspace, model: Model, kind: Kind, gpu: bool = False) -> "Proposer":
    return _load(get_architecture(model.architecture), folder_of(workspace, model, kind), kind, gpu)


def existing_folder(folder: Path) -> Path:
    if not folder.is_dir():
        raise UserError(f"The model's folder {folder} is missing. Train a new one with `annotator train`.")
    return folder


@lru_cache(maxsize=8)
def _load(architecture: Architecture, folder: Path, kind: Kind, gpu: bool) -> "Proposer":
    # A GPU needs the weights, which a model that 0.3.0 exported does not have.
    return architecture.load(existing_folder(folder), kind, gpu and ModelFolder(folder).weights.exists())
