"""Paints a person. Scene units: the eyes are at -0.5 and 0.5, and v grows downwards."""

import copy
from dataclasses import dataclass, replace

import numpy as np

from ml.pupil import Array, Eye, Pupil, State
from ml.synthetic.anatomy import Lids, Pose, Style, paint_eye
from ml.synthetic.canvas import Canvas, bump, log_uniform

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
    skin = log_uniform(rng, 0.5 if clear else 0.22, 0.9)
    yaw, pitch = rng.normal(0, 0.02 if clear else (0.12, 0.06), 2).tolist()
    hair = skin * (rng.uniform(0.05, 0.35) if clear or rng.random() < 0.7 else rng.uniform(0.35, 1.3))
    nose = rng.uniform(0.55, 0.75) + pitch
    head = Head(skin, hair, yaw, pitch, rng.uniform(1, 1.22), nose, nose + rng.uniform(0.36, 0.52))
    _paint_body(canvas, head)
    face = copy.copy(canvas)
    face.pixels = skin * (1 + 0.04 * canvas.noise(0.3) + rng.uniform(0, 0.04) * canvas.noise(0.03))
    _paint_lower_face(face, head, clear)
    _paint_brows(face, head)
    eyes = _paint_eyes(face, head, clear)
    jaw = 1 - rng.uniform(0.1, 0.35) * np.clip(canvas.v / 1.7, 0, 1) ** 2
    length = head.mouth + rng.uniform(0.5, 0.75) - head.middle.imag
    oval = np.hypot((canvas.u - head.middle.real) / (head.half_width * jaw), (canvas.v - head.middle.imag) / length)
    canvas.paint(canvas.edge(1 - oval, 0.04), face.pixels * _light(canvas, head, oval, clear))
    _paint_fringe(canvas, head, oval)
    if not clear and rng.random() < 0.35:
        _paint_spectacles(canvas, head)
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


def _paint_eyes(face: Canvas, head: Head, clear: bool) -> dict[Eye, Pupil]:
    rng = face.rng
    closed = rng.random() < (0.1 if clear else 0.14)
    lower, gap = rng.uniform(0.16, 0.36), rng.uniform(0.6 if clear else 0.28, 0.85)
    upper = lower - (rng.uniform(0, 0.08) if closed else gap)
    lids = Lids(upper, lower, rng.uniform(-0.25, 0.25), rng.uniform(0.7, 1.1))
    # The lower lid follows the iris, so the pupil is seldom far from the middle of the opening.
    iris = complex(np.clip(rng.normal(0, 0.17), -0.5, 0.5), lower - gap * rng.normal(0.57, 0.09))
    radius, size, slant = rng.uniform(0.37, 0.5), rng.uniform(0.2, 0.26), rng.normal(0.03, 0.07)
    pose = Pose(lids, iris, radius, radius * rng.uniform(0.25, 0.6), 1 - abs(head.yaw) * 0.7, 0)
    seed = int(rng.integers(2**31))  # the same for both, since a person's eyes are alike
    eyes = {}
    for eye, side in SIDES.items():
        patch, box = face.patch(side * 0.5, size * np.exp(-1j * side * slant), 2.1, seed)
        whole = patch.ellipse(complex(iris.real / 2, lower) if closed else iris, radius * pose.squash, radius, 0)
        if patch.pixels.size:
            mirrored = replace(pose, lids=replace(lids, skew=side * lids.skew))
            pupil, _ = paint_eye(patch, mirrored, Style.FACE, head.skin)
            whole = whole if closed else replace(whole, cx=pupil.cx, cy=pupil.cy)
            face.pixels[box] *= 1 + np.clip((1 - patch.reach(0j, 2, 1.5)) * 3, 0, 1) * (patch.pixels / head.skin - 1)
        label = Pupil(State.CLOSED, whole.centre) if closed else Pupil(State.OPEN, whole.centre, whole)
        eyes[eye] = label.moved(box[1].start, box[0].start)
    return eyes


