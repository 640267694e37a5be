"""Every ellipse fit."""

import cmath
import math
from itertools import pairwise

import numpy as np

from ml.geometry.normals import as_pairs, curvature, is_curved, resample, smooth
from ml.pupil import Array, Ellipse, Polygon

_ROUNDNESS = 0.05  # pull toward a circle, without which half an outline fits too many ellipses
_INSIDE = 0.08  # of the squared radius; a point this far inside the fit is likely on the lid
_FLATTEST = 0.95  # At 1, the conic is a parabola.
_ALL_AROUND, _HALF, _LEAST_ARC = 250, 165, 110  # degrees of a rim; less than the last does not fix its centre
_LEAST_SHARE = 0.4
_RING_ROUNDNESS = 0.5
_FLATTEST_RING = 0.99999
_TINY = 1e-12
_RANSAC_DRAWS, _RANSAC_POINTS = 40, 6
_RANSAC_TOLERANCE = 0.04  # of the radius


def fit_ellipse(points: Array) -> Ellipse | None:
    """Return the best fit to five points or more, or None if they make no ellipse."""
    import cv2  # Most label files need no fit, and need not wait for OpenCV.

    origin = points.mean(axis=0)
    (x, y), (width, height), angle = cv2.fitEllipseDirect((points - origin).astype(np.float32))
    if not (min(width, height) > 0.1 and math.isfinite(x + y + width + height + angle)):
        return None
    return Ellipse(x + float(origin[0]), y + float(origin[1]), width / 2, height / 2, angle % 180)


def moment_ellipses(rims: Array) -> Array:
    """Return, for each row of complex points, the five numbers of the ellipse with that polygon's area and moments.

    The polygons are taken to be evenly inscribed in their curves, and so a little smaller. As from `fit_ellipse`,
    the shorter radius comes first.
    """
    middles = rims.mean(axis=1)
    start = rims - middles[:, None]
    end = np.roll(start, -1, axis=1)
    wedges = np.abs((start.conj() * end).imag) / 2 + 1e-12
    areas = wedges.sum(axis=1)
    wedges /= areas[:, None]
    centres = (wedges * (start + end)).sum(axis=1) / 3
    spread = (wedges * (start * start.conj() + start * end.conj() + end * end.conj()).real).sum(axis=1) / 6
    lean = (wedges * (start * start + start * end + end * end)).sum(axis=1) / 6 - centres**2
    flattening = np.minimum(np.abs(lean) / np.maximum(spread - np.abs(centres) ** 2, 1e-12), _FLATTEST)
    corner = math.tau / rims.shape[1]
    radii, stretch = np.sqrt(areas / math.pi * corner / math.sin(corner)), ((1 + flattening) / (1 - flattening)) ** 0.25
    centres += middles
    return np.column_stack(
        [centres.real, centres.imag, radii / stretch, radii * stretch, np.angle(-lean, True) / 2 % 180]
    )


def robust_ellipse(points: Array, start: Ellipse) -> Ellipse:
    """Return the ellipse near `start` that most of the points lie on, by RANSAC."""

    def fit(subset: Array) -> Ellipse:
        found = fit_ellipse(subset) if len(subset) >= 5 else None
        if found and start.reach(found.centre) < 0.6 and 0.5 < found.diameter / start.diameter < 1.6:
            return found
        return start

    def errors(candidate: Ellipse) -> Array:
        return np.asarray(np.minimum(np.abs(candidate.reach(points) - 1) / _RANSAC_TOLERANCE, 1))

    rng = np.random.default_rng(0)
    candidates = (fit(rng.permutation(points)[:_RANSAC_POINTS]) for _ in range(_RANSAC_DRAWS))
    best = min(candidates, key=lambda candidate: (errors(candidate) ** 2).sum())
    return fit(points[errors(best) < 1])


