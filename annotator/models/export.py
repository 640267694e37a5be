"""Exports a dataset's model as a folder that runs without the workspace, and that another dataset can start from."""

import shutil
from pathlib import Path

from annotator.db.tables import Dataset, Model
from annotator.errors import UserError
from annotator.models.ancestry import lineage_of, record_ancestors, refuse_erased
from annotator.models.history import existing_folder, folder_of
from annotator.models.known_rigs import default_regions
from annotator.models.learned import learned_by_model, record_learned
from annotator.workspace import Workspace
from ml.inference.default_regions import write_default_regions
from ml.inference.model_folder import ModelFolder

_MODEL_SUFFIXES = (".json", ".onnx", ".safetensors")


def export_model(workspace: Workspace, dataset: Dataset, model: Model, folder: Path) -> None:
    if folder.exists():
        raise UserError(f"{folder} exists. Export the model into a new folder.")
    draft = folder.resolve().with_name(f".{folder.resolve().name}.partial")
    try:
        copy_model(existing_folder(folder_of(workspace, model, dataset.kind)), draft)
        record_learned(draft, (), learned_by_model(workspace, model))
        record_ancestors(draft, lineage := lineage_of(workspace, model))
        ModelFolder(draft).write_card(model.architecture, dataset.kind)
        with workspace.database.reading() as session:
            refuse_erased(session, lineage)
            write_default_regions(draft, default_regions(session, dataset))
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def copy_model(source: Path, target: Path) -> None:
    """Copy a model's files, without those that mean something only in its own dataset."""
    for file in list(source.rglob("*")):
        if file.suffix in _MODEL_SUFFIXES and file.is_file():
            copy = target / file.relative_to(source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
    ModelFolder(target).forget_trial()
