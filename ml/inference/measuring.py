"""Measures the proposed pupils of a recording on the image's edge, at the size at which the lab draws them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ml.geometry.edge_fit import fit_edges, moved_onto
from ml.geometry.ellipses import fit_ellipse
from ml.geometry.levels import usable_levels
from ml.inference.calibration import Calibration
from ml.inference.prediction import Proposal
from ml.pupil import Array, Ellipse, Eye, Pupil

_WHOLE_RIM = 0.75  # With less support, a label may be of only the visible part.
_FEWEST_POINTS = 5


def measure_on_edges(proposals: Sequence[tuple[Array, Proposal]], calibration: Calibration) -> None:
    """Change the proposals for these close-ups, unless the lab's labels do not follow the edge."""
    if not (calibration.edge_share and calibration.edge_size):
        return
    outlined, starts = [], []
    for image, proposal in proposals:
        if Eye.ONLY in proposal and (ellipse := proposal[Eye.ONLY].pupil.ellipse):
            dx, dy = calibration.offset_on(image)
            outlined.append((image, proposal))
            starts.append(_grown(ellipse.moved(-dx, -dy), 1 / calibration.edge_size))
    fits = fit_edges([usable_levels(image) for image, _ in outlined], starts)
    for (image, proposal), fit in zip(outlined, fits, strict=True):
        as_labelled = _grown(fit.ellipse, calibration.edge_size).moved(*calibration.offset_on(image))
        pupil = moved_onto(proposal[Eye.ONLY].pupil, fit._replace(ellipse=as_labelled))
        proposal[Eye.ONLY] = replace(proposal[Eye.ONLY], pupil=pupil.rounded())


def sizes_over_edges(frame: Array, labels: Iterable[Pupil]) -> list[float]:
    """Return the diameter of each label over that of the edge, where the edge is plain."""
    shapes = [shape for label in labels if (shape := label.ellipse or _ellipse_of_contour(label))]
    fits = zip(shapes, fit_edges([usable_levels(frame)] * len(shapes), shapes), strict=True)
    return [shape.diameter / fit.ellipse.diameter for shape, fit in fits if fit.support >= _WHOLE_RIM]


def _ellipse_of_contour(label: Pupil) -> Ellipse | None:
    return fit_ellipse(label.contour.points) if label.contour and len(label.contour.points) >= _FEWEST_POINTS else None


def _grown(ellipse: Ellipse, factor: float) -> Ellipse:
    return replace(ellipse, rx=factor * ellipse.rx, ry=factor * ellipse.ry)
