"""Random changes of view and light that leave a label true."""

import math
from collections.abc import Iterable
from dataclasses import replace

import cv2
import numpy as np

from ml.geometry.window import Window
from ml.pupil import Example
from ml.shapes import Array


def random_affine(window: Window, rng: np.random.Generator, shift: float, zoom: float) -> Window:
    """`shift` is a standard deviation in window units, `zoom` one of the side's logarithm."""
    dx, dy, size, turn, stretch = np.clip(rng.standard_normal(5), -2.2, 2.2).tolist()
    return Window(
        window.x + dx * shift * window.side,
        window.y + dy * shift * window.side,
        window.side * math.exp(size * zoom),
        turn * 0.16,
        math.exp(stretch * 0.07) * (1 if rng.random() < 0.5 else -1),
    )


def random_affine_view(example: Example, rng: np.random.Generator, zoom_out: float = 1) -> Window:
    """The whole eye, as a camera or the face finder might have framed it."""
    view = Window.around(example.image)
    view = replace(view, side=zoom_out * (view.side - 2 * example.margin))
    return random_affine(view, rng, 0.075 if example.margin else 0.05, 0.14)


def jittered_views(images: Iterable[Array], windows: Iterable[Window], size: int, rng: np.random.Generator) -> Array:
    """A network's input."""
    views = [photometric_jitter(window.cut(image, size), rng) for image, window in zip(images, windows, strict=True)]
    return np.stack(views)[:, None]


def photometric_jitter(pixels: Array, rng: np.random.Generator) -> Array:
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
