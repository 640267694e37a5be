"""What a row of YOLO's numbers is: a box, a polygon, or a box and keypoints. Only a dataset's YAML file says."""

import math
import operator
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from annotator.errors import UserError
from ml.pupil import Array

_MOST_SHARE = 2  # Beyond it, a value is in pixels.
_VISIBILITIES = {0, 1, 2}
SEEN = 0.5  # the confidence from which Ultralytics draws a keypoint
_LONG_EDGE = 0.1  # of the image. A polygon of keypoints and confidences has longer ones.
_BOX_MARGIN = 0.6  # of a box's size from its middle, since a model's keypoint may lie a little outside
_THIN, _ROUND = 0.2, 0.75  # a polygon's area, as a share of that of a circle with the same perimeter


class Layout(NamedTuple):
    """The values of a row after its class. Any keypoints follow the four of a box."""

    values: Sequence[float]
    keypoints: int = 0
    width: int = 3  # values of each keypoint
    confidence: float | None = None


def layout_of(values: Sequence[float], keypoint_shape: tuple[int, int] | None, is_foreign: bool) -> Layout:
    """Split a row, which a model may have ended with its confidence, and a tracker with the track's number.

    Only a row that `is_foreign`, and so not from our own export, has to be told by its look.
    """
    if len(values) > 4 and values[-1].is_integer() and values[-1] > _MOST_SHARE:
        values = values[:-1]
    if len(values) < 4 or not (max(map(abs, values)) <= _MOST_SHARE and math.isfinite(sum(values))):
        raise UserError("it needs a class and four numbers or more, each a share of the image from 0 to 1")
    if keypoint_shape:
        count, width = keypoint_shape
        if not (width in (2, 3) and count > 0 and (layout := _split(values, 4 + count * width, count, width))):
            raise UserError(f"it has {len(values) + 1} numbers, and kpt_shape calls for {5 + count * width}")
        return layout
    count = (len(values) - 4) // 3 if is_foreign else 0
    if count and len(values) % 3 == 1 and set(values[6::3]) <= _VISIBILITIES:
        return Layout(values, count)
    if count and (layout := _split(values, 4 + count * 3, count)) and _is_pose(layout, values):
        return layout
    used = len(values) // 2 * 2
    if is_foreign and used == len(values) > 4 and _ends_with_track(values):
        used -= 2
    if is_foreign and used > 4 and _is_pose(Layout(values[:used], used // 2 - 2, 2), values):
        advice = "If it is a box and keypoints, give kpt_shape in data.yaml"
        raise UserError(f"as a polygon it has no area, or is nothing like a pupil. {advice}")
    return Layout(values[:used], confidence=values[used] if values[used:] else None)


def _split(values: Sequence[float], used: int, count: int, width: int = 3) -> Layout | None:
    rest = values[used:]
    if len(values) < used or len(rest) > 2 or (len(rest) == 2 and not rest[1].is_integer()):
        return None
    return Layout(values[:used], count, width, rest[0] if rest else None)


def _ends_with_track(values: Sequence[float]) -> bool:
    """Tell a confidence and the track's number 1 or 2 from a last point on the image's lower edge."""
    if values[-1] not in (1, 2):
        return False
    return len(values) == 6 or values[-1] - max(values[1:-2:2]) > max(values[1:-2:2]) - min(values[1:-2:2])


def _is_pose(layout: Layout, row: Sequence[float]) -> bool:
    """Tell whether the row's keypoints would lie in its box, while its polygon would be no pupil."""
    x, y, width, height, *rest = layout.values
    if max(map(abs, map(operator.sub, row, row[2:]))) < _LONG_EDGE:
        return False
    for start in range(0, len(rest), layout.width):
        point_x, point_y, *confidence = rest[start : start + layout.width]
        is_seen = confidence[0] >= SEEN if confidence else (point_x, point_y) != (0, 0)
        if is_seen and (abs(point_x - x) > _BOX_MARGIN * width or abs(point_y - y) > _BOX_MARGIN * height):
            return False
    corners = np.array(row[: len(row) // 2 * 2]).view(complex)
    edges = np.roll(corners, -1) - corners
    roundness = 2 * math.pi * abs((corners.conj() * edges).imag.sum()) / (np.abs(edges).sum() ** 2 or 1)
    turns = (edges.conj() * np.roll(edges, -1)).imag
    is_convex = (turns >= 0).all() or (turns <= 0).all()
    if layout.width == 2:  # Every small polygon near the image's diagonal would fit, so it takes more.
        return bool(roundness < _THIN and np.abs(edges).max() > _LONG_EDGE and len(corners) <= 4)
    return bool(roundness < (_THIN if is_convex else _ROUND) and np.abs(edges).max() > _LONG_EDGE)


def is_flat(ring: Array) -> bool:
    """Tell whether all its points lie on one line."""
    if len(ring) < 3:
        return True
    x, y = (ring - ring[0]).T
    return bool(np.abs(x[:-1] * y[1:] - x[1:] * y[:-1]).max() < 1e-12)
