"""The edge of the largest blob in a map of logits, between its pixels."""

import cv2
import numpy as np

from ml.geometry.normals import as_pairs, resample
from ml.pupil import Array

_LEAST_AREA = 2  # pixels, inside the line through the blob's outermost ones
_LEAST_SLOPE = 0.2  # logits a pixel; a flatter map has no edge to find


def find_edge(logits: Array) -> tuple[Array, Array] | None:
    """Return complex points where the logit is zero, and how far each would move if it rose by one there."""
    rings, _ = cv2.findContours((logits > 0).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    if not rings or cv2.contourArea(ring := max(rings, key=cv2.contourArea)) < _LEAST_AREA:
        return None
    slopes = [cv2.Sobel(logits, -1, *axis, scale=1 / 8) for axis in ((1, 0), (0, 1))]
    field = cv2.merge([logits, *slopes])
    outline = ring[:, 0].astype(float)
    for _ in range(2):  # Newton's method, from the pixels just inside
        points = resample(outline)
        grid = as_pairs(points).astype(np.float32)[None]
        level, dx, dy = cv2.remap(field, grid, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)[0].T
        shifts = -(dx + 1j * dy) / np.maximum(dx * dx + dy * dy, _LEAST_SLOPE**2)
        steps = level * shifts
        points += steps / np.maximum(np.abs(steps), 1)  # The edge is within a pixel, unless the map's border cuts it.
        outline = as_pairs(points)
    return points, shifts