def ring_ellipse(points: Array, share: float = 1) -> Ellipse | None:
    """Fit points that were placed on the rim, or return None if they show too little of it.

    Points all around give any ellipse. The less they show, the rounder it is made, since a short arc fits ellipses of
    any size; under half the rim gives a circle. `share` is how many of a whole ring's points these are.
    """
    rim = points[:, 0] + 1j * points[:, 1]
    middle = complex(rim.sum()) / len(rim)
    if len(rim) < 3 or not (scale := float(np.abs(rim - middle).max())) > 0:
        return None
    terms, squares = _conic_terms((rim - middle) / scale)
    normal, target = terms.T @ terms, -terms.T @ squares

    def fit(pull: float) -> tuple[Ellipse | None, float]:
        conic = np.linalg.solve(normal + np.diag([pull, pull, _TINY, _TINY, _TINY]), target)
        ellipse = _conic_ellipse(conic, middle, scale, _FLATTEST_RING)
        return (_longer_first(ellipse), _degrees_shown(ellipse, rim)) if ellipse else (None, 0)

    free, shown = fit(_TINY)
    if shown >= _ALL_AROUND:
        return free
    circle, shown = fit(1 / _TINY)
    if shown >= _HALF:
        return fit(_RING_ROUNDNESS)[0] or circle
    # Noise can bend a few neighbours into what looks like a longer arc, and then the centre is furthest off.
    return circle if shown >= _LEAST_ARC and share > _LEAST_SHARE else None


def _longer_first(ellipse: Ellipse) -> Ellipse:
    is_round = math.isclose(ellipse.rx, ellipse.ry, rel_tol=1e-6)
    return Ellipse(
        ellipse.cx, ellipse.cy, ellipse.ry, ellipse.rx, 0 if is_round else round(ellipse.angle + 90, 6) % 180
    )


def _degrees_shown(ellipse: Ellipse, rim: Array) -> float:
    return 360 - max(ring_gaps(ellipse, rim))


def ring_gaps(ellipse: Ellipse, rim: Array) -> list[float]:
    """Return the degrees of the ellipse between each two neighbours of these complex points, in turn."""
    turned = (rim - complex(ellipse.cx, ellipse.cy)) * cmath.rect(1, -math.radians(ellipse.angle))
    angles = sorted(np.degrees(np.arctan2(turned.imag * ellipse.rx, turned.real * ellipse.ry)).tolist())
    return [end - start for start, end in pairwise([*angles, angles[0] + 360])]


def _conic_terms(z: Array) -> tuple[Array, Array]:
    """Set up x² + y² + a (x² - y²) + 2 b x y + c x + d y + e = 0, which is a circle where a and b are 0."""
    return np.column_stack([as_pairs(z * z), as_pairs(z), np.ones(len(z))]), np.abs(z) ** 2


def _conic_ellipse(conic: Array, middle: complex, scale: float, flattest: float) -> Ellipse | None:
    a, b, c, d, e = conic.tolist()
    if not (flattening := math.hypot(a, b)) <= flattest:
        return None
    determinant = 2 * (1 - flattening**2)
    x, y = (b * d - (1 - a) * c) / determinant, (b * c - (1 + a) * d) / determinant
    if (level := -e - (c * x + d * y) / 2) <= 0:
        return None
    centre = middle + scale * complex(x, y)
    rx, ry = (scale * math.sqrt(level / (1 + sign * flattening)) for sign in (1, -1))
    return Ellipse(centre.real, centre.imag, rx, ry, math.degrees(math.atan2(b, a)) / 2 % 180)


def arc_ellipse(outline: Array) -> Ellipse | None:
    """Fit the arcs of the outline that are curved, and that do not turn out to lie inside the ellipse."""
    points = resample(outline)
    curved = is_curved(curvature(smooth(points)))
    if curved.sum() < 5 or not Polygon.from_numbers(outline).circle():
        return None
    middle = points.mean()
    scale = np.abs(points - middle).mean()
    terms, squares = _conic_terms((points - middle) / scale)
    weights = curved.astype(float)
    for _ in range(4):
        pull = np.diag([_ROUNDNESS, _ROUNDNESS, 1e-9, 1e-9, 1e-9]) * weights.sum()
        conic = np.linalg.solve(terms.T * weights @ terms + pull, -terms.T * weights @ squares)
        weights = curved / (1 + (np.minimum(terms @ conic + squares, 0) / _INSIDE) ** 2) ** 2
    return _conic_ellipse(conic, complex(middle), float(scale), _FLATTEST)
