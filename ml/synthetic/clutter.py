"""Backgrounds: heaps of shapes of every size, whose statistics are close to those of photographs."""

import cmath
import math

import cv2
import numpy as np

from ml.synthetic.canvas import Canvas, bump, log_uniform


def paint_clutter(canvas: Canvas) -> None:
    rng = canvas.rng
    height, width = canvas.pixels.shape
    layer = np.full((height, width), rng.integers(20, 256), np.uint8)
    count, lean = int(log_uniform(rng, 2, 90)), rng.normal(0, 6)
    for size in np.sort(np.exp(rng.uniform(-4, 0, count)))[::-1] * width:
        grey, aspect, shape = int(rng.integers(5, 256)), log_uniform(rng, 0.2, 5), rng.random()
        angle = lean if rng.random() < 0.7 else rng.uniform(0, 180)
        box = (rng.uniform(0, width), rng.uniform(0, height)), (size * aspect**0.5, size / aspect**0.5), angle
        corners = cv2.boxPoints(box).astype(np.int32)
        if shape < 0.3:
            cv2.ellipse(layer, box, grey, -1 if shape < 0.22 else 1, cv2.LINE_AA)
        elif shape < 0.45:
            cv2.polylines(layer, [corners], True, grey, int(rng.integers(1, 4)), cv2.LINE_AA)
        else:
            cv2.fillConvexPoly(layer, corners, grey, cv2.LINE_AA)
    texture = rng.uniform(0, 0.25) * canvas.noise(canvas.pixel * width / 4)
    texture += rng.random() ** 3 * 0.5 * canvas.noise(canvas.pixel * log_uniform(rng, 2, 14), log_uniform(rng, 0.5, 3))
    canvas.pixels[:] = layer * np.exp(texture) * np.float32(log_uniform(rng, 0.5, 1.8) / 255)


def paint_cloth(canvas: Canvas) -> None:
    """Paint folds, whose creases could pass for a closed eye. The scene is about four units wide."""
    rng = canvas.rng
    folds = canvas.noise(log_uniform(rng, 0.3, 2), log_uniform(rng, 0.2, 5))
    shade = rng.uniform(0, 0.3) * folds - rng.uniform(0, 0.9) * bump(folds, log_uniform(rng, 0.1, 0.8))
    canvas.pixels[:] = np.exp(shade + rng.random() ** 2 * 0.2 * canvas.noise(0.04, log_uniform(rng, 0.2, 5)))


def paint_fittings(canvas: Canvas) -> None:
    """Paint shiny bars and bows near the origin, such as handles, cables, rims and collars."""
    rng = canvas.rng
    for _ in range(rng.integers(1, 4)):
        at, length, width = complex(*rng.normal(0, 0.6, 2)), log_uniform(rng, 0.5, 4), log_uniform(rng, 0.03, 0.4)
        turn = cmath.rect(1, rng.normal(0, 0.2) if rng.random() < 0.6 else rng.uniform(0, math.tau))
        along, across = canvas.unit_disc(canvas.ellipse(at, 1, 1, cmath.phase(turn)))
        across += (rng.normal(0, 0.4) if rng.random() < 0.5 else 0) * along**2
        if rng.random() < 0.3:
            canvas.pixels *= 1 + canvas.edge(-across, 0.03) * (log_uniform(rng, 0.2, 5) - 1)
        body = canvas.edge(width - np.abs(across)) * canvas.edge(length - np.abs(along))
        sheen = bump(across - width * rng.normal(0, 0.5), 0.5 * width) * np.maximum(1 + canvas.noise(0.4), 0)
        canvas.paint(body, log_uniform(rng, 0.1, 1.5) + rng.random() ** 2 * 3 * sheen)


def paint_strands(canvas: Canvas) -> None:
    """Paint hairs or whiskers that fan out from one place."""
    rng, step = canvas.rng, np.linspace(0, 1, 6)
    root, way, count = complex(*rng.normal(0, 1.5, 2)), complex(*rng.normal(0, 2, 2)), int(log_uniform(rng, 1, 150))
    start, lean, bend = (rng.normal(0, 1, (count, 1, 2)) @ [1, 1j] for _ in range(3))
    paths = root + rng.uniform(0.2, 1) * start + (way + rng.uniform(0.2, 1.5) * lean) * step + 0.4 * bend * step**2
    canvas.paint(canvas.strokes(paths, log_uniform(rng, 0.01, 0.08)) * rng.uniform(0.4, 1), log_uniform(rng, 0.1, 5))
