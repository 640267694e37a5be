"""Merges models that were adapted from the same start, by averaging their weights."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from ml.inference.model_folder import ModelFolder


def average_weights(folders: Sequence[Path], target: Path) -> None:
    """Write the mean of the models' weights into `target`, for a training to go on from."""
    models = [load_file(ModelFolder(folder).weights) for folder in folders]
    mean = {
        key: np.asarray(np.mean([model[key] for model in models], axis=0, dtype=np.float64), weights.dtype)
        for key, weights in models[0].items()
    }
    save_file(mean, ModelFolder(target).weights)
