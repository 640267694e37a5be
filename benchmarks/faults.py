"""Plants faults in labels, and copies among frames."""

import cmath
import math
import random
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from ml.metrics.scores import GOOD_ERROR
from ml.pupil import Array, Polygon, Pupil, State

FAULTS = ("centre", "size", "state", "neighbour")


def corrupted(pupils: Sequence[Pupil], share: float, seed: int = 0) -> dict[int, tuple[str, Pupil]]:
    """As many of each sort. A neighbour's label counts only where a person would not accept it."""
    rng, faults = random.Random(seed), dict[int, tuple[str, Pupil]]()
    places = rng.sample(range(len(pupils) - 1), len(pupils) - 1)
    for sort in FAULTS:
        spoilt = (
            (place, _spoilt(sort, pupils[place], pupils[place + 1], rng)) for place in places if place not in faults
        )
        some = [(place, (sort, pupil)) for place, pupil in spoilt if pupil]
        faults |= some[: round(share * len(pupils) / len(FAULTS))]
    return faults


def _spoilt(sort: str, pupil: Pupil, following: Pupil, rng: random.Random) -> Pupil | None:
    if sort == "state":
        # Without its outline, which would give it away.
        return Pupil(State.CLOSED if pupil.state == State.OPEN else State.OPEN) if pupil.state else None
    extent, place = pupil.extent(), pupil.place()
    if sort == "neighbour":
        is_far = (
            extent and place and (other := following.place()) and math.dist(place, other) > 2 * GOOD_ERROR * extent.rx
        )
        return following if is_far or (pupil.state and following.state and pupil.state != following.state) else None
    if not (extent and place and pupil.contour):
        return None
    if sort == "size":
        return replace(
            pupil, contour=Polygon.from_numbers((pupil.contour.points - place) * rng.choice((0.7, 1.3)) + place)
        )
    shift = cmath.rect(rng.uniform(0.15, 0.5) * 2 * extent.rx, rng.uniform(0, math.tau))
    return pupil.moved(shift.real, shift.imag)


def copied(image: Array, rng: random.Random) -> Array:
    """With a new size, brightness or compression, or with all three."""
    changes = rng.choice(("s", "b", "g", "c", "sbc"))
    if "s" in changes:
        scale, way = rng.choice((0.5, 0.75, 1.5, 2)), rng.choice((cv2.INTER_AREA, cv2.INTER_LINEAR, cv2.INTER_CUBIC))
        image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=way)
    if "b" in changes:
        image = np.clip(image * rng.uniform(0.7, 1.3) + rng.uniform(-15, 25), 0, 255).astype(np.uint8)
    if "g" in changes:
        image = (255 * (image / 255) ** rng.uniform(0.6, 1.6)).astype(np.uint8)
    if "c" in changes:
        decoded = cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, rng.randrange(40, 90)])[1], 0)
        image = image if decoded is None else decoded
    return image
