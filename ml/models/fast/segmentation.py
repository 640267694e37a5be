"""From the segmenter's maps of coverage to centres, ellipses and contours, a batch at a time."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from ml.geometry.ellipses import moment_ellipses
from ml.geometry.window import View, Window, cut_all, to_frames
from ml.inference.runners import Runner
from ml.models.fast.layout import BATCH_VIEWS, CROP_CELLS, CROP_PIXELS, crop_window, sigmoid
from ml.parallel import chunks
from ml.pupil import Array, Ellipse, Point, Polygon, Pupil, State

_RAYS = 32
_RAY_STEP = 0.75  # cells
_DIRECTIONS = np.exp(2j * np.pi * np.arange(_RAYS) / _RAYS).astype(np.complex64)
_RAY_POINTS = np.outer(_DIRECTIONS, np.arange(0, CROP_CELLS * 0.5, _RAY_STEP, dtype=np.float32))
_CELLS = np.indices((CROP_CELLS, CROP_CELLS), np.float32).reshape(2, -1)[::-1].copy()  # x and y
_SUBCELLS = 1024  # On this grid float32 adds a map's offset exactly, so its place in the batch changes nothing.
_SAME_CENTRE = 0.04  # of the diameter; nearer than this, the ellipse is moved onto the centre
_SMALLEST_RADIUS = 0.1  # pixels


class Segmentation(NamedTuple):
    """What the segmenter made of one crop."""

    image: Array
    crop: Window
    centre: Point
    ellipse: Ellipse
    log_visible: Array
    state_logits: Array
    confidence: float

    def moved(self, dx: float, dy: float) -> "Segmentation":
        crop = replace(self.crop, x=self.crop.x + dx, y=self.crop.y + dy)
        return self._replace(crop=crop, centre=self.centre.moved(dx, dy), ellipse=self.ellipse.moved(dx, dy))

    def grown(self, factor: float) -> "Segmentation":
        """Return it larger about its centre."""
        (x, y), shape, crop = self.centre, self.ellipse, self.crop
        cx, cy = x + factor * (shape.cx - x), y + factor * (shape.cy - y)
        crop = replace(crop, x=x + factor * (crop.x - x), y=y + factor * (crop.y - y), side=factor * crop.side)
        return self._replace(crop=crop, ellipse=Ellipse(cx, cy, factor * shape.rx, factor * shape.ry, shape.angle))

    def fitting_crop(self) -> Window:
        return crop_window(self.ellipse.cx, self.ellipse.cy, self.ellipse.diameter / 2)


def segment(segmenter: Runner, views: Sequence[View]) -> list[Segmentation]:
    results = []
    for batch in chunks(views, BATCH_VIEWS):
        crops = [crop for _, crop in batch]
        log_whole, log_visible, offsets, logits, right = segmenter(cut_all(batch, CROP_PIXELS))
        middles, rims = _middles_and_rims(log_whole)
        centres = to_frames(crops, (middles + offsets @ [1, 1j])[:, None])[:, 0]
        shapes = moment_ellipses(to_frames(crops, rims))
        shapes[:, 2:4] = np.maximum(shapes[:, 2:4], _SMALLEST_RADIUS)
        outputs = zip(
            batch, centres.tolist(), shapes.tolist(), log_visible, logits, sigmoid(right).tolist(), strict=True
        )
        for (image, crop), centre, (x, y, rx, ry, angle), *others in outputs:
            if abs(centre - complex(x, y)) < _SAME_CENTRE * 2 * math.sqrt(rx * ry):
                x, y = centre.real, centre.imag
            results.append(
                Segmentation(image, crop, Point(centre.real, centre.imag), Ellipse(x, y, rx, ry, angle), *others)
            )
    return results


def open_pupils(segmentations: Sequence[Segmentation]) -> list[Pupil]:
    """Trace the visible outlines, which only the chosen segmentations need."""
    pupils = []
    for batch in chunks(segmentations, BATCH_VIEWS):
        _, rims = _middles_and_rims(np.array([each.log_visible for each in batch]))
        contours = to_frames([each.crop for each in batch], rims).view(float)
        for each, contour in zip(batch, contours, strict=True):
            pupils.append(Pupil(State.OPEN, each.centre, each.ellipse, Polygon.from_numbers(contour)))
    return pupils


def _middles_and_rims(log_coverage: Array) -> tuple[Array, Array]:
    """Return each map's centroid, weighted as in training, and where rays from it fall to half the map's height there.

    Both are complex numbers in window units.
    """
    count = len(log_coverage)
    flat = log_coverage.reshape(count, -1)
    coverage = np.exp(flat - flat.max(axis=1, keepdims=True))
    weights = coverage * coverage
    x, y = np.einsum("nc,ac->an", weights, _CELLS) / weights.sum(axis=1)
    starts = x + 1j * y
    # The maps are sampled as one tall image, within which no ray may leave its own map.
    points = (_RAY_POINTS + starts[:, None, None]).view(np.float32).clip(0, CROP_CELLS - 1)
    points = np.round(points * _SUBCELLS) / _SUBCELLS
    points[..., 1::2] += np.arange(0, count * CROP_CELLS, CROP_CELLS, dtype=np.float32)[:, None, None]
    profiles = cv2.remap(coverage.reshape(-1, CROP_CELLS), points.reshape(count * _RAYS, -1, 2), None, cv2.INTER_LINEAR)
    profiles -= profiles[:, :1] / 2 + np.float32(1e-9)
    profiles[:, -1] = -1
    outside = np.maximum((profiles < 0).argmax(axis=1), 1)
    rays = np.arange(len(profiles))
    before, after = np.maximum(profiles[rays, outside - 1], 1e-9), np.minimum(profiles[rays, outside], 0)
    lengths = _RAY_STEP * (outside - 1 + before / (before - after)).reshape(count, _RAYS)
    middles = (starts + (0.5 + 0.5j)) / CROP_CELLS - (0.5 + 0.5j)
    return middles, middles[:, None] + _DIRECTIONS * lengths / CROP_CELLS
