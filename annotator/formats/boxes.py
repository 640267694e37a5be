"""Boxes that are given by their four corners. Like any other box, they stand for the ellipse that fills them."""

import cmath
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from annotator.errors import UserError
from annotator.formats.coordinates import MAX_COORDINATE, corner_ellipse, corner_polygons, relative_polygon
from ml.pupil import Ellipse, Polygon

_SKEW = 0.02  # of the diagonal, by which rounding may have put a corner out


def turned_box(points: Any, *_: int) -> Ellipse:
    """Convert a rectangle at any angle."""
    if not (ellipse := box_of(points)):
        raise UserError("a turned rectangle needs four corners at right angles")
    return ellipse


def relative_box_or_polygon(values: Sequence[float], width: int, height: int) -> Polygon | Ellipse:
    if len(values) > 10:
        return relative_polygon(values, width, height)
    points = np.reshape(values, (-1, 2)) * (width, height)
    return box_of(points) or corner_polygons([points])


def box_of(points: Any) -> Ellipse | None:
    """Return the ellipse in these points, if they are a rectangle's corners in order. The first may be repeated."""
    corners = [complex(x, y) for x, y in points]
    if len(corners) == 5 and corners[0] == corners[-1]:
        corners.pop()
    if len(corners) != 4 or not all(abs(corner.real) + abs(corner.imag) < MAX_COORDINATE for corner in corners):
        return None
    a, b, c, d = corners
    tolerance = _SKEW * abs(c - a)
    if not (abs(a + c - b - d) / 2 < tolerance and abs(abs(c - a) - abs(d - b)) < tolerance):
        return None
    centre, along, across = (a + b + c + d) / 4, (b - a + c - d) / 4, (d - a + c - b) / 4
    if abs(along.imag) > abs(along.real):  # An upright box then has no angle, whichever corner comes first.
        along, across = across, along
    angle = round(math.degrees(cmath.phase(along)), 6) % 180
    return corner_ellipse((centre.real, centre.imag, abs(along), abs(across), angle))
