"""Between other tools' numbers and our shapes. Most count from the top left pixel's corner, half a pixel from ours.

A function that serves as a `Shape.convert` takes the shape's data and the image's width and height.
"""

import cmath
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from annotator.errors import UserError
from annotator.formats.reading import Shape
from ml.geometry.ellipses import fit_ellipse, ring_ellipse
from ml.pupil import MAX_POINTS, Array, Ellipse, Geometry, Point, Polygon

CORNER = 0.5
ELLIPSE_POINTS = 64  # of the polygon that stands for an ellipse, and is recognised as one again
MAX_COORDINATE = 1e9  # pixels; beyond it, arithmetic on a shape may overflow
_EXACT = 0.003  # pixels
_WIDE_GAP = 0.5, 2  # between a line's ends: of the line's width or height, and of its longest step
_MOST_REACH = 1.5  # of a fitted ellipse from the middle of its outline, in lengths of that


def centred_point(data: Sequence[float], *_: int) -> Point:
    return Point(data[0], data[1])


def eye_centres(left: Sequence[float], right: Sequence[float]) -> list[Shape]:
    return [Shape("left_pupil", "point", centred_point, left), Shape("right_pupil", "point", centred_point, right)]


def corner_point(data: Sequence[float], *_: int) -> Point:
    return Point(data[0] - CORNER, data[1] - CORNER)


def relative_point(data: Sequence[float], width: int, height: int) -> Point:
    return corner_point((data[0] * width, data[1] * height))


def corner_ellipse(data: Sequence[float], *_: int) -> Ellipse:
    """Convert a centre, radii, and degrees clockwise."""
    return Ellipse(*corner_point(data), data[2], data[3], data[4])


def relative_ellipse(data: Sequence[float], width: int, height: int) -> Ellipse:
    return corner_ellipse((data[0] * width, data[1] * height, data[2] * width, data[3] * height, data[4]))


def corner_box(data: Sequence[float], *_: int) -> Ellipse:
    """Convert left, top, right, bottom and any angle to the ellipse that fills the box."""
    left, top, right, bottom, angle = (*data, 0)[:5]
    return corner_ellipse(((left + right) / 2, (top + bottom) / 2, abs(right - left) / 2, abs(bottom - top) / 2, angle))


def corner_polygons(data: Sequence[Any], *_: int) -> Polygon | Ellipse:
    """Convert the rings of one shape. Further ones hang on the first by bridges of no width."""
    first, *others = (_pairs(ring) - CORNER for ring in data)
    if not others:
        return _as_ellipse(first) or Polygon.from_numbers(first)
    rings = (ring[::-1] if _would_cancel(first, ring) else ring for ring in others)
    bridged = [np.concatenate([first[:1], ring, ring[:1]]) for ring in rings]
    return Polygon.from_numbers(np.concatenate([first, *bridged]))


def corner_line(data: Sequence[Any], *_: int) -> Polygon | Ellipse:
    """Convert a line with two ends. If these lie far apart it is an arc of the rim, and encloses only part of it."""
    points = _pairs(data[0]) - CORNER
    lengths = np.ptp(points, axis=0).max(), np.hypot(*np.diff(points, axis=0).T).max()
    if math.dist(points[0], points[-1]) <= np.multiply(_WIDE_GAP, lengths).max():
        return corner_polygons(data)
    if not (ellipse := ring_ellipse(points)):
        raise UserError("a line shows too little of the rim to give its centre. Draw it further around, or remove it")
    return ellipse


def _would_cancel(one: Array, other: Array) -> bool:
    """Tell whether the rings go opposite ways though neither is a hole, so that one's area would count as negative."""
    margins = np.concatenate([other.min(axis=0) - one.min(axis=0), one.max(axis=0) - other.max(axis=0)])
    areas = [(ring[:, 0] * (np.roll(ring[:, 1], -1) - np.roll(ring[:, 1], 1))).sum() for ring in (one, other)]
    return bool(areas[0] * areas[1] < 0 and margins.min() < 0 < margins.max())


def relative_polygon(data: Any, width: int, height: int) -> Polygon | Ellipse:
    return corner_polygons([_pairs(data) * (width, height)])


def run_lengths(counts: Sequence[int], pixels: int) -> Array:
    """Return a flat mask, from runs that begin with the background."""
    if min(counts, default=0) < 0 or sum(counts) != pixels:
        raise UserError(f"the mask's runs add up to {sum(counts):,} pixels, and it should have {pixels:,}")
    return np.repeat(np.arange(len(counts), dtype=np.uint8) & 1, counts)


def traced(mask: Array, left: float = 0, top: float = 0) -> Polygon | None:
    from ml.geometry.masks import trace  # OpenCV is slow to import, and few files have masks.

    contour = trace(mask > 0)
    return contour.moved(left, top) if contour else None


def fitted_ellipse(outline: Polygon) -> Ellipse | None:
    """Return the ellipse that fits best or, if that is far larger or elsewhere, the circle of the same area."""
    points = outline.points
    if len(points) >= 5 and (fitted := fit_ellipse(points)):
        low, high = points.min(axis=0), points.max(axis=0)
        reach = max(fitted.rx, fitted.ry) + math.dist(fitted.centre, (low + high) / 2)
        if reach <= _MOST_REACH * (high - low).max():
            return fitted
    return outline.circle()


def corner_points(shape: Geometry) -> Array:
    """Return a shape's points, or an ellipse's outline, counted from the corner."""
    if isinstance(shape, Ellipse):
        return shape.outline(ELLIPSE_POINTS) + CORNER
    return np.add([shape] if isinstance(shape, Point) else shape.points, CORNER)


def corner_numbers(ellipse: Ellipse) -> list[float]:
    """Return an ellipse as `corner_ellipse` reads it."""
    numbers = ellipse.cx + CORNER, ellipse.cy + CORNER, ellipse.rx, ellipse.ry, ellipse.angle % 360
    return [round(number, 4) for number in numbers]


def _pairs(values: Any) -> Array:
    flat = np.asarray(values, float).ravel()
    if len(flat) % 2 or not 6 <= len(flat) <= 2 * MAX_POINTS:
        raise UserError(f"a polygon has {len(flat)} numbers, and needs 3 to {MAX_POINTS:,} pairs")
    if not np.abs(flat).max() < MAX_COORDINATE:
        raise UserError("a polygon has a point far outside the frame, or one that is not a number")
    return flat.reshape(-1, 2)


def _as_ellipse(points: Array) -> Ellipse | None:
    """Return the ellipse whose `outline` this is, if there is one."""
    if len(points) != ELLIPSE_POINTS:
        return None
    centre, forward, *rest, backward = np.fft.fft(points[:, 0] + 1j * points[:, 1], norm="forward").tolist()
    if math.hypot(*map(abs, rest)) > _EXACT or abs(forward) <= abs(backward):
        return None
    direction = forward / abs(forward)
    stretch = backward / direction
    if abs(stretch.imag) > _EXACT:
        return None
    angle = math.degrees(cmath.phase(direction)) % 360
    return Ellipse(centre.real, centre.imag, abs(forward) + stretch.real, abs(forward) - stretch.real, angle)
