"""What the two networks are shown in training: the views that prediction will give them, right or wrong."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ml.data.augment import random_affine
from ml.geometry.window import Window
from ml.models.fast import layout
from ml.pupil import Example, Point, Pupil, State

_NEARER_VIEWS = 0.55  # share of a wide frame's views that are zoomed in
_COARSEST_VIEW = 44  # frame pixels; a rendered head has too few for a nearer view
_FEWEST_PIXELS, _WITHOUT_PUPIL = 6, 0.4  # across a pupil that can be outlined; the weight of any other example
_USUAL_EYE = 4  # pupil radii in an eye's radius, where only the pupil's is known
# Shares of the crops, so that the confidence sees mistakes: where the detector points, right or wrong; around the whole
# eye, which can pass for a dark pupil; and anywhere near the pupil at any size, as around a glint or a click.
_DETECTED_CROPS, _WHOLE_EYE_CROPS, _RANDOM_CROPS = 0.16, 0.015, 0.04


@dataclass(frozen=True)
class Peak:
    """Where the detector puts a pupil, in the frame's pixels."""

    centre: Point
    radius: float
    eye_radius: float


def place_of(example: Example) -> Point | None:
    """Return the pupil's centre, or else the middle of the eye, where either is known."""
    return example.pupil.place() or (example.eye.centre if example.eye else None)


def may_be_wide(example: Example) -> bool:
    """Say whether the eye may be small enough in its frame to need a nearer view."""
    if example.margin:
        return False
    extent = example.eye or example.pupil.extent()
    return not extent or extent.diameter / 2 < layout.SMALL_EYE * max(example.image.shape)


def nearer_view(example: Example, peak: Peak, rng: np.random.Generator) -> tuple[Example, Window] | None:
    """Sometimes zoom in on a small eye, or on what the detector took for it. Return the view with what it shows."""
    if not example.shows_eye:
        mistaken = random_affine(layout.eye_window(*peak.centre, peak.eye_radius), rng, 0.05, 0.15)
        return (example, mistaken) if rng.random() < _NEARER_VIEWS else None
    place, extent = place_of(example) or peak.centre, example.pupil.extent()
    is_found = math.dist(place, peak.centre) < peak.eye_radius
    radius = peak.eye_radius if is_found or not extent else _USUAL_EYE * extent.diameter / 2
    radius = example.eye.rx if example.eye else max(radius, extent.diameter * 0.6 if extent else 0)
    side = max(example.image.shape)
    if radius > layout.SMALL_EYE * side or rng.random() > _NEARER_VIEWS:
        return None
    mistaken = layout.eye_window(*peak.centre, peak.eye_radius)
    if is_found and place_of(example):  # Then any other part of the frame, as a search would show it.
        y, x = (rng.random(2) * example.image.shape).tolist()
        mistaken = Window(x, y, side * rng.uniform(0.2, 0.5))
    if math.dist(place, (mistaken.x, mistaken.y)) > 0.8 * mistaken.side + radius and rng.random() < 0.5:
        return Example(example.image, Pupil(State.HIDDEN), shows_eye=False), random_affine(mistaken, rng, 0.05, 0.1)
    view = layout.eye_window(*place, radius)
    return (example, random_affine(view, rng, 0.07, 0.22)) if view.side > _COARSEST_VIEW or not example.eye else None


def crop_weight(example: Example) -> float:
    """Return how much the segmenter can learn from the example, against one with a pupil that it could outline."""
    extent = example.pupil.extent()
    is_outlined = extent.diameter > _FEWEST_PIXELS if extent else example.pupil.centre is not None
    return 1 if is_outlined else _WITHOUT_PUPIL


def random_crop(example: Example, peak: Peak, rng: np.random.Generator) -> Window:
    """Return a crop for the segmenter. The detector's peak stands in for what the label does not tell."""
    extent = example.pupil.extent()
    centre, radius = example.pupil.place() or peak.centre, extent.diameter / 2 if extent else peak.radius
    crop = layout.crop_window(*centre, radius)
    detected, whole_eye, at_random = np.cumsum([_DETECTED_CROPS, _WHOLE_EYE_CROPS, _RANDOM_CROPS]) > rng.random()
    if detected:
        crop = layout.crop_window(*peak.centre, peak.radius)
    elif whole_eye:
        middle, half_width = (example.eye.centre, example.eye.rx) if example.eye else (centre, peak.eye_radius)
        crop = layout.crop_window(*middle, half_width * rng.uniform(0.4, 0.9))
    elif at_random:
        near = random_affine(crop, rng, 0.15, 0)
        crop = replace(near, side=near.side * math.exp(rng.uniform(-1.5, 0.7)))
    return random_affine(crop, rng, 0.05, 0.24)
