"""Paints one eye. Scene units: its corners are at -1 and 1, and v grows downwards."""

import cmath
import math
from dataclasses import dataclass
from enum import Enum, auto

import cv2
import numpy as np

from ml.pupil import Array, Ellipse
from ml.synthetic.canvas import Canvas, bump, log_uniform


@dataclass(frozen=True)
class Lids:
    upper: float  # v at the middle of each lid's margin
    lower: float
    skew: float
    fullness: float

    @property
    def are_closed(self) -> bool:
        return self.lower - self.upper < 0.15

    def arch(self, u: Array) -> Array:
        return np.asarray(np.maximum(1 - u * u, 0) ** self.fullness * (1 + self.skew * u))


@dataclass(frozen=True)
class Pose:
    lids: Lids
    iris: complex
    iris_radius: float
    pupil_radius: float
    squash: float  # the cosine of the angle between gaze and camera
    squash_angle: float
    wobble: float = 0.012  # how far the pupil strays from an ellipse, as a share of its radius
    glow: float | None = None  # a bright pupil's grey over the iris's
    is_fair: bool = False  # Fair lashes leave a closed eye little more than a fold.


def random_pose(rng: np.random.Generator, closed: bool) -> Pose:
    lower, radius = rng.uniform(0.12, 0.48), rng.uniform(0.34, 0.56)
    if closed:
        lower = rng.uniform(-0.15, 0.35)
        upper = lower - max(0.0, rng.uniform(-0.12, 0.1))
    else:
        upper = lower - (rng.uniform(0.3, 0.6) if rng.random() < 0.3 else rng.uniform(0.6, 1.15))
    lids = Lids(upper, lower, rng.uniform(-0.3, 0.3), rng.uniform(0.65, 1.1))
    across = float(np.clip(rng.normal(0, 0.28), -0.7, 0.7))
    down = ((upper + lower) / 2 + rng.normal(-0.05, 0.24) * (lower - upper)) * float(lids.arch(np.array(across)))
    squash = 1 - 0.55 * rng.random() ** 2.2
    squash_angle = rng.uniform(0, math.pi) if rng.random() < 0.5 else math.atan2(down, across)
    return Pose(lids, complex(across, down), radius, radius * rng.uniform(0.12, 0.78), squash, squash_angle)


class Style(Enum):
    INFRARED = auto()
    DAYLIGHT = auto()
    FACE = auto()  # by daylight, on a face that brings its own brows and shading


def paint_eye(canvas: Canvas, pose: Pose, style: Style, skin: float) -> tuple[Ellipse, Array]:
    """Paint an eye. Return the whole pupil, and how much of it each pixel shows."""
    rng, lids, v = canvas.rng, pose.lids, canvas.v
    dark = skin * (rng.uniform(0.45, 0.75) if pose.is_fair else rng.uniform(0.03, 0.4))
    arch = lids.arch(canvas.u)
    above, below = lids.upper * arch - v, v - lids.lower * arch
    opening = canvas.edge(-np.maximum(above, below), rng.uniform(0, 0.03)) * np.clip(arch * 8, 0, 1)
    opening *= min(1.0, (lids.lower - lids.upper) * 30)

    pupil, disc = _paint_eyeball(canvas, pose, skin, style in (Style.DAYLIGHT, Style.FACE))
    canvas.pixels *= 1 - rng.uniform(0, 0.6) * np.exp(np.minimum(above, 0) / rng.uniform(0.04, 0.25))
    canvas.paint(1 - opening, skin * _skin(canvas, above, arch, style))
    margin = np.minimum(arch * 3, 1)
    liner = rng.uniform(0.05, 0.16) if rng.random() < 0.25 else rng.uniform(0.015, 0.05)
    canvas.paint(margin * bump(above - liner * 0.8, liner) * rng.uniform(0.3, 1), dark)
    canvas.paint(margin * bump(below - 0.03, 0.025) * rng.uniform(0, 0.6), skin * rng.uniform(0.7, 1.4))
    canvas.paint(margin * bump(below - 0.09, liner) * rng.random() ** 2 * 0.8, dark)
    if style in (Style.INFRARED, Style.DAYLIGHT):
        _paint_brow(canvas, dark)
    _paint_lashes(canvas, lids, dark, 0.5 if style == Style.FACE else 1)
    _paint_glints(canvas, pose, opening)
    return pupil, disc * opening


