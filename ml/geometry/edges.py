"""Moves an ellipse onto the nearest edge in the image, with no model involved."""

import math

import cv2
import numpy as np

from ml.geometry.ellipses import fit_ellipse
from ml.geometry.window import Window, to_cells
from ml.shapes import Array, Ellipse

_PIXELS = 128  # of the resampled neighbourhood, which is four radii wide
_RAYS = 72
_REACHES = (0.4, 0.2, 0.12)  # how far each round looks, as a share of the radius
_SAMPLES = 41
_TRIALS = 40
_TOLERANCE = 0.04  # of the radius


def snap(image: Array, ellipse: Ellipse) -> Ellipse:
    """Parts of the rim that disagree with the rest, such as a lid's or a glint's edge, are ignored."""
    window = Window(ellipse.cx, ellipse.cy, 4 * max(ellipse.rx, ellipse.ry, 2))
    near = cv2.GaussianBlur(window.cut(image, _PIXELS), (0, 0), max(1.0, 0.6 * _PIXELS / window.side))
    for reach in _REACHES:
        scales = np.linspace(1 - reach, 1 + reach, _SAMPLES)
        spokes = ellipse.outline(_RAYS) - ellipse.centre
        places = to_cells(window.from_frame(ellipse.centre + spokes[:, None] * scales[:, None]), _PIXELS)
        profiles = cv2.remap(near, places.astype(np.float32), None, cv2.INTER_CUBIC)
        steps, strengths = steepest(profiles)
        points = ellipse.centre + spokes * np.interp(steps, np.arange(_SAMPLES), scales)[:, None]
        ellipse = _fit_most(points[strengths > 0.25 * np.median(strengths)], ellipse)
    return ellipse


def steepest(profiles: Array) -> tuple[Array, Array]:
    """Where each ray changes most, and how much, in the sense that most rays share: a pupil may be the brighter.

    The last two axes are one pupil's rays, and the samples along each.
    """
    ends = np.median(profiles[..., [0, -1]], axis=-2, keepdims=True)
    sense = np.where(ends[..., 1:] < ends[..., :1], np.float32(-1), np.float32(1))
    inside, outside = sense * ends[..., :1], sense * ends[..., 1:]
    # Capped at the iris's grey, a glint or a lid is no stronger an edge than the pupil's own.
    slopes = np.gradient(np.minimum(sense * profiles, outside + 0.3 * (outside - inside)), axis=-1)
    peaks = slopes[..., 1:-1].argmax(axis=-1) + 1
    before, at, after = np.moveaxis(np.take_along_axis(slopes, peaks[..., None] + np.arange(-1, 2), axis=-1), -1, 0)
    return peaks + np.clip((after - before) / (2 * np.maximum(2 * at - before - after, 1e-9)), -1, 1), at


def _fit_most(points: Array, start: Ellipse) -> Ellipse:
    """The ellipse near `start` that most of the points lie on."""
    rng, size = np.random.default_rng(0), math.sqrt(start.rx * start.ry)

    def fitted(some: Array) -> Ellipse:
        found = fit_ellipse(some) if len(some) >= 5 else None
        plausible = found and start.reach(found.centre) < 0.6 and 0.5 < math.sqrt(found.rx * found.ry) / size < 1.6
        return found if found and plausible else start

    def misses(candidate: Ellipse) -> Array:
        return np.asarray(np.minimum(np.abs(candidate.reach(points) - 1) / _TOLERANCE, 1))

    best = min((fitted(rng.permutation(points)[:6]) for _ in range(_TRIALS)), key=lambda e: (misses(e) ** 2).sum())
    return fitted(points[misses(best) < 1])
