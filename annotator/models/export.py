"""Exports a dataset's model as a folder that runs without the workspace."""

import shutil
from pathlib import Path

from annotator.db.tables import Dataset, Model
from annotator.errors import UserError
from annotator.models.history import folder_of
from annotator.workspace import Workspace
from ml.inference.model_folder import ModelFolder


def export_model(workspace: Workspace, dataset: Dataset, model: Model, folder: Path) -> None:
    if folder.exists():
        raise UserError(f"{folder} exists. Export the model into a new folder.")
    draft = folder.resolve().with_name(f".{folder.resolve().name}.partial")
    try:
        exported = ModelFolder(folder_of(workspace, model, dataset.kind)).copy_for_inference(draft)
        exported.write_card(model.architecture, dataset.kind)
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
