"""What a row of YOLO's numbers is: a box, a polygon, or a box and keypoints. Only a dataset's YAML file says."""

import math
import operator
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from annotator.errors import UserError
from ml.pupil import Array

_MOST_SHARE = 2  # Beyond it, a value is in pixels.
_VISIBILITIES = {0, 1, 2}
SEEN = 0.5  # the confidence from which Ultralytics draws a keypoint
_LONG_EDGE = 0.1  # of the image. A polygon of keypoints and confidences has longer ones.
_BOX_MARGIN = 0.6  # of a box's size from its middle, since a model's keypoint may lie a little outside
_MANY_CORNERS, _ONE_WAY = 7, 0.9  # So many keypoints' values seldom go around their middle in one direction.
_MAJORITY = 0.6
_CLOSE_FIT = 0.15  # of a box's size
_UNLIKE_PUPIL = (
    "as a polygon it has no area, or is nothing like a pupil. If it is a box and keypoints, give kpt_shape in data.yaml"
)
_THIN, _ROUND = 0.2, 0.75  # a polygon's area, as a share of that of a circle with the same perimeter


KeypointShape = tuple[int, int]  # how many, and the values of each
NO_KEYPOINTS = 0, 0


class Layout(NamedTuple):
    """The values of a row after its class. Any keypoints follow the four of a box."""

    values: Sequence[float]
    keypoints: int = 0
    width: int = 3  # values of each keypoint
    confidence: float | None = None


def layout_of(values: Sequence[float], keypoint_shape: KeypointShape | None, is_foreign: bool) -> Layout:
    """Split a row, which a model may have ended with its confidence, and a tracker with the track's number.

    Only a row that `is_foreign`, and so not from our own export, has to be told by its look.
    """
    if len(values) > 4 and values[-1].is_integer() and values[-1] > _MOST_SHARE:
        values = values[:-1]
    if len(values) < 4 or not (max(map(abs, values)) <= _MOST_SHARE and math.isfinite(sum(values))):
        raise UserError("it needs a class and four numbers or more, each a share of the image from 0 to 1")
    if keypoint_shape and keypoint_shape != NO_KEYPOINTS:
        count, width = keypoint_shape
        if not (width in (2, 3) and count > 0 and (layout := _split(values, 4 + count * width, count, width))):
            raise UserError(f"it has {len(values) + 1} numbers, and kpt_shape calls for {5 + count * width}")
        return layout
    count = (len(values) - 4) // 3 if is_foreign else 0
    is_one_keypoint = count == 1 and not keypoint_shape  # No model outlines a pupil by three corners.
    if count and len(values) % 3 == 1 and (is_one_keypoint or set(values[6::3]) <= _VISIBILITIES):
        return Layout(values, count)
    used = len(values) // 2 * 2
    if is_tracked := is_foreign and used == len(values) > 4 and _ends_with_track(values):
        used -= 2
    if is_foreign and not keypoint_shape and used > 4 and _has_long_edge(values[:used] if is_tracked else values):
        pairs = Layout(values[:used], used // 2 - 2, 2)
        layout = _split(values, 4 + count * 3, count) if count else None
        if layout and _is_pose(layout, values) and not _begins_with_box(pairs, must_fit=True):
            return layout
        if _is_pose(pairs, values) or _begins_with_box(pairs, must_fit=False):
            raise UserError(_UNLIKE_PUPIL)
    return Layout(values[:used], confidence=values[used] if values[used:] else None)


def usual_shape(rows: Iterable[Sequence[float]]) -> KeypointShape | None:
    """Return the keypoints that most of these rows seem to have. One row alone can look like the other kind."""
    votes = Counter[KeypointShape | None]()
    for values in rows:
        try:
            layout = layout_of(values, None, True)
        except UserError:
            votes[None] += 1
            continue
        if len(layout.values) > 4:
            votes[(layout.keypoints, layout.width) if layout.keypoints else NO_KEYPOINTS] += 1
    return next((shape for shape, count in votes.items() if count > max(1, votes.total() * _MAJORITY)), None)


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


def _has_long_edge(polygon: Sequence[float]) -> bool:
    return bool(max(map(abs, map(operator.sub, polygon, polygon[2:]))) >= _LONG_EDGE)


def _begins_with_box(layout: Layout, must_fit: bool) -> bool:
    """Tell whether the first two of many pairs are the middle and size of a box, with the others in it.

    Read as a polygon's point, such a size is a spike, unless the box fits the others closely.
    """
    if layout.keypoints < 3:
        return False
    pairs = np.reshape(layout.values, (-1, 2))
    middle, size, points = pairs[0], pairs[1], pairs[2:]
    if not len(points := points[points.any(axis=1)]) or (np.abs(points - middle) > _BOX_MARGIN * size).any():
        return False
    low, high = points.min(axis=0), points.max(axis=0)
    is_close = (np.abs([(low + high) / 2 - middle, high - low - size]) < _CLOSE_FIT * size).all()
    has_first_inside = ((low < middle) & (middle < high)).all()
    is_spike = np.maximum(low - size, size - high).max() > (high - low).min() / 4
    return bool(is_close or (has_first_inside and is_spike and not must_fit))


def _is_pose(layout: Layout, row: Sequence[float]) -> bool:
    """Tell whether the row's keypoints would lie in its box, while its polygon would be no pupil."""
    x, y, width, height, *rest = layout.values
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
    wedges = ((corners - corners.mean()).conj() * edges).imag
    goes_around = len(corners) >= _MANY_CORNERS and abs(wedges.sum()) > _ONE_WAY * np.abs(wedges).sum()
    return bool(roundness < (_THIN if is_convex or goes_around else _ROUND) and np.abs(edges).max() > _LONG_EDGE)


def is_flat(ring: Array) -> bool:
    """Tell whether all its points lie on one line."""
    if len(ring) < 3:
        return True
    x, y = (ring - ring[0]).T
    return bool(np.abs(x[:-1] * y[1:] - x[1:] * y[:-1]).max() < 1e-12)
