"""Paints an eye as it looks on a face, by the light of a room. Scene units: its corners are at about -1 and 1.

A pupil this small is placed by its iris, so what matters most is whatever hides the iris or looks like it: the shadows
of the lid and of the corners, lashes, and reflections.
"""

from dataclasses import dataclass

import numpy as np

from ml.pupil import Array, Ellipse
from ml.synthetic.canvas import Canvas, bump, log_uniform

_SHUT = 0.14  # the widest gap between closed lids


@dataclass(frozen=True)
class Gaze:
    """What a person's two eyes do together."""

    lower: float  # v at the middle of the lower lid's margin
    gap: float  # between the lids
    iris: complex
    iris_radius: float

    @property
    def is_closed(self) -> bool:
        return self.gap <= _SHUT


@dataclass(frozen=True)
class Light:
    beside: float  # the tangents of its direction, from the image's left and from above
    above: float
    ambient: float  # the share that comes from everywhere
    is_infrared: bool = False

    def on(self, across: Array, down: Array) -> Array:
        """Return the brightness of a surface with these slopes, by Lambert's law."""
        lengths = np.sqrt((1 + across**2 + down**2) * (1 + self.beside**2 + self.above**2))
        facing = (1 + self.beside * across + self.above * down) / lengths
        return np.asarray(self.ambient + 1.15 * (1 - self.ambient) * np.maximum(facing, 0))


def random_gaze(rng: np.random.Generator, clear: bool) -> Gaze:
    """Return eyes that are wide open, narrowed by a smile, cast down or closed. Clear ones are never in between."""
    radius, lower = rng.uniform(0.36, 0.5), rng.uniform(0.2, 0.42)
    across = float(np.clip(rng.normal(0, 0.1 if clear else 0.2), -0.55, 0.55))
    if rng.random() < (0.1 if clear else 0.17):
        lower = rng.uniform(0.1 if clear else -0.12, 0.3)
        return Gaze(lower, _SHUT * rng.random() ** (8 if clear else 2), complex(across / 4, lower), radius)
    gap = rng.uniform(0.65 if clear else 0.5, 0.92)
    if not clear and rng.random() < 0.3:
        lower, gap = rng.uniform(0.03, 0.36), rng.uniform(0.27, 0.55)
    # The lower lid follows the iris, and touches it unless the lids are too near each other.
    height = min(radius + rng.normal(-0.02, 0.07), gap * rng.normal(0.55, 0.1))
    return Gaze(lower, gap, complex(across, (lower - height) * (1 - across**2)), radius)


def paint_face_eye(canvas: Canvas, gaze: Gaze, side: int, width: float, skin: float, light: Light) -> Ellipse:
    """Paint an eye in shares of the skin's brightness. Return its iris, with the pupil's centre.

    Its outer corner is at `side` times `width`.
    """
    rng, outwards = canvas.rng, canvas.u * np.float32(side / width)
    span = np.maximum(1 - outwards**2, 0)
    tear_duct = 1 - rng.uniform(0, 0.5) * bump(outwards + 0.85, 0.35)
    droop = rng.uniform(-0.03, 0.14) * bump(outwards + 1, 0.6) + rng.normal(0, 0.04) * bump(outwards - 1, 0.6)
    lower_arch = span ** rng.uniform(0.8, 1.2) * (1 + rng.uniform(-0.1, 0.4) * outwards)
    upper_arch = span ** rng.uniform(0.65, 1.1) * (1 + rng.uniform(-0.35, 0.2) * outwards) * tear_duct
    lower = gaze.lower * lower_arch + droop
    above, below = lower - gaze.gap * upper_arch - canvas.v, canvas.v - lower
    opening = canvas.edge(-np.maximum(above, below), rng.uniform(0, 0.05)) * np.minimum(gaze.gap * upper_arch * 20, 1)

    middle = gaze.iris + side * rng.uniform(0, 0.1)  # The tear duct takes up some of the inner side.
    squash = min(width, 1) * (1 - 0.5 * gaze.iris.real**2)
    # The white overlaps the cornea above and below, so a real iris is about a tenth wider than it is high.
    iris = canvas.ellipse(middle, gaze.iris_radius * squash, gaze.iris_radius * rng.uniform(0.83, 0.98), 0)
    _paint_eyeball(canvas, iris, skin, light)
    canvas.paint(canvas.edge(-outwards - rng.uniform(0.6, 0.85), 0.15), rng.uniform(0.25, 0.9))
    canvas.pixels *= 1 - rng.uniform(0.15, 0.85) * np.exp(np.minimum(above, 0) / log_uniform(rng, 0.05, 0.35))
    _paint_reflections(canvas, middle, gaze.iris_radius, light)
    canvas.paint(1 - opening, _lids(canvas, outwards, above, below, light))
    _paint_lashes(canvas, gaze, outwards, above, below)
    return iris


