"""Paints a head-fixed rodent in its rig. Scene units: the eye's corners are at -1 and 1; the nose points right."""

import cmath
import math
from dataclasses import dataclass

import cv2
import numpy as np

from ml.pupil import Array, Ellipse
from ml.synthetic.anatomy import Lids
from ml.synthetic.canvas import Canvas, bump, log_uniform
from ml.synthetic.clutter import paint_clutter

_EYE_REACH = 1.5  # scene units, within which the eye and its lids are painted


@dataclass(frozen=True)
class Rodent:
    lids: Lids
    nose: complex
    pupil: complex
    pupil_radius: float
    iris: float  # its grey, where the fur's is 1
    glow: float  # the pupil's grey over the iris's. Under a two-photon microscope, the laser's light leaves by it.

    @property
    def is_closed(self) -> bool:
        return self.lids.lower - self.lids.upper < 0.5


def random_rodent(rng: np.random.Generator, closed: bool) -> Rodent:
    gap = rng.uniform(0.6, 1.1) if rng.random() < 0.2 else rng.uniform(1.1, 2.1)
    gap = rng.uniform(0, 0.48) if closed else gap
    middle = rng.normal(0, 0.08) + (rng.normal(0, 0.1) if closed else 0)
    lids = Lids(middle - gap / 2, middle + gap / 2, rng.uniform(-0.25, 0.25), rng.uniform(0.45, 0.95 - 0.2 * gap))
    radius = log_uniform(rng, 0.1, 0.55) if rng.random() < 0.78 else rng.uniform(0.5, 0.9)
    across, down = np.clip(rng.normal(0, 0.4, 2), -0.85, 0.85) * (1.05 - radius)
    if rng.random() < 0.5:
        # A narrow pupil lets little light out. A small spot that dazzles is a glint.
        iris, glow = log_uniform(rng, 0.08, 0.75), 1 + log_uniform(rng, 0.3, min(80 * radius**1.5, 14))
    else:
        iris, glow = log_uniform(rng, 0.12, 1.15), rng.uniform(0.05, 0.72)
    nose = cmath.rect(rng.uniform(4.5, 9), rng.normal(0.25, 0.25))
    return Rodent(lids, nose, complex(across, middle + down * gap * 0.4), radius, iris, glow)


def paint_rodent(canvas: Canvas, rodent: Rodent) -> tuple[Ellipse, Array]:
    """Paint the animal. Return the whole pupil, and how much of it each pixel shows."""
    _paint_fur(canvas, rodent)
    if max(np.abs(canvas.u).max(), np.abs(canvas.v).max()) > 2 * _EYE_REACH:
        _paint_features(canvas, rodent)
        _paint_surroundings(canvas, rodent)
    _paint_whiskers(canvas, rodent.nose * 0.8 + 0.5j, length=7, count=int(canvas.rng.integers(5, 30)))
    eye, box = canvas.patch(0, 1, _EYE_REACH, int(canvas.rng.integers(2**31)))
    visible = np.zeros_like(canvas.pixels)
    pupil = _pupil_ellipse(eye, rodent)
    if eye.pixels.size:
        eye.pixels = canvas.pixels[box]
        visible[box] = _paint_eye(eye, rodent, pupil)
    if canvas.rng.random() < 0.35:
        _paint_whiskers(canvas, complex(*canvas.rng.normal(0, 1, 2)), length=2.5, count=int(canvas.rng.integers(1, 4)))
    return pupil.moved(box[1].start, box[0].start), visible


