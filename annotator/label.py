"""A pupil, with where it came from. Kept apart from the tables, so that `predict` starts without a database."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum

from annotator.errors import UserError
from ml.geometry.regions import Regions
from ml.pupil import LEAST_RADIUS, Ellipse, Eye, Polygon, Pupil

TIME = "time"  # the column of a video frame's seconds
_MOST_DEGREES = 1e6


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
    """Refuse a pupil that cannot be on a frame of this size, whether it comes from a file or from the screen."""
    check_stored_pupil(pupil, width, height)
    for name, shape in pupil.parts().items():
        if isinstance(shape, Ellipse):
            if (radius := min(shape.rx, shape.ry)) < LEAST_RADIUS:
                raise UserError(f"the {name} has a radius of {radius:g} pixels, and the least is {LEAST_RADIUS}")
            if not abs(shape.angle) <= _MOST_DEGREES:
                raise UserError(f"the {name} has an angle of {shape.angle:g} degrees, which is far too large")
        if isinstance(shape, Polygon) and not shape.circle():
            raise UserError(f"the {name} has no area: its points lie on one line")


def check_stored_pupil(pupil: Pupil, width: int, height: int) -> None:
    """Refuse only what no release has stored. Up to 0.3.0, degenerate shapes were accepted."""
    for name, shape in pupil.parts().items():
        if fault := shape.fault(name, width, height):
            raise UserError(fault)


def are_all_eyes(eyes: Collection[Eye]) -> bool:
    """Tell whether these are all the eyes of a frame: its only one, or its left and its right."""
    return Eye.ONLY in eyes or (Eye.LEFT in eyes and Eye.RIGHT in eyes)


def frame_title(path: str, index: int, time: float | None) -> str:
    return f"{path}, frame {index}" if index or time is not None else path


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
    regions: Regions = ()  # in which a model looks at it

    @property
    def title(self) -> str:
        return frame_title(self.path, self.index, self.time)

    @property
    def pupils(self) -> dict[Eye, Pupil]:
        return {eye: label.pupil for eye, label in self.labels.items()}