def _paint_eyeball(canvas: Canvas, iris: Ellipse, skin: float, light: Light) -> None:
    rng, u = canvas.rng, canvas.u
    sclera = rng.uniform(0.6, 1.4) * (0.6 / skin) ** rng.uniform(0.2, 0.8)
    corners = 1 - rng.uniform(0.1, 0.7) * np.minimum(u**2, 1)
    canvas.pixels[:] = sclera * corners * light.on(-1.3 * u, -0.5 * canvas.v) * (1 + 0.05 * canvas.noise(0.2))
    along, down = canvas.unit_disc(iris)
    reach = np.hypot(along, down)
    # The cornea gathers light on the far side of the iris.
    texture = np.exp(rng.uniform(0, 0.4) * np.clip(light.beside * along + (light.above + 0.3) * down, -1.5, 1.5))
    texture *= 1 + rng.uniform(0, 0.12) * canvas.noise(0.08) + rng.uniform(-0.25, 0.2) * bump(reach - 0.5, 0.3)
    texture *= 1 - rng.uniform(0, 0.5) * bump(reach - 0.95, 0.25)
    grey = sclera * (rng.uniform(0.05, 0.3) if rng.random() < 0.55 else rng.uniform(0.25, 0.68))
    black = min(grey * rng.uniform(0.3, 0.95), rng.uniform(0.03, 0.25))
    if light.is_infrared:  # Every iris is pale, and a lamp beside the lens makes the retina glow.
        grey = sclera * rng.uniform(0.35, 0.8)
        black = grey * rng.uniform(1.5, 2.5) if rng.random() < 0.25 else black
    canvas.paint(canvas.edge((1 - reach) * iris.ry * canvas.pixel, rng.uniform(0.03, 0.14)), grey * texture)
    pupil = canvas.edge((rng.uniform(0.2, 0.58) - reach) * iris.ry * canvas.pixel, 0.04)
    canvas.paint(pupil, black)


def _paint_reflections(canvas: Canvas, iris: complex, radius: float, light: Light) -> None:
    """Mirror lamps, windows and screens in the cornea, mostly on the side that the light comes from."""
    rng = canvas.rng
    for _ in range(rng.choice([0, 1, 1, 1, 2, 2, 3])):
        towards = -0.45 * complex(light.beside, light.above - 0.2) + complex(*rng.normal(0, 0.3, 2))
        at = 0.85 * iris + radius * towards / max(1, abs(towards))
        size = log_uniform(rng, 0.025, 0.15)
        reach = canvas.reach(at, size * log_uniform(rng, 0.6, 1.8), size, rng.uniform(0, 3))
        canvas.pixels += bump(reach * reach, 1.2) * log_uniform(rng, 0.15, 0.15 / size + 0.3)


