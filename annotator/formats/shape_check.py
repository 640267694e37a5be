"""A few numbers for each exported label, by which an import tells whether another tool has changed its shapes."""

import struct
import zlib

from ml.pupil import NAMED_PARTS, Ellipse, Geometry, Points, Pupil

COLUMN = "shape_check"
_ROUNDING = 0.011  # pixels; CVAT keeps two decimals
_PACK = struct.Struct("<d").pack


def cell(original: Pupil, kept: Pupil) -> str:
    """Return the column's text. `kept` is what the format holds of the original."""
    return " ".join([checksum(original), *(f"{value:.3f}" for value in _measures(kept))])


def original_of(text: str, found: Pupil) -> str | None:
    """Return the checksum of the exported pupil, if these are the shapes that were written for it."""
    original, *written = text.split()
    try:
        is_same = all(abs(float(a) - b) <= _ROUNDING for a, b in zip(written, _measures(found), strict=True))
    except ValueError:
        return None
    return original if is_same else None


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
    mean, low, high = points.sum(axis=0) / len(points), points.min(axis=0), points.max(axis=0)
    return [len(points), *mean.tolist(), *low.tolist(), *high.tolist()]
