"""From the outliner's maps of coverage to a centre, an ellipse and a contour."""

import math
from dataclasses import replace

import cv2
import numpy as np

from ml.fast.layout import CROP_CELLS
from ml.pupil import Array, Contour, Ellipse, Point, Pupil
from ml.window import Window, from_cells, to_cells

_RAYS = 32
_RAY_STEP = 0.5  # cells
_DIRECTIONS = np.exp(2j * np.pi * np.arange(_RAYS) / _RAYS)
_RAY_POINTS = np.outer(_DIRECTIONS, np.arange(0, CROP_CELLS * 0.6, _RAY_STEP)).astype(np.complex64)
_PLACES = from_cells(np.arange(CROP_CELLS), CROP_CELLS)
_SAME_CENTRE = 0.04  # of the diameter; nearer than this, the ellipse is moved onto the centre


def read_shape(crop: Window, whole: Array, visible: Array, lean: Array) -> Pupil:
    middle, rim = _rim(whole)
    centre, ellipse = Point(*crop.to_frame(middle + lean).tolist()), Ellipse.through(crop.to_frame(rim))
    if not ellipse or max(ellipse.rx, ellipse.ry) > crop.side:
        return Pupil(centre=centre)
    if math.dist(centre, ellipse.centre) < _SAME_CENTRE * 2 * math.sqrt(ellipse.rx * ellipse.ry):
        ellipse = replace(ellipse, cx=centre.x, cy=centre.y)
    return Pupil(None, centre, ellipse, Contour.through(crop.to_frame(_rim(visible)[1])))


def _rim(coverage: Array) -> tuple[Array, Array]:
    """A map's centroid, and where rays from there fall to half its height, in window units."""
    weights = coverage.astype(np.float64) ** 2 + 1e-30
    middle = np.array([weights.sum(axis=0) @ _PLACES, weights.sum(axis=1) @ _PLACES]) / weights.sum()
    start = complex(*to_cells(middle, CROP_CELLS))
    places = (_RAY_POINTS + start).view(np.float32).reshape(*_RAY_POINTS.shape, 2)
    profiles = cv2.remap(coverage, places, None, cv2.INTER_LINEAR)
    profiles -= profiles[0, 0] / 2 + 1e-9
    profiles[:, -1] = -1
    outside = np.maximum((profiles < 0).argmax(axis=1), 1)
    rays = np.arange(_RAYS)
    before, after = np.maximum(profiles[rays, outside - 1], 1e-9), np.minimum(profiles[rays, outside], 0)
    rim = start + _DIRECTIONS * _RAY_STEP * (outside - 1 + before / (before - after))
    return middle, from_cells(np.column_stack([rim.real, rim.imag]), CROP_CELLS)
