"""The regions around a face's two eyes, on which a model of single eyes works, and a Haar cascade that finds them."""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from cv2.data import haarcascades

from ml.pupil import Array, Eye, Point

# In widths of the detector's box: the middle of each eye's square, and its side. DeepPupil Net's regions, with left
# edges at 0.12 and 0.52, the top at 0.28 and a height of 0.24, are the middle two thirds of these squares.
_EYE_X = {Eye.RIGHT: 0.30, Eye.LEFT: 0.70}
_EYE_Y = 0.40
_REGION = 0.36
_SMALLEST_REGION = 8  # pixels
_BORDER = 0.15  # added around the picture, since the cascade misses a face whose forehead or chin is cut off
_LEAST_VOTES = 0.3  # A box with less than this share of the best one's votes is no face, however large.
_SEARCH_SIDES = (160, 480)  # The small picture finds a portrait's face quickly; the large, a distant one.

_per_thread = threading.local()  # A cascade holds state while it runs.


@dataclass(frozen=True)
class Region:
    image: Array
    left: int
    top: int


FaceDetector = Callable[[Array], dict[Eye, Region]]


def find_eyes_by_cascade(frame: Array) -> dict[Eye, Region]:
    """Return the eye regions of the largest face, as DeepPupil Net finds them; none without a face."""
    for side in _SEARCH_SIDES:
        shrink = max(1.0, max(frame.shape) / side)
        size = max(1, round(frame.shape[1] / shrink)), max(1, round(frame.shape[0] / shrink))
        small = cv2.resize(frame.astype(np.float32), size, interpolation=cv2.INTER_AREA)
        small = cv2.normalize(small, small, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
        border = round(_BORDER * min(size))
        small = cv2.copyMakeBorder(small, border, border, border, border, cv2.BORDER_REPLICATE)
        boxes, votes = _cascade().detectMultiScale2(small, 1.1, 3, minSize=(32, 32))
        if len(boxes):
            likely = np.array(boxes)[np.array(votes) >= _LEAST_VOTES * max(votes)]
            left, top, width = (likely[likely[:, 2].argmax(), :3] - (border, border, 0)) * shrink
            y = top + _EYE_Y * width
            return {eye: region_around(frame, Point(left + x * width, y), _REGION * width) for eye, x in _EYE_X.items()}
    return {}


def regions_at(frame: Array, right: Point, left: Point) -> dict[Eye, Region]:
    side = region_side(right, left)
    return {Eye.RIGHT: region_around(frame, right, side), Eye.LEFT: region_around(frame, left, side)}


def region_side(one: Point, other: Point) -> float:
    """Return the side of an eye's region in pixels, from both eyes' centres."""
    return max(_REGION * math.dist(one, other) / (_EYE_X[Eye.LEFT] - _EYE_X[Eye.RIGHT]), _SMALLEST_REGION)


def region_around(frame: Array, centre: Point, side: float) -> Region:
    """Cut out a square. Past the frame's edge, its last pixels are repeated."""
    size = max(round(side), _SMALLEST_REGION)
    left, top = round(centre.x - size / 2), round(centre.y - size / 2)
    offsets = np.arange(size)
    return Region(frame.take(top + offsets, axis=0, mode="clip").take(left + offsets, axis=1, mode="clip"), left, top)


def _cascade() -> "cv2.CascadeClassifier":
    if not hasattr(_per_thread, "cascade"):
        _per_thread.cascade = cv2.CascadeClassifier(str(Path(haarcascades, "haarcascade_frontalface_alt2.xml")))
    cascade: cv2.CascadeClassifier = _per_thread.cascade
    return cascade
