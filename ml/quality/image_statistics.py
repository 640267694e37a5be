"""How bright and how sharp a frame is, on scales that mean the same for any size and depth."""

import cv2
import numpy as np

from ml.pupil import Array

_SIDE = 256  # pixels, to which a larger frame is shrunk first


def brightness(frame: Array) -> float:
    """Return the mean, from 0 to 1. A deep frame's white is the next power of two above its brightest pixel."""
    white = 255 if frame.dtype == np.uint8 else 2 ** np.ceil(np.log2(max(float(frame.max()), 1)))
    return float(np.clip(frame[::2, ::2].mean() / white, 0, 1))


def blur(frame: Array) -> float:
    """Return, from 0 to 1, how much of its edges' strength a frame keeps when it is blurred further."""
    shrink = max(1, max(frame.shape) // _SIDE)
    size = max(1, frame.shape[1] // shrink), max(1, frame.shape[0] // shrink)
    # The first blur takes out noise, which would pass for sharpness.
    small = cv2.GaussianBlur(cv2.resize(frame.astype(np.float32), size, interpolation=cv2.INTER_AREA), (5, 5), 1)
    strength = _edge_strength(small)
    return min(_edge_strength(cv2.blur(small, (7, 7))) / strength, 1) if strength else 1


def _edge_strength(image: Array) -> float:
    return cv2.norm(cv2.Sobel(image, -1, 1, 0)) + cv2.norm(cv2.Sobel(image, -1, 0, 1))
