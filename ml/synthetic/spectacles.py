"""Paints spectacles on a face. Scene units: the eyes are at -0.5 and 0.5, and v grows downwards."""

import numpy as np

from ml.pupil import Array
from ml.synthetic.canvas import Canvas, bump, log_uniform


def paint_spectacles(canvas: Canvas, middle: complex, head_width: float, skin: float) -> None:
    rng = canvas.rng
    u, v = canvas.u - middle.real, canvas.v - middle.imag
    half_width, half_height, squareness = rng.uniform(0.35, 0.47), rng.uniform(0.17, 0.38), rng.uniform(2, 4)
    across, down = np.abs((np.abs(u) - 0.54) / half_width), np.abs(v / half_height)
    outside = ((across**squareness + down**squareness) ** (1 / squareness) - 1) * half_height
    lenses, thickness = canvas.edge(-outside), log_uniform(rng, 0.005, 0.05)
    canvas.pixels *= 1 - lenses * rng.random() ** 2 * 0.5
    canvas.paint(lenses * rng.random() ** 2 * 0.4, skin * rng.uniform(0.5, 1))
    from_rim = np.minimum(np.abs(outside), np.where(outside > 0, np.abs(v + 0.4 * half_height), 1))
    on_head = np.abs(u) < head_width
    shadow = np.roll(bump(from_rim, thickness + 0.03) * on_head, round(rng.uniform(0, 0.14) / canvas.pixel), axis=0)
    canvas.pixels *= 1 - rng.random() ** 2 * 0.5 * shadow
    rim = canvas.edge(thickness - from_rim) * min(1, 2 * thickness / canvas.pixel) * on_head
    if rng.random() < 0.25:  # no rim below
        rim *= 1 - 0.8 * canvas.edge(v, 0.05)
    shine = np.maximum(canvas.noise(0.12, 2) - rng.uniform(-0.5, 2), 0) * 1.5
    canvas.paint(rim * rng.uniform(0.6, 1), skin * (rng.uniform(0.05, 0.7) + shine))
    for _ in range(rng.choice([0, 0, 1, 1, 2, 3, 4])):
        canvas.pixels += lenses * _reflection(canvas) * (skin * log_uniform(rng, 0.12, 1.1))


def _reflection(canvas: Canvas) -> Array:
    """Return a lamp, a screen or a window with its bars, as both lenses mirror it, each in a slightly other place."""
    rng = canvas.rng
    x, y, apart = rng.normal(0, 0.15), rng.normal(-0.04, 0.1), rng.normal(0.5, 0.06)
    half_height = log_uniform(rng, 0.015, 0.11)
    half_width = half_height * log_uniform(rng, 0.5, 2.5)
    across, down = canvas.u - x - np.copysign(apart, canvas.u), canvas.v - y
    across, down = across + rng.normal(0, 0.2) * down, down + rng.normal(0, 0.2) * across
    inside = np.minimum(half_width - np.abs(across), half_height - np.abs(down))
    shape = canvas.edge(inside + rng.uniform(0, 0.4) * half_height * canvas.noise(0.05), log_uniform(rng, 0.01, 0.08))
    pattern = 0.8 + rng.uniform(0, 0.8) * canvas.noise(log_uniform(rng, 0.025, 0.08), log_uniform(rng, 0.4, 1.5))
    return np.asarray(shape * np.clip(pattern, 0, 1.3))
