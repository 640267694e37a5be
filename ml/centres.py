"""From a pupil's visible outline to its centre. A lid may have cut the outline short."""

import math
from enum import StrEnum

import numpy as np

from ml.normals import as_pairs, centre_by_normals, curvature, is_curved, resample, smooth
from ml.pupil import Array, Contour, Ellipse, Point

_ROUNDNESS = 0.05  # pull toward a circle, without which half an outline fits too many ellipses
_INSIDE = 0.08  # of the squared radius; a point this far inside the fit is likely on the lid


class Estimator(StrEnum):
    """In order of merit on covered pupils."""

    ARC = "arc"
    NORMALS = "normals"
    ELLIPSE = "ellipse"
    CENTROID = "centroid"

    def centre(self, outline: Array) -> Point:
        """Where the estimator has no answer, the mean of the outline's corners stands in."""
        if self == Estimator.NORMALS:
            found = centre_by_normals(outline)
        else:
            shape = Contour.through(outline).circle() if self == Estimator.CENTROID else self.ellipse(outline)
            found = shape.centre if shape else None
        return found or Point(*outline.mean(axis=0).tolist())

    def ellipse(self, outline: Array) -> Ellipse | None:
        """The ellipse that goes with the centre: of the whole pupil, or of its visible part."""
        if self in (Estimator.ARC, Estimator.NORMALS):
            return arc_ellipse(outline)
        return Ellipse.through(as_pairs(resample(outline)))


def arc_ellipse(outline: Array) -> Ellipse | None:
    """Fitted to the parts of the outline that are curved, and that do not turn out to lie inside it."""
    points = resample(outline)
    middle, curved = points.mean(), is_curved(curvature(smooth(points)))
    if curved.sum() < 5 or not Contour.through(outline).circle():
        return None
    scale = np.abs(points - middle).mean()
    z = (points - middle) / scale
    # The conic x² + y² + a (x² - y²) + 2 b x y + c x + d y + e = 0 is a circle where a and b are 0.
    terms, squares = np.column_stack([as_pairs(z * z), as_pairs(z), np.ones(len(z))]), np.abs(z) ** 2
    weights = curved.astype(float)
    for _ in range(4):
        pull = np.diag([_ROUNDNESS, _ROUNDNESS, 1e-9, 1e-9, 1e-9]) * weights.sum()
        conic = np.linalg.solve(terms.T * weights @ terms + pull, -terms.T * weights @ squares)
        weights = curved / (1 + (np.minimum(terms @ conic + squares, 0) / _INSIDE) ** 2) ** 2
    a, b, c, d, e = conic.tolist()
    if (flattening := math.hypot(a, b)) > 0.95:
        return None
    x, y = np.linalg.solve([[1 + a, b], [b, 1 - a]], [-c / 2, -d / 2]).tolist()
    if (level := -e - (c * x + d * y) / 2) <= 0:
        return None
    centre = complex(middle + scale * complex(x, y))
    rx, ry = (float(scale) * math.sqrt(level / (1 + sign * flattening)) for sign in (1, -1))
    return Ellipse(centre.real, centre.imag, rx, ry, math.degrees(math.atan2(b, a)) / 2 % 180)
