"""From a pupil's visible outline to its centre. A lid may have cut the outline short."""

from enum import StrEnum

from ml.geometry.ellipses import arc_ellipse, fit_ellipse
from ml.geometry.normals import as_pairs, centre_by_normals, resample
from ml.pupil import Array, Ellipse, Point, Polygon


class Estimator(StrEnum):
    """The ways to find the centre, in order of merit on covered pupils."""

    ARC = "arc"
    NORMALS = "normals"
    ELLIPSE = "ellipse"
    CENTROID = "centroid"

    def centre(self, outline: Array) -> Point:
        """Estimate the centre. Where that fails, return the mean of the outline's corners."""
        if self == Estimator.NORMALS:
            found = centre_by_normals(outline)
        else:
            shape = Polygon.from_numbers(outline).circle() if self == Estimator.CENTROID else self.ellipse(outline)
            found = shape.centre if shape else None
        return found or Point(*outline.mean(axis=0).tolist())

    def ellipse(self, outline: Array) -> Ellipse | None:
        """Fit the ellipse that goes with the centre: the whole pupil's, or its visible part's."""
        if self in (Estimator.ARC, Estimator.NORMALS):
            return arc_ellipse(outline)
        return fit_ellipse(as_pairs(resample(outline)))
