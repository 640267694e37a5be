"""Tells a frame that was saved anew from its neighbours in a recording, which count as duplicates too."""

import cv2
import numpy as np

from ml.pupil import Array

_BLUR = 2  # pixels; it takes out the noise of compression
_MOST_DIFFERENCE = 0.02  # of the range of greys. Strong JPEG compression stays below it, and a moving pupil does not.
_LEAST_OVERLAP = 0.5  # of the smaller frame; with less, they may show two different eyes


def is_copy(frame: Array, other: Array) -> bool:
    """Return whether two frames are one picture, but for its size and compression."""
    height, width = min(frame.shape, other.shape)
    first, second = (
        cv2.resize(pixels.astype(np.float32), (width, height), interpolation=cv2.INTER_AREA)
        for pixels in (frame, other)
    )
    difference = np.abs(cv2.GaussianBlur(first - second, (0, 0), _BLUR)).max()
    return bool(difference <= _MOST_DIFFERENCE * np.ptp(first))


def is_other_cut(frame: Array, other: Array, dx: int, dy: int) -> bool:
    """Return whether two frames are overlapping cuts of one picture, if `other` begins at (dx, dy) of `frame`."""
    first, second = frame[max(dy, 0) :, max(dx, 0) :], other[max(-dy, 0) :, max(-dx, 0) :]
    height, width = np.minimum(first.shape, second.shape)
    if height * width < _LEAST_OVERLAP * min(frame.size, other.size):
        return False
    return is_copy(first[:height, :width], second[:height, :width])
