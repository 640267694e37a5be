"""From the segmenter's maps of coverage to a centre, an ellipse and a contour."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from ml.geometry.ellipses import fit_ellipse
from ml.geometry.window import Window, cut_all, from_cells, to_cells
from ml.inference.runners import Runner
from ml.models.fast.layout import CROP_CELLS, CROP_PIXELS, crop_window
from ml.pupil import Array, Ellipse, Point, Polygon, Pupil, State

_RAYS = 32
_RAY_STEP = 0.5  # cells
_DIRECTIONS = np.exp(2j * np.pi * np.arange(_RAYS) / _RAYS)
_RAY_POINTS = np.outer(_DIRECTIONS, np.arange(0, CROP_CELLS * 0.6, _RAY_STEP)).astype(np.complex64)
_SAME_CENTRE = 0.04  # of the diameter; nearer than this, the ellipse is moved onto the centre


@dataclass(frozen=True)
class Segmentation:
    """What the segmenter made of one crop. Each shape is worked out when first needed, and most never are."""

    image: Array
    crop: Window
    log_whole: Array
    log_visible: Array
    offset: Array
    state_logits: Array
    confidence: float

    @cached_property
    def centre(self) -> Point:
        return Point(*self.crop.to_frame(self._middle + self.offset).tolist())

    @cached_property
    def ellipse(self) -> Ellipse | None:
        found = fit_ellipse(self.crop.to_frame(_rim(self.log_whole, self._middle)))
        if not found or max(found.rx, found.ry) > self.crop.side:
            return None
        near = math.dist(self.centre, found.centre) < _SAME_CENTRE * found.diameter
        return Ellipse(*self.centre, found.rx, found.ry, found.angle) if near else found

    def pupil(self, state: State) -> Pupil:
        if state != State.OPEN or not self.ellipse:
            return Pupil(state, self.centre)
        contour = self.crop.to_frame(_rim(self.log_visible, _centroid(self.log_visible)))
        return Pupil(state, self.centre, self.ellipse, Polygon.from_numbers(contour))

    def better_crop(self) -> Window | None:
        """Return another crop if the pupil turned out to fit this one badly."""
        if not (found := self.ellipse):
            return None
        fitting = crop_window(found.cx, found.cy, found.diameter / 2)
        return fitting if self.crop.differs_from(fitting, zoom=0.25) else None

    @cached_property
    def _middle(self) -> Array:
        return _centroid(self.log_whole)


def segment(segmenter: Runner, views: Sequence[tuple[Array, Window]]) -> list[Segmentation]:
    if not views:
        return []
    whole, visible, offsets, logits, right = segmenter(cut_all(views, CROP_PIXELS))
    confidences = (0.5 + 0.5 * np.tanh(right / 2)).tolist()
    outputs = zip(whole, visible, offsets, logits, confidences, strict=True)
    return [Segmentation(*view, *output) for view, output in zip(views, outputs, strict=True)]


def softmax(logits: Array) -> Array:
    weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def _centroid(log_coverage: Array) -> Array:
    """Return the centroid in window units, weighted as in training."""
    moments = cv2.moments(np.exp(2 * (log_coverage - log_coverage.max())))
    return from_cells(np.array([moments["m10"], moments["m01"]]) / moments["m00"], CROP_CELLS)


def _rim(log_coverage: Array, middle: Array) -> Array:
    """Return where rays from a map's middle fall to half its height there, in window units."""
    start = complex(*to_cells(middle, CROP_CELLS))
    points = (_RAY_POINTS + start).view(np.float32).reshape(*_RAY_POINTS.shape, 2)
    profiles = cv2.remap(np.exp(log_coverage), points, None, cv2.INTER_LINEAR)
    profiles -= profiles[0, 0] / 2 + 1e-9
    profiles[:, -1] = -1
    outside = np.maximum((profiles < 0).argmax(axis=1), 1)
    rays = np.arange(_RAYS)
    before, after = np.maximum(profiles[rays, outside - 1], 1e-9), np.minimum(profiles[rays, outside], 0)
    rim = start + _DIRECTIONS * _RAY_STEP * (outside - 1 + before / (before - after))
    return from_cells(np.column_stack([rim.real, rim.imag]), CROP_CELLS)
