"""The pupils that a person may have clicked in."""

import math
from collections.abc import Iterable

import numpy as np

from ml.geometry.window import Window
from ml.inference.priors import Prior
from ml.inference.runners import Runner
from ml.metrics.scores import GOOD_ERROR
from ml.models.fast import layout
from ml.models.fast.detection import detect
from ml.models.fast.second_looks import are_alike, average, recentre
from ml.models.fast.segmentation import Segmentation, open_pupils, segment
from ml.pupil import Array, Point, Pupil, State

_SMALLEST_RADIUS, _RADIUS_STEP = 0.004, 1.35  # of the frame's side, and from one crop to the next
_VIEW_RADII = 14  # the side of a view in which the detector judges a pupil of that radius
_MOST_FITS = 4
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
    likeliest = _distinct(around[index] for index in np.argsort(merits)[::-1].tolist())[:_MOST_FITS]
    fits = _distinct(_towards(point, fit) for fit in average(segmenter, likeliest))  # Further looks make some alike.
    return open_pupils(fits) or [Pupil(State.OPEN, point)]


def _distinct(fits: Iterable[Segmentation]) -> list[Segmentation]:
    kept: list[Segmentation] = []
    for fit in fits:
        if not any(are_alike(fit, other) for other in kept):
            kept.append(fit)
    return kept


def _towards(click: Point, fit: Segmentation) -> Segmentation:
    weight = _click_weight(fit.confidence)
    return fit.moved(weight * (click.x - fit.centre.x), weight * (click.y - fit.centre.y))


def _click_weight(confidence: float) -> float:
    """Weigh the click as a second estimate of the centre: by variance, so only where the model is unsure."""
    variance = GOOD_ERROR**2 / (-2 * math.log1p(-min(max(confidence, 1e-3), 0.999)))
    return variance / (variance + _CLICK_SPREAD**2) if confidence < _CONFIDENT else 0
