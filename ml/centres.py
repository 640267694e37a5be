"""From a pupil's visible outline to its centre. A lid may have cut the outline short."""

from enum import StrEnum

import numpy as np

from ml.normals import as_pairs, centre_by_normals, curvature, is_curved, resample, smooth
from ml.pupil import Array, Contour, Ellipse, Point


class Estimator(StrEnum):
    """In order of merit on covered pupils."""

    NORMALS = "normals"
    ELLIPSE = "ellipse"
    CENTROID = "centroid"

    def centre(self, outline: Array) -> Point:
        """Where the estimator has no answer, the mean of the outline's corners stands in."""
        if self == Estimator.NORMALS:
            found = centre_by_normals(outline)
        elif self == Estimator.ELLIPSE:
            found = fit.centre if (fit := Ellipse.through(as_pairs(resample(outline)))) else None
        else:
            found = circle.centre if (circle := Contour.through(outline).circle()) else None
        return found or Point(*outline.mean(axis=0).tolist())


def ellipse_about(centre: Point, outline: Array) -> Ellipse | None:
    """The whole pupil: the outline's curved parts, with their mirror images standing in for what a lid hides."""
    points = resample(outline)
    spokes = as_pairs(points[is_curved(curvature(smooth(points)))]) - centre
    fit = Ellipse.through(np.concatenate([spokes, -spokes])) if len(spokes) >= 5 else None
    return fit and Ellipse(*centre, fit.rx, fit.ry, fit.angle)
