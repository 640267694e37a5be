"""What a dataset's labels say about its model's answers, beyond what the network could learn.

Training mirrors and turns every frame, so a network cannot learn that a lab's labels all lie half a pixel to the right.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ml.inference.model_folder import ModelFolder
from ml.shapes import Array

_FEWEST_FOR_OFFSET = 12
_PRIOR = np.array([6.0, 2.0])  # how firmly the slope is held at 1 and the bias at 0, against a handful of labels


@dataclass(frozen=True)
class Calibration:
    offset: tuple[float, float] = (0, 0)  # pixels
    frame_side: float = 0  # of the frames that it was measured on; another camera's may need another
    edge_share: float = 0  # how far a shape is moved from the network's answer to the image's edge
    slope: float = 1  # of the confidence's logit
    bias: float = 0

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


def steady_offset(misses: Array) -> tuple[float, float]:
    """The middle of labels minus predictions, along each axis where it stands out from their scatter."""
    if len(misses) < _FEWEST_FOR_OFFSET:
        return 0, 0
    middle = np.median(misses, axis=0)
    scatter = 1.48 * np.median(np.abs(misses - middle), axis=0)
    offset = np.clip(misses, middle - 2 * scatter, middle + 2 * scatter).mean(axis=0)
    x, y = np.where(np.abs(offset) > 3 * scatter / math.sqrt(len(misses)), offset, 0).tolist()
    return x, y


def platt_scaling(confidences: Sequence[float], right: Sequence[bool]) -> tuple[float, float]:
    """The slope and bias under which the outcomes are likeliest."""
    inputs, start = np.array([[_logit(c), 1] for c in confidences]).reshape(-1, 2), np.array([1.0, 0])
    fitted = start.copy()
    # A quarter bounds the logistic's curvature, so these steps cannot overshoot as Newton's can.
    inverse = np.linalg.inv(inputs.T @ inputs / 4 + np.diag(_PRIOR))
    for _ in range(500):
        chances = 0.5 + 0.5 * np.tanh(inputs @ fitted / 2)
        fitted -= inverse @ (inputs.T @ (chances - np.array(right)) + _PRIOR * (fitted - start))
    return max(float(fitted[0]), 0.1), float(fitted[1])


def _logit(chance: float) -> float:
    chance = min(max(chance, 1e-3), 1 - 1e-3)
    return math.log(chance / (1 - chance))
