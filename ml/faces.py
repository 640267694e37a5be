"""Cuts the two eyes out of a face, so that a model of single eyes can work on them."""

import math
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from cv2.data import haarcascades

from ml.pupil import Array, Example, Eye, Point, Pupil

# In widths of the detector's box: where it puts the eyes, and the side of the square cut around each.
_EYE_X = {Eye.RIGHT: 0.31, Eye.LEFT: 0.69}
_EYE_Y = 0.39
_REGION = 0.36
_SEARCH_SIDES = (160, 480)  # The small picture finds a portrait's face quickly; the large, a distant one.

_detectors = threading.local()  # A cascade holds state while it runs.


@dataclass(frozen=True)
class Region:
    image: Array
    left: int
    top: int


def find_eyes(frame: Array) -> dict[Eye, Region]:
    """The eye regions of the largest face; none without a face."""
    for side in _SEARCH_SIDES:
        shrink = max(1.0, max(frame.shape) / side)
        size = max(1, round(frame.shape[1] / shrink)), max(1, round(frame.shape[0] / shrink))
        small = cv2.resize(frame.astype(np.float32), size, interpolation=cv2.INTER_AREA)
        small = cv2.normalize(small, small, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
        if len(boxes := _detector().detectMultiScale(small, 1.1, 3, minSize=(32, 32))):
            left, top, width, _ = max(boxes, key=lambda box: box[2]) * np.array(shrink)
            y = top + _EYE_Y * width
            return {eye: region_around(frame, Point(left + x * width, y), _REGION * width) for eye, x in _EYE_X.items()}
    return {}


def eye_example(frame: Array, labels: Mapping[Eye, Pupil], eye: Eye) -> Example | None:
    """One labelled eye, cut as `find_eyes` would cut it. None if neither labels nor detector place it."""
    pupil, centres = labels[eye], [label.centre for label in labels.values() if label.centre]
    if pupil.centre and len(centres) == 2:
        face_width = math.dist(*centres) / (_EYE_X[Eye.LEFT] - _EYE_X[Eye.RIGHT])
        region: Region | None = region_around(frame, pupil.centre, _REGION * face_width)
    else:
        region = find_eyes(frame).get(eye)
    return Example(region.image.copy(), pupil.moved(-region.left, -region.top)) if region else None


def region_around(frame: Array, centre: Point, side: float) -> Region:
    height, width = frame.shape
    size = max(round(side), 8)
    left = max(0, min(round(centre.x - size / 2), width - size))
    top = max(0, min(round(centre.y - size / 2), height - size))
    return Region(frame[top : top + size, left : left + size], left, top)


def _detector() -> "cv2.CascadeClassifier":
    if not hasattr(_detectors, "cascade"):
        _detectors.cascade = cv2.CascadeClassifier(str(Path(haarcascades, "haarcascade_frontalface_alt2.xml")))
    cascade: cv2.CascadeClassifier = _detectors.cascade
    return cascade
