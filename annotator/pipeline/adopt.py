"""Puts the pipeline's final model to work in the labelling loop."""

import shutil
from pathlib import Path

from sqlalchemy import func, select

from annotator.db.tables import Dataset, Model, Revision
from annotator.errors import UserError
from annotator.models.activation import choose_architecture
from annotator.models.history import get_architecture, load_model, new_model, sync_model
from annotator.pipeline.params import read_params
from annotator.pipeline.train import FEWEST_FOR_FINAL
from annotator.versioning.snapshots.read import Snapshot
from annotator.workspace import Workspace, snapshot_folder, weights_folder
from ml.models.registry import ARCHITECTURES


def final_models(root: Path, name: str) -> list[str]:
    return [model for model in ARCHITECTURES if (weights_folder(root, name, model, None) / "model.json").exists()]


def adopt_final(workspace: Workspace, dataset: Dataset, name: str | None = None) -> Model:
    """By default of the dataset's chosen sort, or else the first there is. It is copied, out of DVC's reach."""
    finals = final_models(workspace.root, dataset.name)
    name = name or next((each for each in (dataset.architecture, *finals) if each in finals), dataset.architecture)
    get_architecture(name)
    if name not in finals:
        raise UserError(f"{dataset.name} has no final {name} model. {_why_none(workspace.root, dataset.name, name)}")
    with Snapshot(snapshot_folder(workspace.root, dataset.name)) as snapshot:
        labels = sum(len(frame.labels) for frame in snapshot.frames())
        newest = max(row.created_at for row in snapshot.revision_rows())
    model, folder = new_model(workspace, dataset, name, labels)
    try:
        shutil.copytree(weights_folder(workspace.root, dataset.name, name, None), folder, copy_function=shutil.copyfile)
        load_model(workspace, model, dataset.kind)
        sync_model(folder)
    except Exception as error:  # ONNX Runtime's have no common type.
        shutil.rmtree(folder, ignore_errors=True)
        raise UserError(f"The final {name} model cannot be opened ({error}). Run `dvc checkout --force`.") from error
    seen = select(func.max(Revision.id)).where(Revision.dataset_id == dataset.id, Revision.created_at <= newest)
    with workspace.database.writing() as session:
        model.last_revision_id, model.verdict = session.scalar(seen) or 0, "The pipeline's final model."
        session.add(model)
        choose_architecture(session, dataset, name)
    return model


def _why_none(root: Path, name: str, model: str) -> str:
    params = read_params(root)
    if params.only and name not in params.only:
        return "`only` in params.yaml leaves it out, which takes its models away. Add it there, and run `dvc repro`."
    if model not in params.models:
        return f"Add {model} to `models` in params.yaml, and run `dvc repro`."
    return f"Run `dvc pull`, or `dvc repro` once it has {FEWEST_FOR_FINAL} labelled frames."
