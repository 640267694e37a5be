"""Starts a dataset from another dataset's model, or from an exported one.

The dataset gets a copy of its own, which proposes at once. Its later trainings begin from that copy.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from safetensors import SafetensorError, safe_open
from sqlalchemy import select
from sqlalchemy.orm import Session

from annotator.db.tables import Dataset, Model, ModelOrigin, ModelSource
from annotator.errors import UserError
from annotator.jobs.kinds import TrainJob
from annotator.jobs.queue import cancel, last_job
from annotator.models.activation import choose_architecture
from annotator.models.ancestry import lineage_of, read_ancestors, record_ancestors, refuse_erased
from annotator.models.architectures import load_exported, read_exported_card
from annotator.models.export import copy_model, export_model
from annotator.models.history import base_model, folder_of, named_model, new_model, sync_model
from annotator.models.learned import learned_by_folder, record_learned
from annotator.workspace import Workspace
from ml.inference.model_folder import ModelFolder
from ml.models.fast.weights import has_trainable_weights
from ml.models.registry import DEFAULT_MODEL


@dataclass(frozen=True)
class TrainingStart:
    """What a training begins from. A folder is None where the inherited model has no weights that fit."""

    model: Model | None = None  # the inherited one
    fast: Path | None = None  # in place of the starter
    paper: Path | None = None  # in place of scratch

    @property
    def base(self) -> Model | None:
        """The inherited model, if the training takes anything from it."""
        return self.model if self.fast or self.paper else None


def training_start(workspace: Workspace, session: Session, dataset: Dataset, architecture: str) -> TrainingStart:
    if not (model := base_model(session, dataset)):
        return TrainingStart()
    folder = ModelFolder(folder_of(workspace, model, dataset.kind))
    fast = folder if model.architecture == DEFAULT_MODEL else folder.fast_model()
    is_same_paper = model.architecture == architecture != DEFAULT_MODEL and folder.weights.exists()
    return TrainingStart(
        model,
        fast=fast.path if has_trainable_weights(fast.path, dataset.kind) else None,
        paper=folder.path if is_same_paper else None,
    )


def start_from_dataset(workspace: Workspace, dataset: Dataset, source: Dataset, name: str | None = None) -> Model:
    """Give the dataset a copy of the source's model in use, or of its newest of the named architecture."""
    if source.id == dataset.id:
        raise UserError(f"{dataset.name} cannot start from itself. Name another dataset, or an exported folder.")
    if source.kind != dataset.kind:
        raise UserError(f"{source.name} is of kind {source.kind}, so its model is of no use for kind {dataset.kind}.")
    original = named_model(workspace, source, name)
    if not original.folder:
        raise UserError(f"{source.name} has only the starter. Train it with `annotator train --dataset {source.name}`.")
    with _inheriting(workspace, dataset, original.architecture) as (model, folder):
        export_model(workspace, source, original, folder)
        _check_files(folder, f"Model {original.id} of {source.name}")
        model.source, model.base_id = ModelSource.DATASET, original.id
    return model


def start_from_folder(workspace: Workspace, dataset: Dataset, exported: Path) -> Model:
    """Give the dataset a copy of the model that `export_model` wrote."""
    card = read_exported_card(exported, dataset.kind)
    _check_files(exported, f"The model in {exported}")
    with _inheriting(workspace, dataset, card.architecture) as (model, folder):
        copy_model(exported, folder)
        record_learned(folder, (), learned_by_folder(workspace, exported))
        record_ancestors(folder, read_ancestors(exported) or _lineage_by_networks(workspace, exported))
        model.source = ModelSource.FOLDER
    return model


@contextmanager
def _inheriting(workspace: Workspace, dataset: Dataset, architecture: str) -> Iterator[tuple[Model, Path]]:
    """Yield a new row and the folder to fill, and then put the model to work. After an error nothing is left."""
    model, folder = new_model(workspace, dataset, architecture, labels=0)
    model.origin = ModelOrigin.INHERITED
    try:
        yield model, folder
        sync_model(folder)
        with workspace.database.writing() as session:
            refuse_erased(session, read_ancestors(folder))
            session.add(model)
            choose_architecture(session, dataset, architecture)
            training = last_job(session, dataset, TrainJob)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    if training:  # If it is under way, it began from another model.
        cancel(workspace, training.id)


def _check_files(folder: Path, title: str) -> None:
    """Try the model out, so that a damaged one does not take the place of one that works."""
    load_exported(folder, title=title)
    for weights in folder.rglob(ModelFolder(folder).weights.name):
        try:
            safe_open(weights, "numpy")
        except SafetensorError as error:
            raise UserError(f"{title} is damaged: {weights.name} cannot be read ({error}). Copy it again.") from error


def _lineage_by_networks(workspace: Workspace, exported: Path) -> set[str]:
    """Return the lineage of the workspace's own model with the same networks. An export of 0.3.0 names none."""
    fingerprint = ModelFolder(exported).fingerprint()
    with workspace.database.reading() as session:
        models = session.scalars(select(Model).where(Model.folder.is_not(None))).all()
    same = (model for model in models if ModelFolder(workspace.models / str(model.folder)).fingerprint() == fingerprint)
    return {mark for model in same for mark in lineage_of(workspace, model)}