def _lids(canvas: Canvas, outwards: Array, above: Array, below: Array, light: Light) -> Array:
    """Return the skin around the opening: it bulges over the eyeball, folds above it and sags below."""
    rng, u, v = canvas.rng, canvas.u, canvas.v
    near = np.exp(-((u / 1.15) ** 4) - (v / 0.8) ** 4)
    shade = 1 + near * rng.uniform(0.2, 1) * (light.on(-0.9 * u, -1.2 * v) - 1)
    shade *= 1 + rng.uniform(0.02, 0.1) * canvas.noise(0.6) + rng.uniform(0, 0.05) * canvas.noise(0.07, 3)
    along = np.clip(2.5 * (1.3 - np.abs(outwards - 0.1)), 0, 1)
    shade *= 1 - rng.random() ** 2 * 0.65 * bump(above - 0.1, 0.35) * along
    fold = v + rng.uniform(0.42, 0.85) * (1 - rng.uniform(0.45, 0.85) * (outwards - rng.normal(0, 0.12)) ** 2)
    depth = np.where(fold > 0, bump(fold, log_uniform(rng, 0.03, 0.12)), bump(fold, log_uniform(rng, 0.04, 0.5)))
    shade *= 1 - rng.uniform(0, 0.7) * depth * along
    for _ in range(2):
        bag = v - rng.uniform(0.5, 1.1) * (1 - rng.uniform(0.3, 0.7) * (outwards - rng.uniform(0, 0.4)) ** 2)
        shade *= 1 - rng.random() ** 2 * 0.45 * bump(bag, rng.uniform(0.04, 0.3)) * along
    shade *= 1 + rng.uniform(-0.2, 0.45) * bump(below - 0.04, 0.07) * along
    for corner in (-1, 1):  # Dark hollows beside the eye, which look like an iris.
        hollow = bump(outwards - corner * rng.uniform(0.8, 1.2), log_uniform(rng, 0.2, 0.7))
        shade *= 1 - rng.random() ** 1.5 * 0.75 * hollow * bump(v - rng.normal(0, 0.1), log_uniform(rng, 0.15, 0.7))
    return np.asarray(shade)


def _paint_lashes(canvas: Canvas, gaze: Gaze, outwards: Array, above: Array, below: Array) -> None:
    """Paint the lashes as the bands that they are from afar. Those of a lowered lid hang over the gap."""
    rng = canvas.rng
    dark = rng.uniform(0.03, 0.35)
    thickness = rng.uniform(0.1, 0.24) if rng.random() < (0.6 if gaze.is_closed else 0.25) else rng.uniform(0.04, 0.12)
    hanging = rng.uniform(0.3, 1.3) if gaze.is_closed else rng.uniform(0, 0.7)
    extent = np.clip(5 * (1 + outwards), 0, 1) * np.clip(4 * (rng.uniform(1.05, 1.3) - outwards), 0, 1)
    hairs = extent * (1 + rng.uniform(0, 0.4) * outwards) * (1 + rng.uniform(0, 0.3) * canvas.noise(0.25, 0.15))
    hairs *= 1 + rng.uniform(0, 0.25) * canvas.noise(0.5)
    taper = 1 - rng.uniform(0, 0.7) * np.minimum((outwards - rng.uniform(-0.1, 0.3)) ** 2, 1)
    band = bump(above / taper - thickness * (0.6 - hanging), thickness)
    canvas.paint(np.clip(band * hairs * rng.uniform(0.45, 1.5), 0, 1), dark)
    band = bump(below - rng.uniform(0.03, 0.12), rng.uniform(0.04, 0.14))
    canvas.paint(np.clip(band * hairs * rng.random() ** 2 * 0.8, 0, 1), dark)
    if rng.random() < 0.4:  # Single lashes stand out.
        length = rng.uniform(0.08, 0.25)
        fringe = bump(above + (length if gaze.is_closed else -length) / 2, length) * extent
        canvas.paint(np.clip(fringe * canvas.noise(0.2, 0.2) * rng.uniform(0.2, 0.7), 0, 1), dark)
