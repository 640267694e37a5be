"""Which model proposes for a dataset, and where its files are."""

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from annotator.errors import UserError
from annotator.records.tables import Dataset, Model
from annotator.workspace import Workspace
from ml.registry import ARCHITECTURES, DEFAULT_MODEL, STARTER, Architecture

if TYPE_CHECKING:
    from ml.prediction import EyeModel

_NEWEST = (
    select(Model).where(Model.dataset_id == bindparam("dataset")).order_by(Model.id.desc()).limit(bindparam("count"))
)


def get_architecture(name: str) -> Architecture:
    if name not in ARCHITECTURES:
        raise UserError(f"There is no model named {name!r}. Choose from: {', '.join(ARCHITECTURES)}.")
    return ARCHITECTURES[name]


def model_history(session: Session, dataset: Dataset, count: int = 10) -> list[Model]:
    """The newest first."""
    return list(session.scalars(_NEWEST, {"dataset": dataset.id, "count": count}))


def current_model(session: Session, dataset: Dataset) -> Model:
    return model_history(session, dataset, 1)[0]


def newest_model(session: Session, dataset: Dataset, name: str) -> Model | None:
    return session.scalar(_NEWEST.where(Model.architecture == name), {"dataset": dataset.id, "count": 1})


def trained_model(session: Session, dataset: Dataset, name: str) -> Model:
    get_architecture(name)
    if model := newest_model(session, dataset, name):
        return model
    raise UserError(
        f"{name} has no starter, and is not yet trained on {dataset.name!r}. "
        f"Run `annotator train --dataset {dataset.name} --model {name}` first."
    )


def load_starter(name: str) -> "EyeModel":
    architecture = get_architecture(name)
    if name != DEFAULT_MODEL:
        raise UserError(
            f"{name} has no starter. Train it with `annotator train --dataset NAME --model {name}`, "
            "and then predict with the same --dataset."
        )
    return architecture.load(STARTER, gpu=True)


def load_model(workspace: Workspace, model: Model, gpu: bool = False) -> "EyeModel":
    architecture = get_architecture(model.architecture)
    return _load(architecture, workspace.models / model.folder if model.folder else STARTER, gpu)


@lru_cache(maxsize=8)
def _load(architecture: Architecture, folder: Path, gpu: bool) -> "EyeModel":
    if not folder.is_dir():
        raise UserError(f"The model's folder {folder} is missing. Train a new one with `annotator train`.")
    return architecture.load(folder, gpu)
