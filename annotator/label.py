"""A pupil, with where it came from. Kept apart from the records, so that `predict` starts without a database."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from annotator.errors import UserError
from ml.pupil import Array, Eye, Point, Pupil

MAX_CONTOUR_POINTS = 10_000
TIME = "time"  # the column of a video frame's seconds


class Source(StrEnum):
    DRAWN = "drawn"
    ACCEPTED = "accepted"
    BULK = "bulk"
    IMPORTED = "imported"
    PREDICTED = "predicted"


UNTOUCHED = (Source.ACCEPTED, Source.BULK)  # Such a label is some model's own answer.


@dataclass(frozen=True, slots=True)
class Label:
    pupil: Pupil
    source: Source = Source.IMPORTED
    labeller: str | None = None
    reviewed: bool = False


WITHDRAWN = Label(Pupil(), Source.DRAWN)


def check_pupil(pupil: Pupil, width: int, height: int) -> None:
    """A pupil may hang over the frame's edge, but not lie a whole frame away from it."""
    places: dict[str, Point | Array | None] = {
        "centre": pupil.centre,
        "contour": pupil.contour.points if pupil.contour else None,
    }
    if ellipse := pupil.ellipse:
        places["ellipse"] = ellipse.centre
        for name, radius in (("rx", ellipse.rx), ("ry", ellipse.ry)):
            if radius <= 0:
                raise UserError(f"{name} is {radius:g}, but an ellipse's radius cannot be negative or zero")
            if radius > 2 * max(width, height):
                raise UserError(f"{name} is {radius:g}, far too large for a frame of {width} x {height} pixels")
    if pupil.contour and not 3 <= len(pupil.contour.points) <= MAX_CONTOUR_POINTS:
        raise UserError(f"the contour has {len(pupil.contour.points)} points, and needs 3 to {MAX_CONTOUR_POINTS:,}")
    reach = max(width, height, 32)  # A model's crop is never smaller, so its proposals always pass.
    for name, place in places.items():
        if place is not None and not (np.abs(np.subtract(place, (width / 2, height / 2))) <= 1.5 * reach).all():
            raise UserError(f"the {name} lies far outside the frame of {width} x {height} pixels")


@dataclass(frozen=True, slots=True)
class LabelledFrame:
    id: int
    path: str
    index: int
    digest: str
    width: int
    height: int
    time: float | None
    subject: str | None
    attributes: dict[str, str]
    labels: dict[Eye, Label]

    @property
    def pupils(self) -> dict[Eye, Pupil]:
        return {eye: label.pupil for eye, label in self.labels.items()}
