"""A grey picture painted in a scene's own units, at any position, scale and roll."""

import math

import cv2
import numpy as np

from ml.pupil import Array, Ellipse

_FRACTION_BITS = 4


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def bump(distance: Array, width: float) -> Array:
    """Return 1 at no distance, a quarter at `width`, and a long tail."""
    return np.asarray(1 / (1 + (distance / np.float32(width)) ** 2) ** 2)


class Canvas:
    """Scene points are complex numbers; `scale` is pixels per unit, and its argument the roll."""

    def __init__(self, width: int, height: int, origin: complex, scale: complex, rng: np.random.Generator) -> None:
        self.origin, self.scale, self.rng = origin, scale, rng
        self.pixels: Array = np.zeros((height, width), np.float32)
        self._xs = np.arange(width, dtype=np.float32)[None]
        self._ys = np.arange(height, dtype=np.float32)[:, None]
        self.u, self.v = self._local(origin, scale)
        self.pixel = 1 / abs(scale)

    def patch(self, centre: complex, scale: complex, reach: float, seed: int) -> tuple["Canvas", tuple[slice, slice]]:
        """Return a blank canvas in units of its own, `reach` of them around a point, and where in this one it lies."""
        at, radius = self.origin + centre * self.scale, reach * abs(scale * self.scale)
        rows, columns = (
            slice(*np.clip([int(middle - radius), int(middle + radius) + 2], 0, length).tolist())
            for middle, length in zip((at.imag, at.real), self.pixels.shape, strict=True)
        )
        height, width = self.pixels[rows, columns].shape
        origin = at - complex(columns.start, rows.start)
        return Canvas(width, height, origin, scale * self.scale, np.random.default_rng(seed)), (rows, columns)

    def paint(self, alpha: Array, grey: Array | float) -> None:
        self.pixels += alpha * (grey - self.pixels)

    def edge(self, distance: Array, softness: float = 0.0) -> Array:
        """Return the coverage of the region where a signed distance is positive."""
        return np.clip(distance / np.float32(max(softness, self.pixel)) + 0.5, 0, 1)

    def ellipse(self, centre: complex, rx: float, ry: float, rotation: float) -> Ellipse:
        """Convert an ellipse of the scene to pixels."""
        at, size = self.origin + centre * self.scale, abs(self.scale)
        angle = math.degrees(rotation + math.atan2(self.scale.imag, self.scale.real)) % 180
        return Ellipse(float(at.real), float(at.imag), float(rx * size), float(ry * size), angle)

    def unit_disc(self, ellipse: Ellipse) -> tuple[Array, Array]:
        """Return each pixel's coordinates in the system in which the ellipse is the unit circle."""
        rotation = math.radians(ellipse.angle)
        along, across = self._local(complex(*ellipse.centre), complex(math.cos(rotation), math.sin(rotation)))
        return along / ellipse.rx, across / ellipse.ry

    def reach(self, centre: complex, rx: float, ry: float, rotation: float = 0.0) -> Array:
        """Return how far out each pixel is: 0 at the ellipse's centre, 1 on its edge."""
        return cv2.magnitude(*self.unit_disc(self.ellipse(centre, rx, ry, rotation)))

    def noise(self, grain: float, stretch: float = 1.0) -> Array:
        """Return smooth noise of about unit strength with features `grain` units wide."""
        height, width = self.pixels.shape
        step = max(1.0, grain / self.pixel)
        shape = int(height / step) + 2, int(width / (step * stretch)) + 2
        return cv2.resize(self.rng.standard_normal(shape, np.float32), (width, height), interpolation=cv2.INTER_CUBIC)

    def strokes(self, paths: Array, width: float) -> Array:
        """Return the coverage of lines through each row of scene points."""
        layer = np.zeros(self.pixels.shape, np.uint8)
        at = self.origin + paths * self.scale
        corners = np.round(np.stack([at.real, at.imag], axis=-1) * 2**_FRACTION_BITS).astype(np.int32)
        thickness = width / self.pixel
        cv2.polylines(layer, list(corners), False, 255, max(1, round(thickness)), cv2.LINE_AA, _FRACTION_BITS)
        return layer * np.float32(min(1.0, thickness) / 255)

    def _local(self, origin: complex, scale: complex) -> tuple[Array, Array]:
        back = complex(1 / scale)
        dx, dy = self._xs - float(origin.real), self._ys - float(origin.imag)
        return dx * back.real - dy * back.imag, dx * back.imag + dy * back.real
