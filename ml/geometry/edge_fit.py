"""Measures a pupil on the frame's own pixels, by fitting an ellipse to where rays from a rough one cross its edge.

A network's size wavers by a percent or more between frames that look alike, and this by about a tenth of that.
"""

import cmath
import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from ml.geometry.edges import sample_rays
from ml.geometry.normals import as_pairs
from ml.pupil import DECIMALS, Array, Ellipse, Point, Polygon, Pupil

_DIRECTIONS = np.exp(2j * np.pi * np.arange(48) / 48)
_DEPTHS = np.linspace(-1, 1, 17)
_ONES = np.ones(len(_DEPTHS), np.float32)
_HARMONICS = np.column_stack([np.ones(len(_DIRECTIONS)), as_pairs(_DIRECTIONS), as_pairs(_DIRECTIONS**2)])
_RIDGE = np.diag([1e-3, 0.02, 0.02, 0.3, 0.3])  # Where a lid hides the rim, the rough shape's proportions stand.
_REACH, _LEAST_REACH_PIXELS, _MOST_REACH = 0.22, 3, 0.6  # The first and last are in radii, as are the next.
_BLUR, _LEAST_BLUR_PIXELS = 0.04, 0.7
_TOLERANCE, _LEAST_TOLERANCE_PIXELS = 0.04, 0.45  # A ray much further off has met a lid, a lash or a glint.
_LOOSENESS = (3.2, 1.8, 1)  # of the tolerance, round by round
_SETTLED, _LONGEST_STEP, _MOST_PASSES = 0.01, 0.3, 3
_FLATTEST = 0.7  # of the stretch, in mean radii
# Levels are 0 in the pupil and 1 on the iris.
_RAMP = 0.8  # the middle part of an edge, which places it
_MOST_DRAG = 0.3
_COVERED_INSIDE, _BRIGHT_OUTSIDE, _FAINTEST_EDGE = 0.35, 0.5, 0.2
_UNSUPPORTED, SUPPORTED = 0.35, 0.55  # shares of the rays, between which the fit takes over from the rough shape


class EdgeFit(NamedTuple):
    ellipse: Ellipse
    support: float  # the share of its rim along which the edge was found


class _Ellipses(NamedTuple):
    """Each maps the unit circle's point u to centre + mean_radius * u + stretch * conj(u). Fields are columns."""

    centre: Array
    mean_radius: Array
    stretch: Array

    @classmethod
    def of(cls, ellipses: Sequence[Ellipse]) -> Self:
        columns = zip(*map(_terms, ellipses), strict=True)
        return cls(*(np.array(column)[:, None] for column in columns))

    def spokes(self, points: Array) -> Array:
        return np.asarray(self.mean_radius * points + self.stretch * points.conj())

    def adjusted(self, terms: Array) -> "_Ellipses":
        """Apply a change of size, a shift and a stretch that are given on the unit circle."""
        growth, shift, stretch = 1 + terms[:, :1], terms[:, 1:3] @ [[1], [1j]], terms[:, 3:] @ [[1], [1j]]
        turned = self.mean_radius * growth + self.stretch * stretch.conj()
        radius = np.abs(turned)
        stretch = (self.mean_radius * stretch + self.stretch * growth) * turned / radius
        stretch /= np.maximum(np.abs(stretch) / (_FLATTEST * radius), 1)
        return _Ellipses(self.centre + self.spokes(shift), radius, stretch)


def fit_edges(images: Sequence[Array], starts: Sequence[Ellipse]) -> list[EdgeFit]:
    """Fit each image's pupil, dark or bright, from an ellipse that is within about a fifth of its radius."""
    if not starts:
        return []
    shapes, supports, moving = _Ellipses.of(starts), np.zeros(len(starts)), np.arange(len(starts))
    for _ in range(_MOST_PASSES):
        current = _Ellipses(*(column[moving] for column in shapes))
        terms, supports[moving] = _fit_once([images[i] for i in moving.tolist()], current)
        for column, values in zip(shapes, current.adjusted(terms.clip(-_LONGEST_STEP, _LONGEST_STEP)), strict=True):
            column[moving] = values
        if not len(moving := moving[np.abs(terms).max(axis=1) > _SETTLED]):
            break
    ellipses = map(_ellipse, shapes.centre[:, 0].tolist(), *(column[:, 0].tolist() for column in shapes[1:]))
    return list(map(EdgeFit, ellipses, supports.tolist()))


def blended(rough: Ellipse, fit: EdgeFit) -> Ellipse:
    """Return the fit or, the less support that has, a shape nearer to the rough one."""
    if (share := (fit.support - _UNSUPPORTED) / (SUPPORTED - _UNSUPPORTED)) >= 1:
        return fit.ellipse
    if share <= 0:
        return rough
    pairs = zip(_terms(rough), _terms(fit.ellipse), strict=True)
    centre, radius, stretch = (before + share * (after - before) for before, after in pairs)
    return _ellipse(centre, radius.real, stretch)


