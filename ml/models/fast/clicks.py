"""The pupils that a person may have clicked in."""

import math
from dataclasses import replace

import numpy as np

from ml.geometry.window import Window
from ml.inference.priors import Prior
from ml.inference.runners import Runner
from ml.metrics.scores import GOOD_ERROR
from ml.models.fast import layout
from ml.models.fast.candidates import recentre
from ml.models.fast.detection import detect
from ml.models.fast.segmentation import Segmentation, open_pupils, segment
from ml.pupil import Array, Point, Pupil, State

_SMALLEST_RADIUS, _RADIUS_STEP = 0.004, 1.35  # of the frame's side, and from one crop to the next
_VIEW_RADII = 14  # the side of a view in which the detector judges a pupil of that radius
_MOST_FITS = 4
_SAME_PLACE, _SAME_SIZE = 0.15, math.log(1.25)  # diameters; log ratio
_ZOOMS = (0.9, 1.1, 1.35)  # A fit's centre is averaged over these, mirrored and not.
_CLICK_SPREAD = 0.125  # diameters, along each axis, of a click in the pupil's inner half
_CONFIDENT = 0.9
_UNDETECTED = 0.3  # the weight of a shape that the detector, which sees the whole eye, does not take for its pupil


def fits_at(detector: Runner, segmenter: Runner, image: Array, point: Point, prior: Prior | None) -> list[Pupil]:
    """Return distinct shapes that hold the point, of those seen at every scale, the likeliest first."""
    side = max(image.shape)
    radii = np.exp(np.arange(math.log(max(_SMALLEST_RADIUS * side, 3)), math.log(side / 2 + 4), math.log(_RADIUS_STEP)))
    found = segment(segmenter, [(image, layout.crop_window(*point, radius)) for radius in radii.tolist()])
    around = [each for each in recentre(segmenter, recentre(segmenter, found)) if each.ellipse.reach(point) < 1]
    views = [(image, Window(*each.centre, min(_VIEW_RADII * each.ellipse.diameter / 2, side))) for each in around]
    merits = []
    for each, detection in zip(around, detect(detector, views), strict=True):
        misfit = math.dist(detection.centre, each.centre) / each.ellipse.diameter
        misfit += abs(math.log(2 * detection.radius / each.ellipse.diameter))
        merit = (0.05 + each.confidence) * (_UNDETECTED + math.exp(-((misfit / 0.5) ** 2)) * detection.presence)
        merit /= 1 + (float(each.ellipse.reach(point)) / 0.8) ** 8
        merits.append(merit * prior.shape_weight(image, each.ellipse) if prior else merit)
    distinct: list[Segmentation] = []
    for index in np.argsort(merits)[::-1].tolist():
        if len(distinct) < _MOST_FITS and not any(_are_alike(around[index], other) for other in distinct):
            distinct.append(around[index])
    pupils = zip(open_pupils(distinct), distinct, strict=True)
    return [_steadied(segmenter, pupil, fit, point) for pupil, fit in pupils] or [Pupil(State.OPEN, point)]


def _are_alike(one: Segmentation, other: Segmentation) -> bool:
    is_near = math.dist(one.centre, other.centre) < _SAME_PLACE * one.ellipse.diameter
    return is_near and abs(math.log(one.ellipse.diameter / other.ellipse.diameter)) < _SAME_SIZE


def _steadied(segmenter: Runner, pupil: Pupil, fit: Segmentation, point: Point) -> Pupil:
    """Move the pupil to the mean of several looks at it, and towards the click as far as they are unsure."""
    crops = [replace(fit.crop, side=fit.crop.side * zoom, stretch=mirror) for zoom in _ZOOMS for mirror in (1, -1)]
    looks = [
        fit,
        *(each for each in segment(segmenter, [(fit.image, crop) for crop in crops]) if _are_alike(fit, each)),
    ]
    confidences = np.array([each.confidence for each in looks])
    centre = np.average(np.array([each.centre for each in looks]), axis=0, weights=confidences + 1e-6)
    centre += _click_weight(float(confidences.mean())) * (point - centre)
    return pupil.moved(*(centre - fit.centre).tolist())


def _click_weight(confidence: float) -> float:
    """Weigh the click as a second estimate of the centre: by variance, so only where the model is unsure."""
    variance = GOOD_ERROR**2 / (-2 * math.log1p(-min(max(confidence, 1e-3), 0.999)))
    return variance / (variance + _CLICK_SPREAD**2) if confidence < _CONFIDENT else 0
