"""What training and prediction must agree on. Lengths are in window units unless they say otherwise."""

import numpy as np

from ml.geometry.window import Window, from_cells
from ml.inference.model_folder import Network
from ml.models.fast_face import layout as face_layout
from ml.pupil import Array, Kind, State

STATES = tuple(State)

FRAME_PIXELS, FRAME_CELLS = 96, 24
CROP_PIXELS, CROP_CELLS = 64, 32
NETWORKS: dict[Kind, dict[Network, tuple[int, int]]] = {
    Kind.EYE: {"detector": (FRAME_PIXELS, FRAME_PIXELS), "segmenter": (CROP_PIXELS, CROP_PIXELS)},
    Kind.FACE: face_layout.NETWORKS,
}
TYPICAL_RADIUS = 0.06
_CROP_RADII = 6
_SMALLEST_CROP = 24  # frame pixels: a pupil of two or three is placed by the iris around it


def crop_window(x: float, y: float, radius: float) -> Window:
    return Window(x, y, max(_CROP_RADII * radius, _SMALLEST_CROP))


def read_peaks(maps: Array) -> tuple[Array, Array]:
    """Return the centre and the radius that the detector gives for each image, at its hottest cell."""
    cells = maps[:, 0].reshape(len(maps), -1).argmax(axis=1)
    _, dx, dy, log_radius = maps.reshape(len(maps), 4, -1)[np.arange(len(maps)), :, cells].T
    centres = from_cells(np.column_stack([cells % FRAME_CELLS + dx, cells // FRAME_CELLS + dy]), FRAME_CELLS)
    return centres, TYPICAL_RADIUS * np.exp(np.clip(log_radius, -3, 2))
