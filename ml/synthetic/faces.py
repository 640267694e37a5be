"""Labelled drawings of faces."""

import cmath
from dataclasses import dataclass

import numpy as np

from ml.pupil import Array, Example, Eye, Pupil
from ml.synthetic.camera import light_unevenly, photograph
from ml.synthetic.canvas import Canvas, log_uniform
from ml.synthetic.clutter import paint_clutter
from ml.synthetic.heads import SIDES, paint_person


@dataclass(frozen=True)
class Scene:
    image: Array
    faces: list[dict[Eye, Pupil]]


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
    width = 144
    height = int(width * rng.uniform(0.6, 1))
    room = Canvas(width, height, 0, 1, rng)
    paint_clutter(room)
    faces, occupied = [], list[tuple[complex, float]]()
    for _ in range(rng.choice([0, 1, 2], p=[0.12, 0.76, 0.12])):
        at, span = complex(width * rng.uniform(0.2, 0.8), height * rng.uniform(0.1, 0.7)), log_uniform(rng, 9, 44)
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
    span = log_uniform(rng, 24, 120)
    margin = round(0.05 * span)
    side, scale = round(0.9 * span) + 2 * margin, cmath.rect(span, _roll(rng))
    canvas = Canvas(side, side, complex(side - 1, side - 1) / 2 - 0.5 * SIDES[eye] * scale, scale, rng)
    paint_clutter(canvas)
    pupil = paint_person(canvas)[eye]
    blur = log_uniform(rng, 0.4, max(0.8, 0.022 * span))
    return Example(photograph(canvas.pixels, blur, rng, clear=rng.random() < 0.4), pupil, margin)


def _roll(rng: np.random.Generator) -> float:
    return rng.normal(0, 0.15) if rng.random() < 0.75 else rng.uniform(-0.9, 0.9)
