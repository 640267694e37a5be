"""Labelled close-ups of eyes."""

import cmath
import math
from dataclasses import replace

import cv2
import numpy as np

from ml.geometry.masks import trace
from ml.pupil import Array, Ellipse, Example, Polygon, Pupil, State
from ml.synthetic.anatomy import Pose, Style, paint_eye, paint_glasses, random_pose, rodent_pose
from ml.synthetic.camera import light_unevenly, photograph
from ml.synthetic.canvas import Canvas, log_uniform
from ml.synthetic.clutter import paint_clutter

_LEAST_VISIBLE = 0.3  # of the pupil's area; with less, nobody could place it
_ZOOM = 4  # at which the visible outline is traced


def random_eye(seed: int) -> Example:
    """Render any eye from any camera: near or far, sharp or blurred, rolled, behind glasses, open or closed."""
    rng = np.random.default_rng([seed, 1])
    subject, closed = rng.random(), rng.random() < 0.2
    if subject < 0.04:
        return _no_eye(rng)
    if subject < 0.12:
        return _rodent_eye(rng, closed)
    pose = random_pose(rng, closed)
    distant = rng.random() < 0.3  # as cut from a picture of a face
    style = Style.DAYLIGHT if rng.random() < (0.3 if distant else 0.05) else Style.INFRARED
    width = int(log_uniform(rng, 40, 130) if distant else log_uniform(rng, 110, 288))
    height = width if distant or rng.random() < 0.4 else int(width * rng.uniform(0.56, 0.85))
    half_eye = width * (rng.uniform(0.17, 0.38) if distant else log_uniform(rng, 0.17, 0.95))
    if not distant and rng.random() < 0.25:  # So near that the iris fills the frame, and could pass for an eye.
        half_eye = width * rng.uniform(0.55, 1.2)
    half_eye = min(half_eye, 0.36 * height / pose.pupil_radius)
    spread = 0.15 if distant else 0.35
    roll = rng.normal(0, spread) if distant or rng.random() < 0.85 else rng.uniform(0, math.tau)
    scale = cmath.rect(half_eye, roll)
    dx, dy = np.clip(rng.normal(0, 0.08 if distant else 0.17, 2), -0.44, 0.44)
    origin = complex(width * (0.5 + dx), height * (0.5 + dy)) - pose.iris * scale
    return _render(Canvas(width, height, origin, scale, rng), pose, style, clear=False)


def clear_eye(seed: int, width: int = 320, height: int = 240) -> Example:
    """Render an eye as a good head-mounted camera sees it."""
    rng = np.random.default_rng([seed, 4])
    pose = random_pose(rng, closed=rng.random() < 0.15)
    origin = complex(width * rng.normal(0.5, 0.04), height * rng.normal(0.54, 0.04))
    scale = cmath.rect(width * rng.uniform(0.3, 0.45), rng.normal(0, 0.12))
    return _render(Canvas(width, height, origin, scale, rng), pose, Style.INFRARED, clear=True)


def covered_eye(seed: int, wobble: float = 0.04, side: int = 128) -> Example:
    """Render an eye whose upper lid hangs anywhere from above an irregular pupil to past its middle."""
    rng = np.random.default_rng([seed, 5])
    pose = random_pose(rng, closed=False)
    lids = replace(pose.lids, lower=rng.uniform(0.4, 0.5), upper=-rng.uniform(0.1, 0.35))
    across, radius = rng.uniform(-0.3, 0.3), pose.iris_radius * rng.uniform(0.25, 0.6)
    down = lids.upper * float(lids.arch(np.array(across))) + radius * rng.uniform(-0.25, 1.4)
    squash = 1 - 0.35 * rng.random() ** 2
    pose = replace(pose, lids=lids, iris=complex(across, down), pupil_radius=radius, squash=squash, wobble=wobble)
    scale = cmath.rect(side * rng.uniform(0.45, 0.65), rng.normal(0, 0.15))
    origin = complex(*(side * rng.normal(0.5, 0.07, 2)))
    return _render(Canvas(side, side, origin, scale, rng), pose, Style.INFRARED, clear=True)


def _rodent_eye(rng: np.random.Generator, closed: bool) -> Example:
    width = int(log_uniform(rng, 100, 260))
    height = int(width * rng.uniform(0.7, 1))
    scale = cmath.rect(width * log_uniform(rng, 0.16, 0.55), rng.normal(0, 0.5))
    origin = complex(width * rng.normal(0.5, 0.08), height * rng.normal(0.5, 0.08))
    return _render(Canvas(width, height, origin, scale, rng), rodent_pose(rng, closed), Style.RODENT, clear=False)


def _no_eye(rng: np.random.Generator) -> Example:
    """Render the view from a headset that has slipped or lies on the desk."""
    canvas = Canvas(128, 96, 0, 40, rng)
    if rng.random() < 0.5:
        paint_clutter(canvas)
    else:
        canvas.pixels += np.exp(rng.uniform(0, 0.3) * canvas.noise(log_uniform(rng, 0.05, 1.5)))
    light_unevenly(canvas)
    return Example(photograph(canvas.pixels, log_uniform(rng, 0.5, 4), rng, clear=False), Pupil(State.HIDDEN))


def _render(canvas: Canvas, pose: Pose, style: Style, clear: bool) -> Example:
    rng = canvas.rng
    ellipse, visible = paint_eye(canvas, pose, style, rng.uniform(0.35, 0.8))
    dazzled = False
    if not clear and style != Style.RODENT and rng.random() < 0.25:
        dazzled = (visible * paint_glasses(canvas)).sum() > 0.8 * visible.sum()
    light_unevenly(canvas)
    blur = log_uniform(rng, 0.35, max(1.1, min(2.5, ellipse.ry * 0.22)))
    pupil = Pupil(State.HIDDEN) if dazzled else _label(pose, ellipse, visible)
    return Example(photograph(canvas.pixels, 0.7 if clear else blur, rng, clear), pupil)


def _label(pose: Pose, ellipse: Ellipse, visible: Array) -> Pupil:
    if pose.lids.are_closed:
        return Pupil(State.CLOSED)
    if visible.sum() < _LEAST_VISIBLE * math.pi * ellipse.rx * ellipse.ry:
        return Pupil(State.HIDDEN)
    return Pupil(State.OPEN, ellipse.centre, ellipse, _visible_outline(ellipse, visible))


def _visible_outline(ellipse: Ellipse, visible: Array) -> Polygon | None:
    reach = max(ellipse.rx, ellipse.ry) + 2
    left, top = max(0, int(ellipse.cx - reach)), max(0, int(ellipse.cy - reach))
    near = visible[top : int(ellipse.cy + reach) + 1, left : int(ellipse.cx + reach) + 1]
    outline = trace(cv2.resize(near, None, fx=_ZOOM, fy=_ZOOM) > 0.5)
    if outline is None:
        return None
    points = cv2.approxPolyDP(outline.points.astype(np.float32), 0.7, True)[:, 0].astype(float)
    return Polygon.from_numbers((points + 0.5) / _ZOOM - 0.5 + (left, top)) if len(points) >= 3 else None