def _paint_fur(canvas: Canvas, rodent: Rodent) -> None:
    """Paint a coat that lies from the nose backwards, and parts around the eye."""
    rng, u, v = canvas.rng, canvas.u, canvas.v
    from_eye = cv2.magnitude(u, v)
    parting = 1 - rng.uniform(0.3, 1) / np.maximum(from_eye, 1) ** 2
    along, across = cv2.cartToPolar(rodent.nose.real - u, rodent.nose.imag - v * parting)
    across = abs(rodent.nose) * (np.where(across > math.pi, across - math.tau, across) + 0.015 * canvas.noise(0.9))
    hair, table = np.zeros_like(u), rng.standard_normal((64, 64), np.float32)
    for width in (log_uniform(rng, 0.025, 0.07), log_uniform(rng, 0.08, 0.25)):
        grain = max(width, canvas.pixel)
        length = grain * rng.uniform(2, 9)
        columns, rows = np.float32(1 / length) * along, np.asarray(across / grain, np.float32)
        streaks = cv2.remap(table, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
        hair += streaks * (log_uniform(rng, 0.04, 0.45) * (width / grain) ** 0.8)
    shade = rng.uniform(0.1, 0.45) * canvas.noise(log_uniform(rng, 1.2, 4)) + rng.uniform(0, 0.15) * canvas.noise(0.5)
    ring = bump(from_eye - 1, rng.uniform(0.3, 1.2))
    canvas.pixels[:] = np.exp(hair * (1 - rng.uniform(0, 0.7) * ring) + shade + rng.uniform(-0.4, 0.9) * ring)


def _paint_features(canvas: Canvas, rodent: Rodent) -> None:
    """Paint the muzzle, nose, mouth and ear, whose dark spots could pass for an eye."""
    rng, nose = canvas.rng, rodent.nose
    pad = nose * rng.uniform(0.6, 0.85) + 1j * rng.uniform(0, 1.2)
    muzzle = bump(canvas.reach(pad, rng.uniform(1.5, 3), rng.uniform(1.2, 2.2)) ** rng.uniform(1.5, 4), 1.3)
    follicles = np.clip(canvas.noise(rng.uniform(0.15, 0.4)) - 1, 0, 1) * rng.uniform(0, 0.9)
    canvas.pixels *= 1 + muzzle * (log_uniform(rng, 0.5, 8) * (1 - follicles) - follicles)
    hollows = (
        (nose * 0.95, rng.uniform(0.15, 0.7)),
        (nose * 0.7 + 1j * rng.uniform(1.8, 3), rng.uniform(0.3, 1.1)),
        (cmath.rect(rng.uniform(3.5, 7), rng.uniform(2.6, 4.2)), rng.uniform(0.7, 2.2)),
    )
    for at, size in hollows:
        reach = canvas.reach(at, size, size * log_uniform(rng, 0.3, 1.5), rng.uniform(0, math.pi))
        rim = rng.uniform(0, 1.2) * bump(reach - 1.3, 0.4)
        canvas.pixels *= 1 + rim - rng.uniform(0, 0.9) * canvas.edge(1 - reach, rng.uniform(0.2, 1))


def _paint_surroundings(canvas: Canvas, rodent: Rodent) -> None:
    """Paint the rig behind the head's outline, and the head plate, spout and paws before it."""
    rng, fur = canvas.rng, canvas.pixels.copy()
    if rng.random() < 0.5:
        paint_clutter(canvas)
        rig = cv2.GaussianBlur(canvas.pixels, (0, 0), log_uniform(rng, 0.4, 4)) * log_uniform(rng, 0.03, 3)
    else:
        rig = np.exp(rng.uniform(0, 0.5) * canvas.noise(log_uniform(rng, 2, 10))) * log_uniform(rng, 0.02, 0.3)
    towards = rodent.nose / abs(rodent.nose)
    behind = abs(rodent.nose) + 0.7 - (canvas.u * towards.real + canvas.v * towards.imag)
    beside = canvas.v * towards.real - canvas.u * towards.imag
    girth = (np.maximum(behind, 0) / abs(rodent.nose)) ** rng.uniform(0.4, 0.75)
    inside = np.minimum(rng.uniform(1.6, 3.8) * girth + beside, rng.uniform(3.5, 8) * girth - beside)
    canvas.pixels[:] = fur
    canvas.paint(1 - canvas.edge(inside - 0.15 + 0.1 * (np.minimum(fur, 2) - 1), rng.uniform(0.05, 0.5)), rig)
    off_eye = canvas.edge(cv2.magnitude(canvas.u, canvas.v) - rng.uniform(1.3, 2.5), 0.2)
    for _ in range(rng.integers(0, 4)):
        at, size = cmath.rect(rng.uniform(3.5, 9), rng.uniform(0, math.tau)), log_uniform(rng, 0.25, 2.5)
        along, across = canvas.unit_disc(canvas.ellipse(at, size * log_uniform(rng, 1, 8), size, rng.uniform(0, 3)))
        reach = np.maximum(np.abs(along), np.abs(across)) if rng.random() < 0.6 else cv2.magnitude(along, across)
        grey = log_uniform(rng, 0.05, 8) * (1 + rng.uniform(0, 3) * bump(across - rng.normal(0, 0.4), 0.25))
        canvas.paint(off_eye * canvas.edge((1 - reach) * size, log_uniform(rng, 0.03, 0.6)), grey)
        if rng.random() < 0.4:  # a screw, or its hole
            screw = canvas.edge((1 - canvas.reach(at, 0.6 * size, 0.5 * size)) * size)
            canvas.paint(off_eye * screw, grey * log_uniform(rng, 0.1, 2))


def _pupil_ellipse(eye: Canvas, rodent: Rodent) -> Ellipse:
    """Return the pupil in pixels. Towards the eye's edge it is seen from the side."""
    rng, at = eye.rng, rodent.pupil
    squash = (1 - rng.uniform(0.3, 1) * min(abs(at), 0.7) ** 2) * (1 - 0.25 * rng.random() ** 2)
    return eye.ellipse(at, rodent.pupil_radius * squash, rodent.pupil_radius, cmath.phase(at) + rng.normal(0, 0.5))


def _paint_eye(eye: Canvas, rodent: Rodent, pupil: Ellipse) -> Array:
    rng, lids, fur = eye.rng, rodent.lids, eye.pixels.copy()
    arch = lids.arch(eye.u)
    outside = np.maximum(np.maximum(lids.upper * arch - eye.v, eye.v - lids.lower * arch), np.abs(eye.u) - 1)
    outside += rng.uniform(0, 0.02) * eye.noise(0.2)
    opening = eye.edge(-outside, rng.uniform(0, 0.09 if lids.lower - lids.upper > 1.1 else 0.25)) * min(
        1.0, 0.4 + 6 * (lids.lower - lids.upper)
    )
    disc = _paint_eyeball(eye, rodent, pupil)
    shadow = np.exp(np.minimum(outside, 0) / log_uniform(rng, 0.04, 0.3))
    eye.pixels *= 1 - shadow * np.clip(rng.uniform(-0.1, 0.7) + 0.25 * eye.noise(1), -0.2, 0.9)

    margin = bump(outside - rng.uniform(0, 0.1), rng.uniform(0.05, 0.2)) * eye.edge(1.3 - np.abs(eye.u), 0.3)
    eye.paint(1 - opening, fur * np.exp(margin * (rng.uniform(-1.2, 0.6) + 0.3 * eye.noise(0.8))))
    for depth in (rng.normal(0, 0.03), rng.uniform(0.06, 0.18)):  # Tears and glands glisten along the lids.
        beads = np.maximum(eye.noise(rng.uniform(0.04, 0.1)) + eye.noise(0.7) - rng.uniform(0.3, 2.5), 0)
        eye.pixels += bump(outside - depth, 0.04) * beads * log_uniform(rng, 0.2, 2)
    _paint_glints(eye, rodent, opening)
    return disc * opening


def _paint_eyeball(eye: Canvas, rodent: Rodent, pupil: Ellipse) -> Array:
    rng, size = eye.rng, rodent.pupil_radius
    reach, bearing = cv2.cartToPolar(*eye.unit_disc(pupil))
    dome = eye.reach(
        rodent.pupil * 0.7 + complex(*rng.normal(0, 0.12, 2)), rng.uniform(0.8, 1.3), rng.uniform(0.8, 1.2)
    )
    fibres = rng.standard_normal(48, np.float32)[(bearing * (47.9 / math.tau)).astype(np.intp)]
    shade = rng.uniform(0, 0.22) * eye.noise(rng.uniform(0.5, 1.2)) + rng.uniform(0, 0.07) * eye.noise(0.12)
    shade += rng.random() ** 2 * 0.08 * fibres
    collar = eye.reach(rodent.pupil + size * complex(*rng.normal(0, 0.2, 2)), size, size) - rng.uniform(1, 1.8)
    shade += rng.normal(-0.05, 0.2) * bump(collar, rng.uniform(0.25, 0.8))
    shade += rng.uniform(-0.6, 0.15) * np.minimum(dome, 1.2) ** 2 + rng.normal(0, 0.3) * eye.edge(dome - 1, 0.15)
    eye.pixels[:] = rodent.iris * np.exp(shade)

    reach *= 1 + rng.normal(0, 0.02) * np.cos(int(rng.integers(3, 8)) * bearing + rng.uniform(0, math.tau))
    disc = eye.edge((1 - reach) * size, rng.uniform(0, 0.03) + size * rng.uniform(0, 0.2))
    grey = rodent.iris * rodent.glow
    unevenness = rng.uniform(0, 0.2) * min(1.0, abs(math.log(rodent.glow))) * eye.noise(1.5 * size)
    if rodent.glow > 2:
        eye.pixels += grey * rng.uniform(0, 0.08) * bump(reach, 2.5)  # The glow scatters in the cornea.
    if rodent.glow > 1 and rng.random() < 0.15:  # The laser's scan beats against the shutter.
        rows = np.arange(len(disc), dtype=np.float32)[:, None]
        unevenness += rng.uniform(0, 0.25) * np.sin(rows * log_uniform(rng, 0.2, 2.5) + rng.uniform(0, math.tau))
    eye.paint(disc, grey * np.exp(unevenness))
    return disc


def _paint_glints(eye: Canvas, rodent: Rodent, opening: Array) -> None:
    rng, size = eye.rng, log_uniform(eye.rng, 0.03, 0.16)
    for _ in range(rng.choice([0, 1, 1, 1, 2, 2, 2, 3, 4])):
        on_rim = rodent.pupil + cmath.rect(
            rodent.pupil_radius * rng.uniform(0.4, 1.3) + size * rng.uniform(0, 2), rng.uniform(0, math.tau)
        )
        at = on_rim if rng.random() < 0.5 else complex(*rng.normal(0, 0.35, 2))
        reach = eye.reach(at, size * log_uniform(rng, 0.8, 1.9), size, rng.uniform(0, 3))
        glint = bump(np.minimum(reach, 20) ** rng.uniform(1.2, 3.5), 0.8) + rng.random() ** 2 * 0.06 * bump(reach, 3)
        eye.pixels += opening * glint * log_uniform(rng, 0.5, 8)
        size *= log_uniform(rng, 0.35, 1.1)
    if rng.random() < 0.3:  # The screen, the objective or the fur, mirrored in the cornea.
        at = complex(*rng.normal(0, 0.45, 2))
        patch = eye.reach(at, rng.uniform(0.1, 0.6), rng.uniform(0.05, 0.25), rng.uniform(0, 3))
        sheen = np.clip((1 - patch) * 2 + 0.6 * eye.noise(0.1), 0, 1)
        eye.pixels += opening * sheen * rodent.iris * rng.uniform(0.1, 0.8)


def _paint_whiskers(canvas: Canvas, root: complex, length: float, count: int) -> None:
    rng, step = canvas.rng, np.linspace(0, 1, 8)
    start, lean, bend = (rng.normal(0, 1, (count, 1, 2)) @ [1, 1j] for _ in range(3))
    paths = root + 0.7 * start + length * (0.7 * lean * step + 0.2 * bend * step**2)
    coverage: Array = canvas.strokes(paths, length * log_uniform(rng, 0.002, 0.01)) * rng.uniform(0.3, 1)
    if rng.random() < 0.4:  # They move, and leave the focus.
        coverage = cv2.GaussianBlur(coverage, (0, 0), min(0.3 + log_uniform(rng, 0.02, 0.12) / canvas.pixel, 4))
    canvas.paint(coverage, log_uniform(rng, 0.6, 3) if rng.random() < 0.7 else 0.1)
