"""A small vector for each frame, by which duplicates and unfamiliar frames are found."""

import cv2
import numpy as np

from ml.pupil import Array

_SIDE = 20
EMBEDDING_LENGTH = _SIDE**2
_BLUR = 1.75  # cells; what is broader is lighting, and is taken out


def embedding(frame: Array) -> Array:
    """Return a unit vector, or zeros for a blank frame. The dot product of two is their similarity."""
    small = cv2.resize(frame.astype(np.float32), (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    if np.ptp(small) <= 1e-4 * np.abs(small).max():
        return np.zeros(EMBEDDING_LENGTH, np.float16)
    detail = small - cv2.GaussianBlur(small, (0, 0), _BLUR)
    # Evening out the contrast keeps one dark pupil from making all eyes alike.
    detail /= np.sqrt(cv2.GaussianBlur(detail**2, (0, 0), 2 * _BLUR) + 0.3 * np.mean(detail**2))
    return np.asarray(detail.ravel() / np.linalg.norm(detail), np.float16)
