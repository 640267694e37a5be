"""From other tools' numbers to shapes. Most count from the top left pixel's corner, half a pixel from our origin.

Each `make` of a mark takes its data and the image's width and height.
"""

import cmath
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from annotator.errors import UserError
from annotator.formats.reading import Shape
from ml.shapes import MAX_POINTS, Array, Ellipse, Point, Polygon

CORNER = 0.5
ELLIPSE_POINTS = 64  # of the polygon that stands for an ellipse, and is recognised as one again
_EXACT = 0.003  # pixels


def centred_point(data: Sequence[float], *_: int) -> Point:
    return Point(data[0], data[1])


def eye_marks(left: Sequence[float], right: Sequence[float]) -> list[Shape]:
    return [Shape("left_pupil", "point", centred_point, left), Shape("right_pupil", "point", centred_point, right)]


def corner_point(data: Sequence[float], *_: int) -> Point:
    return Point(data[0] - CORNER, data[1] - CORNER)


def share_point(data: Sequence[float], width: int, height: int) -> Point:
    return corner_point((data[0] * width, data[1] * height))


def corner_ellipse(data: Sequence[float], *_: int) -> Ellipse:
    """Centre, radii, and degrees clockwise."""
    return Ellipse(*corner_point(data), data[2], data[3], data[4])


def share_ellipse(data: Sequence[float], width: int, height: int) -> Ellipse:
    return corner_ellipse((data[0] * width, data[1] * height, data[2] * width, data[3] * height, data[4]))


def inscribed(left: float, top: float, right: float, bottom: float, angle: float = 0) -> tuple[float, ...]:
    """A box, as the data of the ellipse that fills it."""
    return (left + right) / 2, (top + bottom) / 2, abs(right - left) / 2, abs(bottom - top) / 2, angle


def corner_polygons(data: Sequence[Any], *_: int) -> Polygon | Ellipse:
    """Several parts hang on the first by bridges of no width."""
    first, *others = (_pairs(part) - CORNER for part in data)
    if not others:
        return _as_ellipse(first) or Polygon.from_numbers(first)
    return Polygon.from_numbers(
        np.concatenate([first, *(ring for part in others for ring in (first[:1], part, part[:1]))])
    )


def share_polygon(data: Any, width: int, height: int) -> Polygon | Ellipse:
    return corner_polygons([_pairs(data) * (width, height)])


def run_lengths(counts: Sequence[int], pixels: int) -> Array:
    """A flat mask, from runs that begin with the background."""
    if min(counts, default=0) < 0 or sum(counts) != pixels:
        raise UserError(f"the mask's runs add up to {sum(counts):,} pixels, and it should have {pixels:,}")
    return np.repeat(np.arange(len(counts), dtype=np.uint8) & 1, counts)


def traced(mask: Array, left: float = 0, top: float = 0) -> Polygon | None:
    from ml.geometry.masks import trace  # OpenCV is slow to import, and few files have masks.

    contour = trace(mask > 0)
    return contour and Polygon.from_numbers(contour.points + np.array([left, top]))


def _pairs(values: Any) -> Array:
    flat = np.asarray(values, float).ravel()
    if len(flat) % 2 or not 6 <= len(flat) <= 2 * MAX_POINTS:
        raise UserError(f"a polygon has {len(flat)} numbers, and needs 3 to {MAX_POINTS:,} pairs")
    if not np.abs(flat).max() < 1e9:
        raise UserError("a polygon has a point far outside the frame, or one that is not a number")
    return flat.reshape(-1, 2)


def _as_ellipse(points: Array) -> Ellipse | None:
    """The ellipse whose `outline` this is."""
    if len(points) != ELLIPSE_POINTS:
        return None
    centre, forward, *rest, backward = np.fft.fft(points[:, 0] + 1j * points[:, 1], norm="forward").tolist()
    if math.hypot(*map(abs, rest)) > _EXACT or abs(forward) <= abs(backward):
        return None
    turn = forward / abs(forward)
    stretch = backward / turn
    if abs(stretch.imag) > _EXACT:
        return None
    angle = math.degrees(cmath.phase(turn)) % 360
    return Ellipse(centre.real, centre.imag, abs(forward) + stretch.real, abs(forward) - stretch.real, angle)