def _light(canvas: Canvas, head: Head, oval: Array, clear: bool) -> Array:
    """Shade a relief of the face by Lambert's law, with the shadows of its hollows."""
    rng, v = canvas.rng, canvas.v
    sockets = sum(_blot(canvas, side * 0.42 - 0.04j, 0.36, 0.2) for side in (-1, 1))
    ridge = np.clip((v + 0.15) / (head.nose + 0.15), 0, 1)
    bridge = np.exp(-(((canvas.u - head.yaw * ridge) / (0.09 + 0.1 * ridge)) ** 2))
    nose = ridge * bridge * canvas.edge(head.nose + 0.06 - v, 0.14)
    dome = 0.8 * np.sqrt(np.maximum(1.05 - oval**2, 0.01))
    depth = dome + rng.uniform(0.12, 0.3) * nose - rng.uniform(0.04, 0.16) * sockets
    depth += 0.05 * _blot(canvas, complex(0, head.mouth + 0.42), 0.35, 0.16) + 0.012 * canvas.noise(0.35)
    down, across = np.gradient(depth, canvas.pixel)
    beside, above = (0.0, 0.4) if clear else (rng.normal(0, 0.6), rng.normal(0.35, 0.4))
    facing = (1 + beside * across + above * down) / np.sqrt((1 + across**2 + down**2) * (1 + beside**2 + above**2))
    ambient = rng.uniform(0.15, 0.7)
    hollows = 1 - rng.uniform(0.25 if clear else 0, 0.5) * sockets
    return np.asarray((ambient + 1.15 * (1 - ambient) * np.maximum(facing, 0)) * hollows)


def _paint_fringe(canvas: Canvas, head: Head, oval: Array) -> None:
    rng, u = canvas.rng, canvas.u - head.middle.real
    hairline = -rng.uniform(0.35, 1.4) + rng.uniform(0.1, 0.6) * u**2 + rng.normal(0, 0.2) * u
    hair = canvas.edge(hairline - canvas.v + rng.uniform(0, 0.12) * canvas.noise(0.3, 0.25), 0.1)
    off_eyes = 1 - _blot(canvas, 0j, 0.85, 0.22) ** 0.5
    shade = head.hair * np.exp(0.25 * canvas.noise(0.2, 0.2))
    canvas.paint(hair * off_eyes * canvas.edge(1.08 - oval, 0.1), shade)


def _paint_spectacles(canvas: Canvas, head: Head) -> None:
    rng = canvas.rng
    u, v = canvas.u - 0.4 * head.yaw, canvas.v - rng.normal(0.05, 0.05) - 0.5 * head.pitch
    half_width, half_height, squareness = rng.uniform(0.36, 0.46), rng.uniform(0.18, 0.38), rng.uniform(2, 4)
    across, down = np.abs((np.abs(u) - 0.54) / half_width), np.abs(v / half_height)
    lens = (across**squareness + down**squareness) ** (1 / squareness)
    inside, thickness = canvas.edge((1 - lens) * half_height), log_uniform(rng, 0.006, 0.045)
    canvas.pixels *= 1 - inside * rng.random() ** 2 * 0.5
    canvas.paint(inside * rng.random() ** 2 * 0.35, head.skin)
    rim = np.minimum(np.abs(lens - 1) * half_height, np.where(lens > 1, np.abs(v + 0.4 * half_height), 1))
    rim = canvas.edge(thickness - rim) * min(1, 2 * thickness / canvas.pixel) * (np.abs(u) < head.half_width)
    shine = np.maximum(canvas.noise(0.15) - rng.uniform(0, 2), 0) * 2
    canvas.paint(rim * rng.uniform(0.6, 1), head.skin * (rng.uniform(0.05, 0.7) + shine))
    for _ in range(rng.choice([0, 0, 1, 2, 3, 5])):  # windows and screens
        at, size = complex(rng.choice([-0.5, 0.5]), 0) + complex(*rng.normal(0, 0.13, 2)), log_uniform(rng, 0.02, 0.12)
        shape = canvas.reach(at, size * log_uniform(rng, 0.5, 2), size)
        glare = canvas.edge((1 - shape + 0.3 * canvas.noise(0.04)) * size, 0.02)
        canvas.pixels += inside * glare * head.skin * log_uniform(rng, 0.1, 1.2)