def _paint_eyeball(canvas: Canvas, pose: Pose, skin: float, daylight: bool) -> tuple[Ellipse, Array]:
    rng, radius = canvas.rng, pose.iris_radius
    sclera = skin * (rng.uniform(0.8, 1.4) if daylight else rng.uniform(0.55, 1.25))
    iris = sclera * (rng.uniform(0.12, 0.5) if daylight else rng.uniform(0.2, 0.9))
    black = iris * (rng.uniform(0.4, 0.95) if daylight else rng.uniform(0.04, 0.7))
    if not daylight and rng.random() < 0.06:  # A light beside the lens makes the retina glow.
        black = iris * rng.uniform(1.4, 2.5)
    black = iris * pose.glow if pose.glow else black
    canvas.pixels[:] = sclera * (1 - rng.uniform(0, 0.5) * np.minimum(canvas.u**2, 1) + 0.04 * canvas.noise(0.2))

    along, across = canvas.unit_disc(canvas.ellipse(pose.iris, radius * pose.squash, radius, pose.squash_angle))
    reach, bearing = cv2.cartToPolar(along, across)
    fibres = rng.standard_normal(64, np.float32)[(bearing * (63.9 / math.tau)).astype(np.intp)]
    texture = 1 + rng.uniform(0, 0.07) * fibres + rng.uniform(0, 0.1) * canvas.noise(rng.uniform(0.03, 0.12))
    texture += rng.uniform(-0.2, 0.25) * bump(reach - rng.uniform(0.4, 0.7), 0.25) + rng.normal(0, 0.08) * along
    texture *= 1 - rng.uniform(0, 0.4) * bump(reach - 1, 0.25)
    canvas.paint(canvas.edge((1 - reach) * radius, rng.uniform(0.02, 0.14)), iris * texture)

    size = pose.pupil_radius
    centre = pose.iris + complex(*rng.normal(0, 0.07 * (radius - size), 2))
    squash = min(1.0, pose.squash * rng.uniform(0.92, 1.08))
    pupil = canvas.ellipse(centre, size * squash, size, pose.squash_angle + rng.normal(0, 0.1))
    reach, bearing = cv2.cartToPolar(*canvas.unit_disc(pupil))
    reach *= 1 + rng.normal(0, pose.wobble) * np.cos(int(rng.integers(3, 7)) * bearing + rng.uniform(0, math.tau))
    disc = canvas.edge((1 - reach) * size, size * rng.uniform(0, 0.2))
    canvas.paint(disc, black * (1 + rng.uniform(0, 0.15) * canvas.noise(0.3)))
    return pupil, disc


