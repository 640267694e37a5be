"""What training and prediction must agree on. Lengths are in window units unless they say otherwise."""

import numpy as np

from ml.geometry.window import Window, from_cells
from ml.inference.model_folder import Network
from ml.models.fast_face import layout as face_layout
from ml.pupil import Array, Kind, State

STATES = tuple(State)

FRAME_PIXELS, FRAME_CELLS = 96, 12
CROP_PIXELS, CROP_CELLS = 64, 32
NETWORKS: dict[Kind, dict[Network, tuple[int, int]]] = {
    Kind.EYE: {"detector": (FRAME_PIXELS, FRAME_PIXELS), "segmenter": (CROP_PIXELS, CROP_PIXELS)},
    Kind.FACE: face_layout.NETWORKS,
}
BATCH_VIEWS = 32  # More would not be faster, and would take memory.
TYPICAL_RADIUS, TYPICAL_EYE = 0.06, 0.25  # the pupil's radius, and half the eye's width
SMALL_EYE = 0.15  # With a smaller radius, the eye is looked at again from nearer.
_EYE_RADII = 3.8  # the side of that nearer view
_CROP_RADII = 6
_SMALLEST_CROP = 24  # frame pixels: a pupil of two or three is placed by the iris around it


def crop_window(x: float, y: float, radius: float) -> Window:
    return Window(x, y, max(_CROP_RADII * radius, _SMALLEST_CROP))


def eye_window(x: float, y: float, eye_radius: float) -> Window:
    return Window(x, y, max(_EYE_RADII * eye_radius, _SMALLEST_CROP))


def read_peaks(maps: Array) -> tuple[Array, Array, Array]:
    """Return what the hottest cell of each image's maps says: the pupil's centre, its radius, and the eye's radius."""
    side, cells = maps.shape[-1], maps[:, 0].reshape(len(maps), -1).argmax(axis=1)
    _, dx, dy, log_radius, log_eye = maps.reshape(len(maps), 5, -1)[np.arange(len(maps)), :, cells].T
    centres = from_cells(np.column_stack([cells % side + dx, cells // side + dy]), side)
    return centres, TYPICAL_RADIUS * np.exp(log_radius.clip(-3.5, 2.2)), TYPICAL_EYE * np.exp(log_eye.clip(-3, 2.2))


def sigmoid(logits: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(logits / 2))
