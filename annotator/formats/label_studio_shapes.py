"""Converts the shapes of Label Studio's tools. Each function serves as a `Shape.convert`."""

import base64
import cmath
import io
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import Field

from annotator.errors import UserError
from annotator.formats import coordinates
from annotator.formats.json_items import Record
from annotator.media.images import read_image
from ml.pupil import Ellipse, Polygon

_CURVE_POINTS = 8  # that stand for a curved piece of a vector
_PLAIN_HANDLE = 0.3  # of the way to its neighbour, where a curve ends at a vertex that has no handles


class _Place(Record):
    x: float
    y: float


class Vertex(_Place):
    id: str | None = None
    previous: str | None = Field(None, alias="prevPointId")
    is_curved: bool = Field(False, alias="isBezier")
    handle_in: _Place | None = Field(None, alias="controlPoint1")
    handle_out: _Place | None = Field(None, alias="controlPoint2")


def polygon(points: Any, width: int, height: int) -> Polygon | Ellipse:
    return coordinates.relative_polygon(np.divide(points, 100), width, height)


def rectangle(data: Sequence[float], width: int, height: int) -> Ellipse:
    """Convert a rectangle, which turns about its top left corner."""
    half = complex(data[2] * width, data[3] * height) / 2
    centre = complex(data[0] * width, data[1] * height) + half * cmath.rect(1, math.radians(data[4]))
    return coordinates.corner_ellipse((centre.real, centre.imag, half.real, half.imag, data[4]))


def brush(packed: list[int], width: int, height: int) -> Polygon | None:
    """Trace runs of RGBA values in a stream of bits, after a header that gives the widths of its fields."""
    bits = io.StringIO("".join(f"{byte & 255:08b}" for byte in packed))

    def take(count: int) -> int:
        if len(field := bits.read(count)) < count:
            raise UserError("a brush's rle is cut short")
        return int(field, 2)

    if take(32) != 4 * width * height:
        raise UserError(f"a brush was not drawn on {width} x {height} pixels")
    value_bits, length_bits = take(5) + 1, [take(4) + 1 for _ in range(4)]
    values, start = np.zeros(4 * width * height, bool), 0
    while start < len(values):
        is_run = take(1)
        stop = min(start + 1 + take(length_bits[take(2)]), len(values))
        values[start:stop] = take(value_bits) > 127 if is_run else [take(value_bits) > 127 for _ in range(stop - start)]
        start = stop
    return coordinates.traced(values[3::4].reshape(height, width))


def bitmask(address: str, width: int, height: int) -> Polygon | None:
    """Trace a PNG in a data URL, which is black on a transparent ground."""
    try:
        picture = read_image(base64.b64decode(address.partition(",")[2]))
    except ValueError as error:
        raise UserError(f"a bitmask is not base64 ({error})") from error
    if picture.size != (width, height):
        raise UserError(f"a bitmask has {picture.width} x {picture.height} pixels, and its image {width} x {height}")
    if not picture.has_transparency_data:
        raise UserError("a bitmask has no transparent ground, so it is not clear which pixels are marked")
    return coordinates.traced(np.asarray(picture.convert("RGBA").getchannel("A")) > 127)


def in_order(vertices: Sequence[Vertex]) -> Sequence[Vertex] | None:
    """Return a vector's vertices along its path, or None if it branches. One that was put in later may come last."""
    if not any(vertex.previous for vertex in vertices):
        return vertices
    ids = {vertex.id for vertex in vertices}
    following = {vertex.previous: vertex for vertex in vertices}
    path = [next((vertex for vertex in vertices if vertex.previous not in ids), vertices[0])]
    while (vertex := following.pop(path[-1].id, path[0])) is not path[0]:
        path.append(vertex)
    return path if len(path) == len(vertices) else None


def vector_points(path: Sequence[Vertex], is_closed: bool) -> list[tuple[float, float]]:
    """Return a path as a polygon's points, with several for each cubic curve."""
    points = []
    for number, (first, second) in enumerate(zip(path, [*path[1:], path[0]], strict=True), 1):
        start, end = complex(first.x, first.y), complex(second.x, second.y)
        leaving, arriving = first.is_curved and first.handle_out, second.is_curved and second.handle_in
        is_curve = (leaving or arriving) and (is_closed or number < len(path))
        one = complex(leaving.x, leaving.y) if leaving else start + _PLAIN_HANDLE * (end - start)
        two = complex(arriving.x, arriving.y) if arriving else end - _PLAIN_HANDLE * (end - start)
        for t in (step / _CURVE_POINTS for step in range(_CURVE_POINTS if is_curve else 1)):
            point = (1 - t) ** 3 * start + 3 * (1 - t) ** 2 * t * one + 3 * (1 - t) * t**2 * two + t**3 * end
            points.append((point.real, point.imag))
    return points
