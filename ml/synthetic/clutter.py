"""Backgrounds: heaps of shapes of every size, whose statistics are close to those of photographs."""

import cv2
import numpy as np

from ml.synthetic.canvas import Canvas, log_uniform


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
