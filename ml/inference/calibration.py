"""What a dataset's labels say about its model's predictions, beyond what the network could learn.

Training mirrors and turns every frame, so a network cannot learn that a lab's labels all lie half a pixel to the right.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ml.inference.model_folder import ModelFolder
from ml.pupil import Array

FEWEST_FOR_OFFSET = 4  # labels
_LEAST_SCATTER = 0.25  # pixels; a few labels may agree more closely by chance
_STANDARD_ERRORS = 1.5  # below which an offset is taken for chance
_MAD_TO_DEVIATION = 1.48
# The line turns about a high confidence. People label the doubtful frames first, and those say little of the sure ones.
PIVOT = 3.0  # a logit, of 0.95
_PRIOR_MEAN = np.array([1.0, PIVOT])  # the slope, and the line's height there
_PRIOR_PRECISION = np.array([12.0, 1.0])  # how firmly they are held there, against a handful of labels
_LEAST_SLOPE = 0.1
_ITERATIONS = 500


@dataclass(frozen=True)
class Calibration:
    offset: tuple[float, float] = (0, 0)  # pixels
    frame_side: float = 0  # of the frames that it was measured on; another camera's may need another
    edge_share: float = 0  # how far a shape is moved from the network's prediction to the image's edge
    slope: float = 1  # of the confidence's logit
    bias: float = 0
    edge_size: float = 0  # a label's diameter over that of the image's edge; at 0, recordings keep the network's size

    def suits(self, side: int) -> bool:
        return 0.8 <= self.frame_side / side <= 1.25

    def offset_on(self, frame: Array) -> tuple[float, float]:
        return self.offset if self.suits(max(frame.shape)) else (0, 0)

    def calibrated(self, confidence: float) -> float:
        return round(0.5 + 0.5 * math.tanh((self.slope * _logit(confidence) + self.bias) / 2), 3)


def read_calibration(folder: Path) -> Calibration:
    files = ModelFolder(folder)
    return files.read_calibration(Calibration) if files.is_trained else Calibration()


def write_calibration(folder: Path, calibration: Calibration) -> None:
    ModelFolder(folder).write_calibration(calibration)


def steady_offset(residuals: Array) -> tuple[float, float]:
    """Return the middle of labels minus predictions, along each axis shrunk by the part that chance explains."""
    if len(residuals) < FEWEST_FOR_OFFSET:
        return 0, 0
    middle = np.median(residuals, axis=0)
    scatter = _MAD_TO_DEVIATION * np.median(np.abs(residuals - middle), axis=0)
    offset = np.clip(residuals, middle - 2 * scatter, middle + 2 * scatter).mean(axis=0)
    chance = _STANDARD_ERRORS * np.maximum(scatter, _LEAST_SCATTER) / math.sqrt(len(residuals))
    x, y = (offset * (1 - (chance / np.maximum(np.abs(offset), chance)) ** 2)).tolist()
    return x, y


def platt_scaling(confidences: Sequence[float], right: Sequence[bool]) -> tuple[float, float]:
    """Return the slope and bias that are likeliest, given the outcomes and the prior."""
    inputs = np.array([(_logit(confidence) - PIVOT, 1) for confidence in confidences]).reshape(-1, 2)
    # Newton's method with the loss's greatest curvature, which cannot overshoot. Importing SciPy would take longer.
    curvature = inputs.T @ inputs / 4 + np.diag(_PRIOR_PRECISION)
    outcomes, fitted = np.array(right, float), _PRIOR_MEAN
    for _ in range(_ITERATIONS):
        chances = 0.5 + 0.5 * np.tanh(inputs @ fitted / 2)
        gradient = inputs.T @ (chances - outcomes) + _PRIOR_PRECISION * (fitted - _PRIOR_MEAN)
        fitted = fitted - np.linalg.solve(curvature, gradient)
    slope, height = np.maximum(fitted, (_LEAST_SLOPE, -np.inf)).tolist()
    return slope, height - slope * PIVOT


def _logit(chance: float) -> float:
    chance = min(max(chance, 1e-3), 1 - 1e-3)
    return math.log(chance / (1 - chance))
