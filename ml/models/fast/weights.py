"""Whether a `fast` model can be trained further. This needs no torch."""

from pathlib import Path

from safetensors import SafetensorError, safe_open

from ml.config import STARTERS
from ml.inference.model_folder import ModelFolder
from ml.pupil import Kind


def has_trainable_weights(folder: Path, kind: Kind) -> bool:
    """Return whether the folder has weights, and of this release's networks. A model runs without them."""
    try:
        return _shapes(STARTERS / kind).items() <= _shapes(folder).items()
    except (FileNotFoundError, SafetensorError):
        return False


def _shapes(folder: Path) -> dict[str, list[int]]:
    with safe_open(ModelFolder(folder).weights, "numpy") as weights:
        return {key: weights.get_slice(key).get_shape() for key in weights.keys()}  # noqa: SIM118  (It is no dict.)