def _skin(canvas: Canvas, above: Array, arch: Array, style: Style) -> Array:
    rng, u, v = canvas.rng, canvas.u, canvas.v
    shade = 1 + rng.uniform(0.02, 0.13) * canvas.noise(0.8) + rng.uniform(0, 0.05) * canvas.noise(0.07, 3)
    shade += rng.uniform(0, 0.05) * canvas.noise(0.02)
    shade *= 1 - rng.uniform(0, 0.45) * bump(canvas.reach(complex(*rng.normal(0, 0.2, 2)), 1.5, 0.8), 1.3)
    shade *= 1 - rng.random() ** 2 * 0.6 * bump(above - 0.1, 0.3) * arch
    for height in (-rng.uniform(0.45, 0.85), -rng.uniform(0.5, 1.0), rng.uniform(0.5, 0.9)):
        crease = bump(v - height * (1 - u * u * rng.uniform(0.3, 0.8)), rng.uniform(0.02, 0.12))
        shade *= 1 - rng.random() ** 2 * 0.55 * crease * np.clip(1.6 - np.abs(u), 0, 1)
    if style == Style.FACE:
        return np.asarray(shade)
    for _ in range(rng.integers(0, 4)):  # Tear ducts, moles and shadows, which a blob detector takes for pupils.
        size = log_uniform(rng, 0.04, 0.5)
        at = complex(rng.choice([-1, 1]) * rng.uniform(0.9, 1.5), rng.normal(0, 0.5))
        blot = canvas.reach(at, size, size * rng.uniform(0.5, 2), rng.uniform(0, 3))
        shade *= 1 - rng.uniform(0.1, 0.7) * bump(blot, 1.2)
    if rng.random() < 0.3:
        shade += np.maximum(canvas.noise(0.025) + canvas.noise(0.5) - 2, 0) * rng.uniform(0.2, 0.8)
    return np.asarray(shade)


def _paint_brow(canvas: Canvas, dark: float) -> None:
    rng, u = canvas.rng, canvas.u
    line = -rng.uniform(0.8, 1.8) + rng.uniform(0, 0.25) * (u - rng.normal(0, 0.4)) ** 2
    hair = bump(canvas.v - line, rng.uniform(0.15, 0.45)) * (1 + 0.3 * canvas.noise(0.03, 4))
    canvas.paint(np.clip(hair * rng.uniform(0.1, 1.2), 0, 1), dark)


def _paint_lashes(canvas: Canvas, lids: Lids, dark: float, reach: float) -> None:
    rng = canvas.rng
    hanging = rng.random() < (0.85 if lids.are_closed else 0.25)
    upper_length = rng.uniform(0.08, 0.45) * (0.75 if hanging else -1)
    for height, length, most in ((lids.upper, upper_length, 90), (lids.lower + 0.08, rng.uniform(0.04, 0.22), 35)):
        count = int(rng.integers(4, most))
        u = rng.uniform(-0.9, 0.98, (count, 1))
        root = u + 1j * (height * lids.arch(u) - 0.02)
        lean = (u * rng.uniform(0.2, 1) + rng.normal(0, 0.3) + rng.normal(0, 0.2, u.shape)) * abs(length)
        step = np.linspace(0, 1, 4) * rng.uniform(0.4, 1.1, u.shape)
        paths = root + reach * (1j * length * step + lean * step**2)
        canvas.paint(canvas.strokes(paths, log_uniform(rng, 0.005, 0.024)) * rng.uniform(0.4, 1), dark)


def _paint_glints(canvas: Canvas, pose: Pose, opening: Array) -> None:
    rng = canvas.rng
    size = log_uniform(rng, 0.012, 0.06)
    for _ in range(rng.choice([0, 1, 1, 1, 2, 2, 3, 4, 6])):
        at = pose.iris + cmath.rect(pose.iris_radius * rng.uniform(0, 1.1), rng.uniform(0, math.tau))
        reach = canvas.reach(at, size * rng.uniform(0.7, 1.4), size, rng.uniform(0, 3))
        canvas.pixels += opening * bump(reach * reach, 1.2) * log_uniform(rng, 0.4, 8)
    if rng.random() < 0.25:  # The room, mirrored in the cornea.
        at = pose.iris + complex(*rng.normal(0, 0.2, 2))
        patch = canvas.reach(at, rng.uniform(0.05, 0.3), rng.uniform(0.04, 0.15), rng.uniform(0, 3))
        canvas.pixels += opening * np.clip((1 - patch) * 3 + canvas.noise(0.06), 0, 1) * rng.uniform(0.03, 0.3)


