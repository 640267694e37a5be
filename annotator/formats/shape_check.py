"""A few numbers for each exported label, by which an import tells whether another tool has changed its shapes."""

import math
import struct
import zlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ml.pupil import NAMED_PARTS, Array, Ellipse, Geometry, Points, Pupil

COLUMN = "shape_check"
# The reason and the remedy, for the summary of an import.
STALE = "it was left behind when the outline was moved in another tool", "Draw it again here if you need it"
_ROUNDING = 0.011  # pixels; CVAT keeps two decimals
_LEFT_BEHIND = 1 + _ROUNDING  # pixels, by which an edited shape may move away from an untouched one
# The parts that a column's measures are of, with how many each has, by their total.
_LAYOUTS = {
    7: {"centre": 2, "ellipse": 5},
    9: {"centre": 2, "contour": 7},
    14: {"centre": 2, "ellipse": 5, "contour": 7},
}
_PACK = struct.Struct("<d").pack


def cell(original: Pupil, kept: Pupil) -> str:
    """Return the column's text. `kept` is what the format holds of the original."""
    return " ".join([checksum(original), *(f"{value:.3f}" for value in _measures(kept))])


def original_of(text: str, found: Pupil) -> str | None:
    """Return the checksum of the exported pupil, if these are the shapes that were written for it."""
    original, *written = text.split()
    return original if _are_same(_numbers(written), _measures(found)) else None


def without_stale_shapes(text: str, found: Pupil) -> Pupil:
    """Drop the untouched shapes that an edited outline or ellipse has moved away from: they show the old pupil."""
    written = _numbers(text.split()[1:]) or []
    named = sum(len(_shape_measures(shape)) for shape in found.named_parts().values())
    before = {}
    for part, count in _LAYOUTS.get(len(written) - named, {}).items():
        before[part], written = written[:count], written[count:]
    now = {part: _shape_measures(shape) for part in before if (shape := getattr(found, part))}
    untouched = [part for part in now if _are_same(before[part], now[part])]
    stale = {
        part
        for edited in now.keys() - {"centre", *untouched}
        for part in untouched
        if _gap(now, part, edited) > _gap(before, part, edited) + _LEFT_BEHIND
    }
    if not stale:
        return found
    ellipse = None if "ellipse" in stale else found.ellipse
    centre = None if "centre" in stale or (not ellipse and "centre" in untouched) else found.centre
    contour = None if "contour" in stale else found.contour
    return replace(found, centre=centre or (ellipse.centre if ellipse else None), ellipse=ellipse, contour=contour)


def bounds(points: Array) -> list[float]:
    """Return an outline's left, top, right and bottom, for a file that keeps its ellipse where no tool shows it."""
    return [round(value, 2) for value in (*points.min(axis=0).tolist(), *points.max(axis=0).tolist())]


def has_left(written: Sequence[float] | None, numbers: Any) -> bool:
    """Tell whether the outline of these numbers has been moved or resized since `bounds` was written for it."""
    if not written:
        return False
    flat = np.ravel(numbers)
    if len(flat) < 2 or len(flat) % 2:
        return True
    return any(abs(a - b) > _LEFT_BEHIND for a, b in zip(written, bounds(flat.reshape(-1, 2)), strict=False))


def has_shifted(written: Sequence[float] | None, points: Any) -> bool:
    """Tell whether the outline's middle has moved since then. A centre outlasts any other edit."""
    if not written or len(written) != 4:
        return False
    before, now = np.reshape([written, bounds(np.array(points))], (2, 2, 2)).mean(axis=1)
    return math.dist(before, now) > _LEFT_BEHIND


def has_moved_points(original: Pupil, found: Pupil) -> bool:
    """Tell whether an outline's points were moved in a way that its measures do not show."""
    for name, shape in original.parts().items():
        if isinstance(shape, Points) and (other := getattr(found, name)) and shape.distance(other) > _ROUNDING:
            measures = _shape_measures(shape), _shape_measures(other)
            if all(abs(a - b) <= _ROUNDING for a, b in zip(*measures, strict=False)):
                return True
    return False


def checksum(pupil: Pupil) -> str:
    content = (pupil.state or "").encode()
    for name, shape in pupil.parts().items():
        if name in NAMED_PARTS:
            content += name.encode()
        content += shape.packed if isinstance(shape, Points) else b"".join(map(_PACK, shape.numbers()))
    return f"s{zlib.crc32(content):08x}"


def _numbers(words: Sequence[str]) -> list[float] | None:
    try:
        return list(map(float, words))
    except ValueError:
        return None


def _are_same(written: Sequence[float] | None, found: Sequence[float]) -> bool:
    if written is None or len(written) != len(found):
        return False
    return all(abs(a - b) <= _ROUNDING for a, b in zip(written, found, strict=True))


def _gap(measures: dict[str, list[float]], one: str, other: str) -> float:
    """Return the distance between the middles of two parts."""

    def middle(part: str) -> Sequence[float]:
        if part != "contour":
            return measures[part][:2]
        left, top, right, bottom = measures[part][3:]
        return (left + right) / 2, (top + bottom) / 2

    return math.dist(middle(one), middle(other))


def _measures(pupil: Pupil) -> list[float]:
    centre = pupil.centre or (pupil.ellipse.centre if pupil.ellipse else None)
    shapes = centre, pupil.ellipse, pupil.contour, *(getattr(pupil, name) for name in NAMED_PARTS)
    return [value for shape in shapes if shape for value in _shape_measures(shape)]


def _shape_measures(shape: Geometry) -> list[float]:
    if isinstance(shape, Ellipse):  # These are the same whichever radius comes first.
        return [shape.cx, shape.cy, (shape.rx + shape.ry) / 2, shape.stretch.real, shape.stretch.imag]
    if not isinstance(shape, Points):
        return [*shape]
    if not len(points := shape.points):
        return []
    xs, ys = points.T.tolist()  # For so few, plain lists are faster than NumPy.
    return [len(xs), sum(xs) / len(xs), sum(ys) / len(xs), min(xs), min(ys), max(xs), max(ys)]
