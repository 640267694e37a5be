"""An exported model, for use from Python: ONNX files, and a card that says how to run them."""

from dataclasses import dataclass
from pathlib import Path

from ml.inference.model_folder import read_settings, write_settings
from ml.inference.prediction import Proposer
from ml.models.registry import ARCHITECTURES
from ml.pupil import Kind

_FILE = "model.json"


@dataclass(frozen=True)
class _Card:
    architecture: str
    kind: Kind


def open_model(folder: str | Path) -> Proposer:
    card = read_settings(Path(folder), _Card, _FILE)
    return ARCHITECTURES[card.architecture].load(Path(folder), card.kind)


def write_card(folder: Path, architecture: str, kind: Kind) -> None:
    write_settings(folder, _Card(architecture, kind), _FILE)
