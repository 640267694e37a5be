"""Measures the proposed pupils of a recording on the image's edge, at the size at which the lab draws them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple, Self

from ml.geometry.edge_fit import EdgeFit, RelativeShapes, blended, fit_edges
from ml.geometry.ellipses import fit_ellipse
from ml.geometry.levels import usable_levels
from ml.inference.calibration import Calibration
from ml.inference.prediction import Proposal
from ml.pupil import Array, Ellipse, Eye, Prediction, Pupil

_WHOLE_RIM = 0.75  # With less support, a label may be of only the visible part.
_FEWEST_POINTS = 5


class Convention(NamedTuple):
    """How a lab's labels lie to the image's edge."""

    size: float
    dx: float
    dy: float

    @classmethod
    def of(cls, calibration: Calibration, close_up: Array) -> Self | None:
        """Return None if they do not follow the edge."""
        follows_edge = calibration.edge_share and calibration.edge_size
        return cls(calibration.edge_size, *calibration.offset_on(close_up)) if follows_edge else None

    def as_edge(self, label: Ellipse) -> Ellipse:
        return Ellipse(label.cx - self.dx, label.cy - self.dy, label.rx / self.size, label.ry / self.size, label.angle)

    def as_label(self, edge: Ellipse) -> Ellipse:
        return Ellipse(edge.cx + self.dx, edge.cy + self.dy, edge.rx * self.size, edge.ry * self.size, edge.angle)


class Measurement(NamedTuple):
    prediction: Prediction
    fit: EdgeFit
    shapes: RelativeShapes
    convention: Convention


def measure(images: Sequence[Array], rough: Sequence[tuple[Prediction, Convention]]) -> list[Measurement]:
    """Move predictions, which must have ellipses, onto the edge. The images' levels must be usable."""
    ellipses = [prediction.pupil.ellipse for prediction, _ in rough if prediction.pupil.ellipse]
    starts = [convention.as_edge(ellipse) for ellipse, (_, convention) in zip(ellipses, rough, strict=True)]
    measurements = []
    for (prediction, convention), ellipse, start, fit in zip(
        rough, ellipses, starts, fit_edges(images, starts), strict=True
    ):
        shapes = RelativeShapes(prediction.pupil, ellipse)
        pupil = shapes.within(convention.as_label(blended(start, fit)))
        measurements.append(Measurement(replace(prediction, pupil=pupil), fit, shapes, convention))
    return measurements


def measure_on_edges(proposals: Sequence[tuple[Array, Proposal]], calibration: Calibration) -> None:
    """Change the proposals for these close-ups, unless the lab's labels do not follow the edge."""
    outlined = [
        (usable_levels(image), proposal, convention)
        for image, proposal in proposals
        if Eye.ONLY in proposal and proposal[Eye.ONLY].pupil.ellipse
        if (convention := Convention.of(calibration, image))
    ]
    rough = [(proposal[Eye.ONLY], convention) for _, proposal, convention in outlined]
    for (_, proposal, _), found in zip(outlined, measure([image for image, _, _ in outlined], rough), strict=True):
        proposal[Eye.ONLY] = found.prediction


def sizes_over_edges(frame: Array, labels: Iterable[Pupil]) -> list[float]:
    """Return the diameter of each label over that of the edge, where the edge is plain."""
    shapes = [shape for label in labels if (shape := label.ellipse or _ellipse_of_contour(label))]
    fits = zip(shapes, fit_edges([usable_levels(frame)] * len(shapes), shapes), strict=True)
    return [shape.diameter / fit.ellipse.diameter for shape, fit in fits if fit.support >= _WHOLE_RIM]


def _ellipse_of_contour(label: Pupil) -> Ellipse | None:
    return fit_ellipse(label.contour.points) if label.contour and len(label.contour.points) >= _FEWEST_POINTS else None
