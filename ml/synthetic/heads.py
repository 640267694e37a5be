"""Paints a person. Scene units: the eyes are at -0.5 and 0.5, and v grows downwards."""

import copy
from dataclasses import dataclass

import numpy as np

from ml.pupil import Array, Eye, Pupil, State
from ml.synthetic.canvas import Canvas, bump, log_uniform
from ml.synthetic.face_eyes import Light, paint_face_eye, random_gaze
from ml.synthetic.spectacles import paint_spectacles

SIDES = {Eye.LEFT: 1, Eye.RIGHT: -1}


@dataclass(frozen=True)
class Head:
    skin: float
    hair: float
    yaw: float  # how far the nose's tip is from the middle
    pitch: float
    half_width: float
    nose: float  # v of its tip
    mouth: float

    @property
    def middle(self) -> complex:
        return complex(-1.6 * self.yaw, 0.25 - 1.5 * self.pitch)


def paint_person(canvas: Canvas, clear: bool = False) -> dict[Eye, Pupil]:
    """Return the eyes, each with its iris as the ellipse. A clear person faces the camera, unadorned and well lit."""
    rng = canvas.rng
    skin = log_uniform(rng, 0.5 if clear else 0.16, 0.9)
    yaw, pitch = rng.normal(0, 0.02 if clear else (0.12, 0.06), 2).tolist()
    hair = skin * (rng.uniform(0.05, 0.35) if clear or rng.random() < 0.7 else rng.uniform(0.35, 1.3))
    nose = rng.uniform(0.55, 0.75) + pitch
    head = Head(skin, hair, yaw, pitch, rng.uniform(1, 1.22), nose, nose + rng.uniform(0.36, 0.52))
    _paint_body(canvas, head)
    face = copy.copy(canvas)
    face.pixels = skin * (1 + 0.04 * canvas.noise(0.3) + rng.uniform(0, 0.04) * canvas.noise(0.03))
    _paint_lower_face(face, head, clear)
    _paint_brows(face, head)
    beside, above = (0.0, 0.4) if clear else (rng.normal(0, 0.6), rng.normal(0.35, 0.4))
    light = Light(beside, above, rng.uniform(0.15, 0.7), is_infrared=not clear and rng.random() < 0.07)
    eyes = _paint_eyes(face, head, light, clear)
    jaw = 1 - rng.uniform(0.1, 0.35) * np.clip(canvas.v / 1.7, 0, 1) ** 2
    length = head.mouth + rng.uniform(0.5, 0.75) - head.middle.imag
    oval = np.hypot((canvas.u - head.middle.real) / (head.half_width * jaw), (canvas.v - head.middle.imag) / length)
    canvas.paint(canvas.edge(1 - oval, 0.04), face.pixels * _shading(canvas, head, light, oval, clear))
    _paint_fringe(canvas, head, oval)
    if not clear and rng.random() < 0.07:
        _paint_strands(canvas, head)
    if not clear and rng.random() < 0.42:
        paint_spectacles(canvas, complex(0.4 * yaw, rng.normal(0.05, 0.06) + 0.5 * pitch), head.half_width, skin)
    return eyes


def _blot(canvas: Canvas, at: complex, rx: float, ry: float) -> Array:
    across, down = (canvas.u - at.real) / np.float32(rx), (canvas.v - at.imag) / np.float32(ry)
    return np.exp(-(across**2)) * np.exp(-(down**2))


