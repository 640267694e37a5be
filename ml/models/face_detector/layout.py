"""What training and prediction must agree on. A face is a `Window` that shows it upright, in the middle."""

import cmath
import math

import numpy as np

from ml.geometry.window import Window, from_cells
from ml.inference.model_folder import Network
from ml.pupil import Array

EyePair = tuple[complex, complex]  # the right eye and the left

FRAME_PIXELS, FACE_PIXELS = 96, 64
NETWORKS: dict[Network, tuple[int, int]] = {"face_detector": (FRAME_PIXELS, FRAME_PIXELS)}
ZOOMS = (1, 2, 4)  # A frame is searched at these multiples of `FRAME_PIXELS`, until a face is found.
TYPICAL_SPAN = 4.0  # cells between the eyes
_FACE_SPANS = 3.6  # a face's window, in distances between the eyes
_BELOW_EYES = 0.3


def span_of(eyes: EyePair) -> float:
    return abs(eyes[1] - eyes[0])


def distance(eyes: EyePair, truth: EyePair) -> float:
    """Return how far the worse eye is from its place, as a share of the distance between the eyes."""
    return max(abs(eyes[0] - truth[0]), abs(eyes[1] - truth[1])) / span_of(truth)


def face_window(right: complex, left: complex) -> Window:
    span = left - right
    middle = (left + right) / 2 + 1j * _BELOW_EYES * span
    return Window(middle.real, middle.imag, _FACE_SPANS * abs(span), cmath.phase(span))


def read_eyes(maps: Array, cell: int, window: Window) -> EyePair:
    """Return the eyes, in the frame, that one cell of the network's maps points to."""
    cells = maps.shape[-1]
    _, dx, dy, log_span, roll = maps.reshape(5, -1)[:, cell].tolist()
    middle = complex(cell % cells + dx, cell // cells + dy)
    half = cmath.rect(TYPICAL_SPAN / 2 * math.exp(min(max(log_span, -2), 2)), roll)
    points = np.array([middle - half, middle + half]).view(float).reshape(2, 2)
    right, left = window.to_frame(from_cells(points, cells)).view(complex).ravel().tolist()
    return right, left
