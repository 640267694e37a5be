"""A square piece of a frame, resampled for a network, and the way back to the frame's coordinates."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from ml.pupil import Array

_OFF_CENTRE = 0.08  # of the side; the shift that is tolerated


@dataclass(frozen=True, slots=True)
class Window:
    x: float
    y: float
    side: float
    rotation: float = 0.0  # radians
    stretch: float = 1.0  # of the width; negative mirrors

    @classmethod
    def around(cls, image: Array) -> Self:
        height, width = image.shape
        return cls((width - 1) / 2, (height - 1) / 2, max(width, height))

    def to_frame(self, points: Array) -> Array:
        """Convert from window units, in which the window spans -0.5 to 0.5, to pixels of the frame."""
        return np.asarray(points @ np.array(self._axes()).T + (self.x, self.y))

    def from_frame(self, points: Array) -> Array:
        (a, b), (c, d) = self._axes()
        return np.asarray((points - (self.x, self.y)) @ (np.array([[d, -c], [-b, a]]) / (a * d - b * c)))

    def differs_from(self, other: "Window", zoom: float) -> bool:
        """Say whether it is worth running a network on the other. `zoom` is the log ratio of sides to tolerate."""
        off_centre = math.hypot(other.x - self.x, other.y - self.y) / self.side
        return off_centre > _OFF_CENTRE or abs(math.log(other.side / self.side)) > zoom

    def cut(self, image: Array, size: int) -> Array:
        """Return the window's content as float32 pixels. What lies outside the frame is its mean grey."""
        (a, b), (c, d) = self._axes()
        shrink = max(1, int(self.side / size + 0.4))
        reach = max(abs(a) + abs(b), abs(c) + abs(d)) / 2 + 2 * shrink
        left, top = max(0, int(self.x - reach)), max(0, int(self.y - reach))
        patch = image[top : max(0, int(self.y + reach) + 1), left : max(0, int(self.x + reach) + 1)]
        if min(patch.shape) < shrink:
            return np.zeros((size, size), np.float32)
        # Bilinear sampling alone would skip pixels, and with them a small pupil. Halving integers is the fastest mean.
        halved = 1
        while shrink >= 4 * halved and patch.dtype in (np.uint8, np.uint16):
            patch, halved = _shrunk(patch, 2), 2 * halved
        shrink -= shrink % halved
        patch = _shrunk(patch.astype(np.float32), shrink // halved)
        first, step = 0.5 / size - 0.5, size * shrink
        x, y = (a + b) * first + self.x - left + 0.5, (c + d) * first + self.y - top + 0.5
        matrix = np.array([[a / step, b / step, x / shrink - 0.5], [c / step, d / step, y / shrink - 0.5]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(patch, matrix, (size, size), flags=flags, borderValue=cv2.mean(patch)[0])

    def _axes(self) -> tuple[tuple[float, float], tuple[float, float]]:
        cos, sin = self.side * math.cos(self.rotation), self.side * math.sin(self.rotation)
        return (cos * self.stretch, -sin), (sin * self.stretch, cos)


View = tuple[Array, Window]  # an image, and a window on it


def _shrunk(image: Array, factor: int) -> Array:
    """Average blocks of that side, leaving out the last rows and columns that fill none."""
    rows, columns = image.shape[0] // factor, image.shape[1] // factor
    if factor == 1:
        return image
    return cv2.resize(image[: rows * factor, : columns * factor], (columns, rows), interpolation=cv2.INTER_AREA)


def cut_all(views: Sequence[View], size: int) -> Array:
    """Return a network's input: each window's content in its image."""
    return np.array([window.cut(image, size) for image, window in views])[:, None]


def to_frames(windows: Sequence[Window], points: Array) -> Array:
    """Convert each row of points, which are complex numbers, from its window's units to pixels of the frame."""
    x, y, side, rotation, stretch = np.array([(w.x, w.y, w.side, w.rotation, w.stretch) for w in windows]).T[..., None]
    return np.asarray(x + 1j * y + side * np.exp(1j * rotation) * (points.real * stretch + 1j * points.imag))


def to_cells(points: Array, size: int) -> Array:
    """Convert from window units to the pixel coordinates of a `size` by `size` image of the window."""
    return (points + 0.5) * size - 0.5


def from_cells(cells: Array, size: int) -> Array:
    return (cells + 0.5) / size - 0.5