def _paint_body(canvas: Canvas, head: Head) -> None:
    rng, middle = canvas.rng, head.middle
    strands = head.hair * np.exp(rng.uniform(0.05, 0.4) * canvas.noise(0.25, 0.2) + 0.2 * canvas.noise(0.8))
    if rng.random() < 0.35:
        long_hair = canvas.reach(middle + 0.6j, rng.uniform(1.35, 1.8), rng.uniform(2, 2.7))
        canvas.paint(canvas.edge(1 - long_hair, 0.08), strands)
    cloth = log_uniform(rng, 0.04, 1) * np.exp(rng.random() ** 2 * 0.7 * canvas.noise(log_uniform(rng, 0.08, 0.8)))
    canvas.paint(canvas.edge(1 - canvas.reach(middle + rng.uniform(4.4, 5.2) * 1j, 3.4, 2.9), 0.02), cloth)
    neck = canvas.edge(1 - canvas.reach(middle + 1.4j, rng.uniform(0.65, 0.95), rng.uniform(0.8, 1.5)), 0.05)
    canvas.paint(neck, head.skin * rng.uniform(0.3, 0.85))
    for side in (-1, 1):
        ear = canvas.reach(middle + side * head.half_width - head.yaw + 0.1j, 0.17, 0.36)
        canvas.paint(canvas.edge(1 - ear, 0.2), head.skin * rng.uniform(0.4, 0.9))
    if rng.random() < 0.9:
        crown = canvas.reach(middle - 0.65j, head.half_width + rng.uniform(0, 0.35), rng.uniform(1.1, 1.5))
        canvas.paint(canvas.edge(1 - crown + 0.04 * canvas.noise(0.2), 0.1), strands)


def _paint_lower_face(face: Canvas, head: Head, clear: bool) -> None:
    rng, u = face.rng, face.u - 0.5 * head.yaw
    if not clear and rng.random() < 0.3:
        beard = face.edge(face.v - head.nose - 0.12 + rng.uniform(0, 0.5) * u * u, 0.2)
        sides = face.edge(rng.uniform(0.4, 1.6) - np.abs(u), 0.2)
        beard *= sides * np.clip(rng.uniform(0.2, 1) + 0.15 * face.noise(0.03), 0, 1)
        face.paint(beard * (1 - _blot(face, complex(0.5 * head.yaw, head.mouth + 0.05), 0.35, 0.12)), head.hair)
    half, smile, gape = rng.uniform(0.33, 0.52), rng.normal(0.1, 0.2), max(0, rng.normal(-0.02, 0.07))
    line, taper = face.v - head.mouth + smile * u * u, np.clip(1 - (u / half) ** 2, 0, 1)
    lips = face.edge((gape + rng.uniform(0.07, 0.17)) * taper - np.abs(line), 0.05) * np.minimum(4 * taper, 1)
    face.paint(lips, head.skin * rng.uniform(0.45, 1))
    face.paint(bump(line, 0.035 + gape) * np.minimum(4 * taper, 1) * rng.uniform(0.4, 1), head.skin * 0.12)
    if gape > 0.03 and rng.random() < 0.7:  # teeth
        face.paint(face.edge(gape * taper - np.abs(line), 0.02) * taper, rng.uniform(0.5, 1))
    nostril, fold = rng.uniform(0.2, 0.9), rng.uniform(0, 0.3)
    for side in (-1, 1):
        face.pixels *= 1 - nostril * _blot(face, complex(head.yaw + side * 0.14, head.nose + 0.08), 0.08, 0.045)
        crease = face.reach(complex(head.yaw + side * 0.42, head.mouth - 0.2), 0.07, 0.35, -side * 0.55)
        face.pixels *= 1 - fold * bump(crease, 1)
    if not clear and rng.random() < 0.05:  # a mask
        face.paint(face.edge(face.v - rng.uniform(0.25, 0.45) - 0.1 * u * u, 0.03), rng.uniform(0.05, 1))


def _paint_brows(face: Canvas, head: Head) -> None:
    rng, across = face.rng, np.abs(face.u - 0.2 * head.yaw)
    line = face.v + rng.uniform(0.17, 0.38) - rng.uniform(0.1, 1) * (across - rng.uniform(0.45, 0.65)) ** 2
    brow = bump(line, rng.uniform(0.05, 0.14)) * face.edge(rng.uniform(0.28, 0.4) - np.abs(across - 0.53), 0.16)
    strength = rng.uniform(0.3, 1.3) * (1 + 0.2 * face.noise(0.015, 3))
    face.paint(np.clip(brow * strength, 0, 1), min(head.hair, 0.6 * head.skin))