class RelativeShapes:
    """A pupil's centre and contour as they lie in its ellipse, so that they can be carried to another."""

    def __init__(self, pupil: Pupil, ellipse: Ellipse) -> None:
        self._pupil, self._has_own_centre = pupil, pupil.centre not in (None, ellipse.centre)
        centre, radius, stretch = _terms(ellipse)
        points = [pupil.centre or ellipse.centre, *(() if pupil.contour is None else [pupil.contour.points])]
        offsets = np.vstack(points).view(complex)[:, 0] - centre
        self._on_circle = (radius * offsets - stretch * offsets.conj()) / (ellipse.rx * ellipse.ry)
        self._mirrored = self._on_circle.conj()

    def within(self, ellipse: Ellipse) -> Pupil:
        """Return the pupil that has this ellipse, rounded."""
        centre, radius, stretch = _terms(ellipse)
        numbers = (centre + radius * self._on_circle + stretch * self._mirrored).view(float).round(DECIMALS)
        ellipse, contour = ellipse.rounded(), self._pupil.contour and Polygon(numbers[2:].tobytes())
        own_centre = Point(*numbers[:2].tolist()) if self._has_own_centre else ellipse.centre
        return Pupil(self._pupil.state, own_centre, ellipse, contour)


def _terms(ellipse: Ellipse) -> tuple[complex, float, complex]:
    return complex(ellipse.cx, ellipse.cy), (ellipse.rx + ellipse.ry) / 2, ellipse.stretch


def _ellipse(centre: complex, mean_radius: float, stretch: complex) -> Ellipse:
    """The shorter radius comes first, as from the other fits."""
    angle = math.degrees(cmath.phase(-stretch)) / 2 % 180
    return Ellipse(centre.real, centre.imag, mean_radius - abs(stretch), mean_radius + abs(stretch), angle)


def _fit_once(images: Sequence[Array], shapes: _Ellipses) -> tuple[Array, Array]:
    """Return the change that brings each shape to the edge, and the share of the rays that agree with it."""
    radii = np.sqrt(np.maximum(shapes.mean_radius**2 - np.abs(shapes.stretch) ** 2, 1e-4))
    reaches = np.clip(_LEAST_REACH_PIXELS / radii, _REACH, _MOST_REACH)
    rays = shapes.spokes(_DIRECTIONS).astype(np.complex64)[..., None] * (1 + reaches * _DEPTHS).astype("f")[:, None]
    rays += shapes.centre.astype(np.complex64)[..., None]
    depths, trust = _crossings(sample_rays(images, rays, np.maximum(_LEAST_BLUR_PIXELS, _BLUR * radii[:, 0])))
    gaps, tolerance = reaches * depths, np.maximum(_TOLERANCE, _LEAST_TOLERANCE_PIXELS / radii)
    misses = np.zeros_like(gaps)
    for looseness in (1, *_LOOSENESS):  # The first round weighs the rays by their trust alone.
        weighted = _HARMONICS.T * (trust / (1 + (misses / looseness) ** 2) ** 2)[:, None]
        terms = np.linalg.solve(weighted @ _HARMONICS + _RIDGE, weighted @ gaps[..., None])
        misses = (gaps - (_HARMONICS @ terms)[..., 0]) / tolerance
    return terms[..., 0], np.mean((np.abs(misses) < 2) & (trust > _FAINTEST_EDGE), axis=1)


def _crossings(profiles: Array) -> tuple[Array, Array]:
    """Return where each ray is halfway between its ends, from -1 to 1, and how much it looks like the pupil's edge."""
    ends = np.stack([profiles[..., 0] + profiles[..., 1], profiles[..., -2] + profiles[..., -1]]) / 2
    middle = len(_DIRECTIONS) // 2
    pupil, iris = np.sort(ends)[..., middle : middle + 1]  # the median, several times as quickly as by np.median
    contrast = np.where(iris == pupil, np.inf, iris - pupil)
    inside, outside = (ends - pupil) / contrast
    # A ray's own ends follow uneven light, within limits that a glint or a lid must not move.
    low, high = inside.clip(-0.3, 0.3), outside.clip(0.5, 1.5)
    gain = 1 / (_RAMP * (high - low))
    halfway = 0.5 + gain * (pupil / contrast + (low + high) / 2)
    samples_inside = (halfway[..., None] - (gain / contrast)[..., None] * profiles).clip(0, 1) @ _ONES
    trust = np.clip((outside - inside - _FAINTEST_EDGE) / (2 * _FAINTEST_EDGE), 0, 1)
    trust /= (1 + (inside.clip(-9, 9) / _COVERED_INSIDE) ** 4) * (1 + ((outside - 1).clip(0, 9) / _BRIGHT_OUTSIDE) ** 2)
    depths = (2 * samples_inside - len(_DEPTHS)) / (len(_DEPTHS) - 1)
    return depths / (1 - _drag((trust[:, None] @ profiles)[:, 0])), trust


def _drag(mean_profiles: Array) -> Array:
    """Return the share of a gap that the rays miss, since on a soft edge their ends move with them.

    Left in, that share of the last frame's shape would stay in the next one's.
    """
    slopes = np.diff(mean_profiles) * np.sign(mean_profiles[:, -1:] - mean_profiles[:, :1])
    at_ends, in_middle = slopes[:, [0, 1, -2, -1]].mean(axis=1), slopes.max(axis=1)
    return np.asarray((at_ends / np.maximum(in_middle, 1e-9)).clip(0, _MOST_DRAG)[:, None])
