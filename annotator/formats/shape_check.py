"""A few numbers for each exported label, by which an import tells whether another tool has changed its shapes."""

import math
import struct
import zlib

from ml.pupil import Pupil

COLUMN = "shape_check"
_ROUNDING = 0.011  # pixels; CVAT keeps two decimals


def written(original: Pupil, kept: Pupil) -> str:
    """`kept` is what the format holds of the original."""
    return " ".join([name_of(original), *(f"{value:.3f}" for value in _measures(kept))])


def original_of(check: str, found: Pupil) -> str | None:
    """The name of the exported pupil, if these are the shapes that were written for it."""
    name, *said = check.split()
    try:
        is_same = all(abs(float(a) - b) <= _ROUNDING for a, b in zip(said, _measures(found), strict=True))
    except ValueError:
        return None
    return name if is_same else None


def name_of(pupil: Pupil) -> str:
    e = pupil.ellipse
    values = [*(pupil.centre or ()), *((e.cx, e.cy, e.rx, e.ry, e.angle) if e else ())]
    shapes = struct.pack(f"<{len(values)}d", *values) + (pupil.contour.packed if pupil.contour else b"")
    return f"s{zlib.crc32((pupil.state or '').encode() + shapes):08x}"


def _measures(pupil: Pupil) -> list[float]:
    e = pupil.ellipse
    found = [*(pupil.centre or (e.centre if e else ()))]
    if e:  # These are the same whichever radius comes first.
        stretch, turn = (e.rx - e.ry) / 2, 2 * math.radians(e.angle)
        found += [e.cx, e.cy, (e.rx + e.ry) / 2, stretch * math.cos(turn), stretch * math.sin(turn)]
    if pupil.contour:
        points = pupil.contour.points
        found += [len(points), *(points.sum(axis=0) / len(points)).tolist()]
        found += [*points.min(axis=0).tolist(), *points.max(axis=0).tolist()]
    return found
