"""Makes the pipeline's final model the one that proposes."""

import shutil
from pathlib import Path

from sqlalchemy import func, select

from annotator.db.tables import Dataset, Model, ModelOrigin, Revision
from annotator.errors import UserError
from annotator.models.activation import choose_architecture
from annotator.models.architectures import get_architecture
from annotator.models.history import load_model, new_model, sync_model
from annotator.pipeline.params import read_params
from annotator.pipeline.train import FEWEST_FOR_FINAL
from annotator.versioning.snapshots.read import Snapshot
from annotator.workspace import Workspace, snapshot_folder, weights_folder
from ml.inference.model_folder import ModelFolder
from ml.models.registry import ARCHITECTURES


def final_models(root: Path, name: str) -> list[str]:
    """Return the architectures of which the pipeline has trained a final model on the named dataset."""
    return [model for model in ARCHITECTURES if ModelFolder(weights_folder(root, name, model, None)).has_card]


def adopt_final(workspace: Workspace, dataset: Dataset, name: str | None = None) -> Model:
    """Copy a final model out of DVC's reach and propose with it: by default the chosen architecture's, or any."""
    finals = final_models(workspace.root, dataset.name)
    if not name:
        name = finals[0] if finals and dataset.architecture not in finals else dataset.architecture
    get_architecture(name)
    if name not in finals:
        raise UserError(f"{dataset.name} has no final {name} model. {_advice(workspace.root, dataset.name, name)}")
    with Snapshot(snapshot_folder(workspace.root, dataset.name)) as snapshot:
        labels = sum(len(frame.labels) for frame in snapshot.frames())
        newest = max(row.created_at for row in snapshot.revision_rows())
    model, folder = new_model(workspace, dataset, name, labels)
    try:
        shutil.copytree(weights_folder(workspace.root, dataset.name, name, None), folder, copy_function=shutil.copyfile)
        load_model(workspace, model, dataset.kind)
        sync_model(folder)
    except Exception as error:  # ONNX Runtime's errors have no common type.
        shutil.rmtree(folder, ignore_errors=True)
        raise UserError(f"The final {name} model cannot be opened ({error}). Run `dvc checkout --force`.") from error
    last_seen = select(func.max(Revision.id)).where(Revision.dataset_id == dataset.id, Revision.created_at <= newest)
    with workspace.database.writing() as session:
        model.origin = ModelOrigin.PIPELINE
        model.last_revision_id = session.scalar(last_seen) or 0
        session.add(model)
        choose_architecture(session, dataset, name)
    return model


def _advice(root: Path, dataset: str, model: str) -> str:
    params = read_params(root)
    if params.only and dataset not in params.only:
        return "`only` in params.yaml leaves it out, which takes its models away. Add it there, and run `dvc repro`."
    if model not in params.models:
        return f"Add {model} to `models` in params.yaml, and run `dvc repro`."
    return f"Run `dvc pull`, or `dvc repro` once it has {FEWEST_FOR_FINAL} labelled frames."