def _paint_eyes(face: Canvas, head: Head, light: Light, clear: bool) -> dict[Eye, Pupil]:
    rng = face.rng
    gaze, size, slant = random_gaze(rng, clear), rng.uniform(0.195, 0.255), rng.normal(0.02, 0.07)
    seed = int(rng.integers(2**31))  # the same for both, since a person's eyes are alike
    eyes = {}
    for eye, side in SIDES.items():
        patch, box = face.patch(side * 0.5, size * np.exp(-1j * side * slant), 2.1, seed)
        if not patch.pixels.size:
            eyes[eye] = Pupil(centre=face.ellipse(side * 0.5, size, size, 0).centre)
            continue
        width = 1 - 0.6 * float(np.clip(side * head.yaw, -0.1, 0.4))  # The far eye of a turned head is narrower.
        iris = paint_face_eye(patch, gaze, side, width, head.skin, light)
        face.pixels[box] *= 1 + np.clip((1 - patch.reach(0j, 2, 1.5)) * 3, 0, 1) * (patch.pixels - 1)
        label = Pupil(State.CLOSED, iris.centre) if gaze.is_closed else Pupil(State.OPEN, iris.centre, iris)
        eyes[eye] = label.moved(box[1].start, box[0].start)
    return eyes


def _shading(canvas: Canvas, head: Head, light: Light, oval: Array, clear: bool) -> Array:
    """Return the light on a relief of the face, with the shadows of its hollows and of the nose."""
    rng, v = canvas.rng, canvas.v
    sockets = sum(_blot(canvas, side * 0.42 - 0.04j, 0.36, 0.2) for side in (-1, 1))
    ridge = np.clip((v + 0.15) / (head.nose + 0.15), 0, 1)
    bridge = np.exp(-(((canvas.u - head.yaw * ridge) / (0.09 + 0.1 * ridge)) ** 2))
    nose = ridge * bridge * canvas.edge(head.nose + 0.06 - v, 0.14)
    dome = 0.8 * np.sqrt(np.maximum(1.05 - oval**2, 0.01))
    depth = dome + rng.uniform(0.12, 0.3) * nose - rng.uniform(0.04, 0.16) * sockets
    depth += 0.05 * _blot(canvas, complex(0, head.mouth + 0.42), 0.35, 0.16) + 0.012 * canvas.noise(0.35)
    down, across = np.gradient(depth, canvas.pixel)
    shadows = 1 - rng.uniform(0.25 if clear else 0, 0.5) * sockets
    for side in (-1, 1):
        strength = float(np.clip(rng.normal(0.15, 0.15) + 0.4 * side * light.beside, 0, 0.75))
        at = complex(side * rng.uniform(0.2, 0.34), rng.normal(-0.03, 0.04))
        shadows *= 1 - strength * _blot(canvas, at, rng.uniform(0.08, 0.2), rng.uniform(0.1, 0.25))
    return np.asarray(light.on(across, down) * shadows)


def _paint_fringe(canvas: Canvas, head: Head, oval: Array) -> None:
    rng, u = canvas.rng, canvas.u - head.middle.real
    hairline = -rng.uniform(0.35, 1.4) + rng.uniform(0.1, 0.6) * u**2 + rng.normal(0, 0.2) * u
    hair = canvas.edge(hairline - canvas.v + rng.uniform(0, 0.12) * canvas.noise(0.3, 0.25), 0.1)
    off_eyes = 1 - _blot(canvas, 0j, 0.85, 0.22) ** 0.5
    shade = head.hair * np.exp(0.25 * canvas.noise(0.2, 0.2))
    canvas.paint(hair * off_eyes * canvas.edge(1.08 - oval, 0.1), shade)


def _paint_strands(canvas: Canvas, head: Head) -> None:
    """Let some hair hang over the eyes."""
    rng = canvas.rng
    count, step = int(rng.integers(3, 25)), np.linspace(0, 1, 5)
    roots = rng.normal(0, 0.5) + rng.normal(0, 0.25, (count, 1)) - 0.8j
    lengths, bends = rng.uniform(0.5, 1.1, (count, 1)), rng.normal(rng.normal(0, 0.2), 0.1, (count, 1))
    paths = roots + 1j * lengths * step + bends * step**2
    canvas.paint(canvas.strokes(paths, log_uniform(rng, 0.004, 0.015)) * rng.uniform(0.4, 1), head.hair)
