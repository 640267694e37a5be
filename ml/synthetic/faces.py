"""Labelled drawings of faces."""

import cmath
import math
from dataclasses import dataclass

import cv2
import numpy as np

from ml.pupil import Array, Example, Eye, Pupil, State
from ml.synthetic.camera import light_unevenly, photograph
from ml.synthetic.canvas import Canvas, log_uniform
from ml.synthetic.clutter import paint_clutter
from ml.synthetic.heads import SIDES, paint_person

_SCENE_PIXELS = 144
_HIDDEN_SHARE = 0.05  # of the eyes' regions show some other part of the head or of the room
_LEAST_PAINTED_SPAN = 52  # pixels between the eyes; with fewer, thin lines would break, so the face is shrunk later


@dataclass(frozen=True)
class Scene:
    image: Array
    faces: list[dict[Eye, Pupil]]
    mistake: tuple[complex, complex] | None = None  # what a detector took for the right eye and the left


def random_face(seed: int, width: int = 480, height: int = 360) -> tuple[Array, dict[Eye, Pupil]]:
    """Render a portrait, as for a passport."""
    rng = np.random.default_rng([seed, 2])
    origin = complex(width * rng.uniform(0.42, 0.58), height * rng.uniform(0.38, 0.45))
    canvas = Canvas(width, height, origin, cmath.rect(height * rng.uniform(0.21, 0.26), rng.normal(0, 0.04)), rng)
    canvas.pixels[:] = rng.uniform(0.55, 0.9) + 0.05 * canvas.noise(1.5)
    eyes = paint_person(canvas, clear=True)
    return photograph(canvas.pixels, 0.7, rng, clear=True), {e: Pupil(p.state, p.centre) for e, p in eyes.items()}


def random_scene(seed: int) -> Scene:
    """Render a room with nobody, one person or two in it, near or far, tilted, and perhaps cut off by the frame."""
    rng = np.random.default_rng([seed, 6])
    width, height = _SCENE_PIXELS, int(_SCENE_PIXELS * rng.uniform(0.55, 1))
    if rng.random() < 0.25:
        width, height = height, width
    room = Canvas(width, height, 0, 1, rng)
    paint_clutter(room)
    faces, occupied = [], list[tuple[complex, float]]()
    for _ in range(rng.choice([0, 1, 2], p=[0.12, 0.76, 0.12])):
        span = log_uniform(rng, 9, 44) if rng.random() < 0.88 else width * rng.uniform(0.3, 0.55)
        inset = max(0.6 * span, 0.1 * width)
        at = complex(rng.uniform(inset, width - inset), height * rng.uniform(0.1, 0.7))
        if all(abs(at.real - other.real) > 1.5 * (span + size) for other, size in occupied):
            person = Canvas(width, height, at, cmath.rect(span, _roll(rng)), rng)
            person.pixels = room.pixels
            faces.append(paint_person(person))
            occupied.append((at, span))
    light_unevenly(room)
    return Scene(photograph(room.pixels, log_uniform(rng, 0.3, 0.9), rng, clear=rng.random() < 0.3), faces)


def random_face_eye(seed: int) -> Example:
    """Render one eye's region of such a person, from a few pixels wide to many."""
    rng = np.random.default_rng([seed, 7])
    eye = Eye.LEFT if rng.random() < 0.5 else Eye.RIGHT
    span = log_uniform(rng, 26, 130)
    margin = round(0.05 * span)
    side = round(0.9 * span) + 2 * margin
    fine = math.ceil(_LEAST_PAINTED_SPAN / span)
    size, scale = fine * side, cmath.rect(fine * span, _roll(rng))
    hidden = rng.random() < _HIDDEN_SHARE
    middle = cmath.rect(rng.uniform(1.15, 3), rng.uniform(0, math.tau)) if hidden else 0.5 * SIDES[eye]
    canvas = Canvas(size, size, complex(size - 1, size - 1) / 2 - middle * scale, scale, rng)
    paint_clutter(canvas)
    pupil = paint_person(canvas)[eye].resized(1 / fine, 1 / fine)
    light = cv2.resize(canvas.pixels, (side, side), interpolation=cv2.INTER_AREA)
    return Example(_webcam(light, span, rng), Pupil(State.HIDDEN) if hidden else pupil, margin)


def _webcam(light: Array, span: float, rng: np.random.Generator) -> Array:
    """Photograph a face that may move, with a camera that may burn out the skin, and may sharpen what it sees."""
    if rng.random() < 0.15:
        half = cmath.rect(rng.uniform(0.01, 0.04) * span, rng.normal(0, 0.7))
        shifts = (np.array([[1, 0, at.real], [0, 1, at.imag]]) for at in np.linspace(-half, half, 5))
        light = np.mean([cv2.warpAffine(light, m, light.shape[::-1], borderMode=cv2.BORDER_REFLECT) for m in shifts], 0)
    if rng.random() < 0.15:
        light = np.minimum(light, np.percentile(light[::3, ::3], rng.uniform(45, 90)))
    frame = photograph(light, log_uniform(rng, 0.35, max(0.9, 0.02 * span)), rng, clear=rng.random() < 0.45)
    if rng.random() < 0.3:
        amount = rng.uniform(0.3, 1.5)
        frame = cv2.addWeighted(frame, 1 + amount, cv2.GaussianBlur(frame, (0, 0), rng.uniform(0.7, 1.6)), -amount, 0)
    return frame


def _roll(rng: np.random.Generator) -> float:
    return rng.normal(0, 0.15) if rng.random() < 0.75 else rng.uniform(-0.9, 0.9)
