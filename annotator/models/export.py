"""A dataset's model as a folder that stands by itself."""

import shutil
from pathlib import Path

from annotator.db.tables import Dataset, Model
from annotator.errors import UserError
from annotator.models.history import folder_of
from annotator.workspace import Workspace
from ml.portable import write_card
from ml.recipes.calibrated import forget_trial


def export_model(workspace: Workspace, dataset: Dataset, model: Model, folder: Path) -> None:
    if folder.exists():
        raise UserError(f"{folder} exists. Export the model into a new folder.")
    draft = folder.resolve().with_name(f".{folder.resolve().name}.partial")
    try:
        left_out = shutil.ignore_patterns("*.safetensors", "__pycache__")
        shutil.copytree(folder_of(workspace, model, dataset.kind), draft, ignore=left_out, dirs_exist_ok=True)
        forget_trial(draft)
        write_card(draft, model.architecture, dataset.kind)
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
