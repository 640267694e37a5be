"""Opens an exported model, for use from Python."""

from pathlib import Path

from ml.inference.model_folder import ModelFolder
from ml.inference.prediction import Proposer
from ml.models.registry import ARCHITECTURES


def open_model(folder: str | Path) -> Proposer:
    card = ModelFolder(Path(folder)).read_card()
    return ARCHITECTURES[card.architecture].load(Path(folder), card.kind)
