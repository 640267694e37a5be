"""Labelled drawings of faces, for the demo and for tests."""

import cmath

import numpy as np

from ml.pupil import Array, Eye, Pupil, State
from ml.render.anatomy import Lids, Pose, paint_eye
from ml.render.camera import photograph
from ml.render.canvas import Canvas

_HALF_EYE = 0.23  # in distances between the eyes, the unit of the face's scene


def random_face(seed: int, width: int = 480, height: int = 360) -> tuple[Array, dict[Eye, Pupil]]:
    rng = np.random.default_rng([seed, 2])
    origin = complex(width * rng.uniform(0.42, 0.58), height * rng.uniform(0.38, 0.45))
    scale = cmath.rect(height * rng.uniform(0.21, 0.26), rng.normal(0, 0.04))
    face = Canvas(width, height, origin, scale, rng)
    skin = _paint_head(face)
    shut = rng.random() < 0.1
    lids = Lids(0.3 if shut else -rng.uniform(0.35, 0.5), 0.3, 0, 0.85)
    pose = Pose(lids, complex(rng.normal(0, 0.15), -0.08), 0.45, rng.uniform(0.14, 0.22), 1, 0)
    labels = {}
    for eye, side in ((Eye.LEFT, 0.5), (Eye.RIGHT, -0.5)):
        # The same seed for both, since a person's eyes are alike.
        patch = Canvas(width, height, origin + side * scale, scale * _HALF_EYE, np.random.default_rng([seed, 3]))
        ellipse, _ = paint_eye(patch, pose, daylight=True)
        blend = np.clip((1 - patch.reach(-0.4j, 1.9, 1.7)) * 3, 0, 1)
        face.paint(blend, patch.pixels * (0.8 * skin / np.median(patch.pixels[blend > 0])))
        labels[eye] = Pupil(State.CLOSED if shut else State.OPEN, ellipse.centre)
    return photograph(face.pixels, 0.7, rng, clear=True), labels


def _paint_head(face: Canvas) -> float:
    rng, skin = face.rng, face.rng.uniform(0.55, 0.75)

    def blot(centre: complex, rx: float, ry: float, grey: float, strength: float = 1) -> None:
        face.paint(np.exp(-(face.reach(centre, rx, ry) ** 2)) * strength, grey * skin)

    face.pixels[:] = rng.uniform(0.2, 0.45) + 0.05 * face.noise(1.5)
    face.paint(face.edge(1 - face.reach(3j, 2.2, 1.1), 0.05), 0.15)
    face.paint(face.edge(1 - face.reach(1.7j, 0.7, 0.8), 0.1), 0.6 * skin)
    face.paint(face.edge(1 - face.reach(-0.2j, 1.3, 1.45), 0.08), 0.1 + 0.03 * face.noise(0.05))
    head = face.reach(0.35j, 1.12, 1.5)
    face.paint(face.edge(1 - head, 0.06), skin * (1 - 0.3 * head**4 + 0.015 * face.noise(0.06)))
    blot(0.35j, 0.09, 0.4, 1.2)
    blot(0.76j, 0.26, 0.07, 0.5, 0.8)
    blot(1.12j, 0.38, 0.11, 0.6, 0.8)
    blot(1.12j, 0.42, 0.03, 0.2)
    blot(1.42j, 0.3, 0.08, 0.7, 0.6)
    for side in (-1, 1):
        blot(side * 0.5 - 0.08j, 0.38, 0.26, 0.55, 0.9)
        blot(side * 0.13 + 0.72j, 0.07, 0.04, 0.2)
        blot(side * 0.58 + 0.5j, 0.25, 0.2, 1.12)
    return skin
