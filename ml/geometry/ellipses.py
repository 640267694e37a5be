"""Every ellipse fit."""

import math

import numpy as np

from ml.geometry.normals import as_pairs, curvature, is_curved, resample, smooth
from ml.pupil import Array, Ellipse, Polygon

_ROUNDNESS = 0.05  # pull toward a circle, without which half an outline fits too many ellipses
_INSIDE = 0.08  # of the squared radius; a point this far inside the fit is likely on the lid
_FLATTEST = 0.95  # At 1, the conic is a parabola.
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


def ring_ellipse(points: Array) -> Ellipse | None:
    """Fit points that were placed on the rim: three give a circle, four an upright ellipse, and more any ellipse."""
    middle = points.mean(axis=0)
    x, y = (points - middle).T
    # The conic is a x² + b x y + c y² + d x + e y = 1.
    terms = {3: (x * x + y * y, x, y), 4: (x * x, y * y, x, y)}.get(len(points), (x * x, x * y, y * y, x, y))
    fitted, _, rank, _ = np.linalg.lstsq(np.column_stack(terms), np.ones(len(points)), rcond=1e-10)
    *square, d, e = fitted.tolist()
    a, b, c = square if len(square) == 3 else (square[0], 0, square[-1])
    if rank == len(terms) and a > 0 and (determinant := 4 * a * c - b * b) > 0:
        cx, cy = (b * e - 2 * c * d) / determinant, (b * d - 2 * a * e) / determinant
        level, spread = 1 - (d * cx + e * cy) / 2, math.hypot(a - c, b)
        rx, ry = (math.sqrt(2 * level / (a + c + sign * spread)) for sign in (-1, 1))
        if rx < 3 * np.hypot(x, y).max():
            angle = math.degrees(math.atan2(-b, c - a)) / 2 % 180
            return Ellipse(cx + float(middle[0]), cy + float(middle[1]), rx, ry, angle)
    if len(points) == 4:
        return ring_ellipse(points[:3])
    return fit_ellipse(points) if len(points) > 4 else None


def arc_ellipse(outline: Array) -> Ellipse | None:
    """Fit the arcs of the outline that are curved, and that do not turn out to lie inside the ellipse."""
    points = resample(outline)
    curved = is_curved(curvature(smooth(points)))
    if curved.sum() < 5 or not Polygon.from_numbers(outline).circle():
        return None
    middle = points.mean()
    scale = np.abs(points - middle).mean()
    z = (points - middle) / scale
    # The conic x² + y² + a (x² - y²) + 2 b x y + c x + d y + e = 0 is a circle where a and b are 0.
    terms = np.column_stack([as_pairs(z * z), as_pairs(z), np.ones(len(z))])
    squares = np.abs(z) ** 2
    weights = curved.astype(float)
    for _ in range(4):
        pull = np.diag([_ROUNDNESS, _ROUNDNESS, 1e-9, 1e-9, 1e-9]) * weights.sum()
        conic = np.linalg.solve(terms.T * weights @ terms + pull, -terms.T * weights @ squares)
        weights = curved / (1 + (np.minimum(terms @ conic + squares, 0) / _INSIDE) ** 2) ** 2
    a, b, c, d, e = conic.tolist()
    if (flattening := math.hypot(a, b)) > _FLATTEST:
        return None
    x, y = np.linalg.solve([[1 + a, b], [b, 1 - a]], [-c / 2, -d / 2]).tolist()
    if (level := -e - (c * x + d * y) / 2) <= 0:
        return None
    centre = complex(middle + scale * complex(x, y))
    rx, ry = (float(scale) * math.sqrt(level / (1 + sign * flattening)) for sign in (1, -1))
    return Ellipse(centre.real, centre.imag, rx, ry, math.degrees(math.atan2(b, a)) / 2 % 180)
