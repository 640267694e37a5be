"""The presets, and what training and prediction must agree on."""

from dataclasses import dataclass

from ml.config import OptimizerConfig
from ml.geometry.centres import Estimator
from ml.geometry.window import Window

_CLOSE_UP_DIAMETERS = 3
_SMALLEST_CLOSE_UP = 24  # frame pixels


@dataclass(frozen=True)
class Settings:
    recipe: OptimizerConfig
    pixels: int
    close_up: bool  # A second pass, on the pupil alone, makes up for a small input.
    centring_weight: float = 3.0
    centring_from: float = 0.3  # share of the run; until then there is no contour worth the name
    # Found from the labels when training begins:
    estimator: Estimator = Estimator.ARC
    outlines: bool = True  # False where the labels are centres alone


PRESETS = {
    "default": Settings(OptimizerConfig(2e-3), pixels=64, close_up=True),
    "paper": Settings(
        OptimizerConfig(0.01, batch_size=64, optimiser="sgd", weight_decay=1e-4, annealed=False, clipped=False),
        pixels=320,
        close_up=False,
    ),
}


def close_up(x: float, y: float, diameter: float) -> Window:
    return Window(x, y, max(_CLOSE_UP_DIAMETERS * diameter, _SMALLEST_CLOSE_UP))
