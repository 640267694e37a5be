"""Random changes of view and light that leave a label true."""

import math
from collections.abc import Iterable
from dataclasses import replace

import cv2
import numpy as np

from ml.geometry.window import Window
from ml.pupil import Array, Example

_MOST_DEVIATIONS = 2.2
_ROTATION, _STRETCH = 0.16, 0.07  # standard deviations: in radians, and of the logarithm


def random_affine(window: Window, rng: np.random.Generator, shift: float, zoom: float) -> Window:
    """Move, turn and mirror a window. `shift` is a standard deviation in its units, `zoom` one of its log side."""
    dx, dy, size, rotation, stretch = np.clip(rng.standard_normal(5), -_MOST_DEVIATIONS, _MOST_DEVIATIONS).tolist()
    mirror = 1 if rng.random() < 0.5 else -1
    x, y = window.x + dx * shift * window.side, window.y + dy * shift * window.side
    side = window.side * math.exp(size * zoom)
    return Window(x, y, side, rotation * _ROTATION, math.exp(stretch * _STRETCH) * mirror)


def random_affine_view(example: Example, rng: np.random.Generator, zoom_out: float = 1) -> Window:
    """Return a window on the whole eye, as a camera or the face detector might have framed it."""
    view = Window.around(example.image)
    view = replace(view, side=zoom_out * (view.side - 2 * example.margin))
    return random_affine(view, rng, 0.075 if example.margin else 0.05, 0.14)


def jittered_views(images: Iterable[Array], windows: Iterable[Window], size: int, rng: np.random.Generator) -> Array:
    """Return a network's input: each window's content under random light."""
    views = [photometric_jitter(window.cut(image, size), rng) for image, window in zip(images, windows, strict=True)]
    return np.stack(views)[:, None]


def photometric_jitter(pixels: Array, rng: np.random.Generator) -> Array:
    """Change the gamma and the lighting at random, and sometimes add blur or noise."""
    low, high, _, _ = cv2.minMaxLoc(pixels)
    pixels = cv2.pow((pixels - low) / max(high - low, 1e-6) + 0.02, math.exp(rng.normal(0, 0.22)))
    light = np.exp(rng.normal(0, 0.15, (3, 3))).astype(np.float32)
    pixels = pixels * cv2.resize(light, pixels.shape[::-1])
    if rng.random() < 0.2:
        pixels = cv2.GaussianBlur(pixels, (5, 5), rng.uniform(0.4, 1.1))
    if rng.random() < 0.3:
        spread = cv2.meanStdDev(pixels)[1].item()
        pixels += (rng.random(pixels.shape, np.float32) - 0.5) * (spread * rng.uniform(0, 0.4))
    return pixels
