"""The architectures by name, and the starter. `predict` needs no more, so this imports no database."""

from typing import TYPE_CHECKING

from annotator.errors import UserError
from ml.config import STARTERS
from ml.models.registry import ARCHITECTURES, DEFAULT_MODEL, Architecture
from ml.pupil import Kind

if TYPE_CHECKING:
    from ml.inference.prediction import Proposer


def get_architecture(name: str) -> Architecture:
    if name not in ARCHITECTURES:
        raise UserError(f"There is no model named {name!r}. Choose from: {', '.join(ARCHITECTURES)}.")
    return ARCHITECTURES[name]


def load_starter(name: str, kind: Kind) -> "Proposer":
    architecture = get_architecture(name)
    if name != DEFAULT_MODEL:
        raise UserError(
            f"{name} has no starter. Train it with `annotator train --dataset NAME --model {name}`, "
            "and then predict with the same --dataset."
        )
    return architecture.load(STARTERS / kind, kind, gpu=True)