def paint_relief(canvas: Canvas, lids: Lids) -> None:
    """Paint what is left of an eye's shape from afar: the lit dome of the lid, the lashes' mass, the nose's shadow."""
    rng, u = canvas.rng, canvas.u
    above = lids.upper * lids.arch(u) - canvas.v
    dome = bump(canvas.reach(complex(rng.normal(0, 0.15), lids.upper - 0.4), 0.8, 0.35), 1.3)
    canvas.pixels *= 1 + rng.uniform(0, 0.7 if lids.are_closed else 0.25) * dome * canvas.edge(above, 0.1)
    tuft = bump((u - rng.normal(0, 0.2)) ** 2, rng.uniform(0.25, 1)) * (1 + 0.2 * canvas.noise(0.25))
    lashes = bump(above + rng.uniform(-0.04, 0.08 if lids.are_closed else 0), rng.uniform(0.07, 0.2))
    canvas.pixels *= 1 - np.clip(rng.uniform(0.1, 0.8) * tuft * lashes, 0, 0.9)
    if rng.random() < 0.5:
        beside = rng.choice([-1, 1]) * u + rng.normal(0, 0.3) * canvas.v - rng.uniform(1, 1.6)
        canvas.pixels *= 1 - rng.uniform(0.2, 0.8) * canvas.edge(beside, rng.uniform(0.1, 0.6))


def paint_glasses(canvas: Canvas) -> Array:
    """Paint a lens. Return the share of each pixel that rim and glare hide."""
    rng = canvas.rng
    middle, half_width, half_height = rng.normal(0, 0.35, 2).tolist(), rng.uniform(1.4, 2.2), rng.uniform(0.8, 1.5)
    lens = cv2.magnitude(((canvas.u - middle[0]) / half_width) ** 2, ((canvas.v - middle[1]) / half_height) ** 2)
    hidden = canvas.edge(log_uniform(rng, 0.03, 0.3) - np.abs(lens - 1), 0.05)
    canvas.paint(canvas.edge(1 - lens) * rng.uniform(0, 0.45), rng.uniform(0.2, 0.7))
    canvas.paint(hidden * rng.uniform(0.6, 1), rng.uniform(0.02, 0.3) if rng.random() < 0.8 else 0.9)
    for _ in range(rng.integers(0, 4)):
        size, at = log_uniform(rng, 0.04, 0.3), complex(*rng.normal(0, 0.6, 2))
        if rng.random() < 0.5:  # The lamp itself, as round as a bright pupil.
            reach = canvas.reach(at, size * rng.uniform(0.9, 1.2), size, rng.uniform(0, 3))
            glare = (bump(np.minimum(reach, 10) ** 4, 0.7) + rng.uniform(0, 0.05) * bump(reach, 2)) * log_uniform(
                rng, 1, 12
            )
        else:
            reach = canvas.reach(at, size * log_uniform(rng, 0.6, 1.8), size, rng.uniform(0, 3))
            glare = bump(reach**1.5, 1) * log_uniform(rng, 0.2, 8)
        canvas.pixels += glare
        hidden = np.maximum(hidden, np.minimum(glare, 1))
    return hidden


def paint_lamp(canvas: Canvas, level: float) -> Array:
    """Paint a lamp as both faces of a lens mirror it. Return the share of each pixel that it burns out, at `level`."""
    rng = canvas.rng
    at, size, glare = complex(*rng.normal(0, 0.6, 2)), log_uniform(rng, 0.07, 0.32), np.zeros_like(canvas.pixels)
    for _ in range(rng.integers(1, 3)):
        reach = canvas.reach(at, size * rng.uniform(0.9, 1.2), size, rng.uniform(0, 3))
        glare += 3 * (bump(np.minimum(reach, 10) ** 4, 0.7) + rng.uniform(0, 0.04) * bump(reach, 2))
        at, size = at + size * complex(*rng.normal(0, 1.5, 2)), size * rng.uniform(0.3, 0.8)
    canvas.pixels += level * glare
    return np.minimum(glare, 1)
