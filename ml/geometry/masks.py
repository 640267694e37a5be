"""Converts between outlines and pixels, without the half-pixel that integer drawing adds."""

import cv2
import numpy as np

from ml.pupil import Array, Polygon

_BILINEAR = np.array([1, 2, 1], np.float32)
_OVERSAMPLE = 4
_FRACTION_BITS = 4
_NO_NEGATIVES = 2**20  # pixels; a shift that makes every key positive


def trace(mask: Array) -> Polygon | None:
    """Return the polygon that encloses exactly the centres of the mask's pixels.

    Holes and further blobs hang on the largest outline by bridges of no width, so none is lost.
    """
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    if not width:
        return None
    # On a grid of half pixels, the bilinear mask's half-way level runs between inside and outside.
    doubled = np.zeros((2 * height + 3, 2 * width + 3), np.uint8)
    doubled[2:-2:2, 2:-2:2] = mask[top : top + height, left : left + width]
    inside = cv2.sepFilter2D(doubled, -1, _BILINEAR, _BILINEAR, borderType=cv2.BORDER_CONSTANT) >= 2
    found, _ = cv2.findContours(inside.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    main, *others = (ring[:, 0] for ring in sorted(found, key=cv2.contourArea, reverse=True))
    detours: dict[int, list[Array]] = {}
    for ring in others:
        nearest = int(np.abs(main - ring[0]).sum(axis=1).argmin())
        detours.setdefault(nearest, []).extend([ring, ring[:1], main[nearest : nearest + 1]])
    for index in sorted(detours, reverse=True):
        main = np.concatenate([main[: index + 1], *detours[index], main[index + 1 :]])
    return Polygon.from_numbers(main / 2 + np.array([left - 1, top - 1]))


def enclosed_pixels(outline: Array) -> Array:
    """Return the pixels whose centres lie inside a polygon by the even-odd rule, as unique keys y * 2**32 + x.

    OpenCV's `fillPoly` adds pixels on the rim, and the libraries that test each pixel are several times slower.
    """
    start, end = outline, np.roll(outline, -1, axis=0)
    first_row = np.ceil(np.minimum(start[:, 1], end[:, 1])).astype(np.int64)
    edge, y = _ranges(first_row, np.ceil(np.maximum(start[:, 1], end[:, 1])).astype(np.int64))
    (x0, y0), (x1, y1) = start[edge].T, end[edge].T
    crossings = np.sort((y << 32) + np.ceil(x0 + (y - y0) * (x1 - x0) / (y1 - y0)).astype(np.int64))
    return _ranges(crossings[::2], crossings[1::2])[1]


def filled(outline: Array, width: int, height: int) -> Array:
    """Return a mask of the pixels whose centres lie inside a polygon, which may hang over the frame's edge."""
    y, x = np.array(np.divmod(enclosed_pixels(outline + _NO_NEGATIVES), 2**32)) - _NO_NEGATIVES
    inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
    mask = np.zeros((height, width), bool)
    mask[y[inside], x[inside]] = True
    return mask


def _ranges(starts: Array, stops: Array) -> tuple[Array, Array]:
    """Expand half-open ranges. Return the index of each integer's range, and the integers."""
    lengths = stops - starts
    owner = np.repeat(np.arange(len(starts)), lengths)
    return owner, np.arange(lengths.sum()) + (stops - lengths.cumsum())[owner]


def coverage(outline: Array, size: int) -> Array:
    """Return the share of each pixel of a square image that a polygon covers."""
    canvas = np.zeros((size * _OVERSAMPLE,) * 2, np.uint8)
    corners = np.round(((outline + 0.5) * _OVERSAMPLE - 0.5) * 2**_FRACTION_BITS).astype(np.int32)
    cv2.fillPoly(canvas, [corners], 254, shift=_FRACTION_BITS)
    # Pixels on the line are half inside on average; filled whole, they would inflate the shape.
    cv2.polylines(canvas, [corners], True, 127, shift=_FRACTION_BITS)
    return cv2.resize(canvas, (size, size), interpolation=cv2.INTER_AREA) / np.float32(254)
