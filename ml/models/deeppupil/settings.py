"""The presets, and what training and prediction must agree on."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from ml.config import OptimizerConfig
from ml.geometry.window import Window, from_cells, to_cells
from ml.pupil import Array, Kind

ROWS, COLUMNS = 64, 96
BETA = 20.0  # of the soft argmax. The paper says only "big"; this leaves a true heatmap's peak 1.6 pixels wide.
_CUT_OFF = (COLUMNS - ROWS) // 2


@dataclass(frozen=True)
class Settings:
    recipe: OptimizerConfig
    stages: int = 3
    epochs: int | None = None  # in place of a number of steps
    augmented: bool = True
    # Whether rendered eyes are mixed in, for the glasses and lights that a few subjects lack.
    replay: Annotated[bool, Field(alias="rehearsed")] = True
    between_pixels: bool = True  # The centre is the soft argmax, not the hottest pixel.
    kind: Kind = Kind.FACE


PRESETS = {
    "default": Settings(OptimizerConfig(3e-3, batch_size=16)),
    "paper": Settings(
        OptimizerConfig(1e-3, batch_size=30, optimiser="adam", weight_decay=1e-4, annealed=False, clipped=False),
        epochs=15,
        augmented=False,
        replay=False,
        between_pixels=False,
    ),
}


def zoom_out(image: Array, kind: Kind) -> float:
    """Return how far to widen the window. A face's square region loses its top and bottom; a close-up is whole."""
    height, width = image.shape
    return 1 if kind == Kind.FACE else max(width, height * COLUMNS / ROWS) / max(width, height)


def cut_input(window: Window, image: Array) -> Array:
    return window.cut(image, COLUMNS)[_CUT_OFF:-_CUT_OFF]


def to_input(window: Window, point: Array) -> Array:
    return to_cells(window.from_frame(point), COLUMNS) - (0, _CUT_OFF)


def from_input(window: Window, point: Array) -> Array:
    return window.to_frame(from_cells(point + (0, _CUT_OFF), COLUMNS))  # noqa: RUF005
