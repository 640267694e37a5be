"""A pupil, with where it came from. Kept apart from the tables, so that `predict` starts without a database."""

from dataclasses import dataclass
from enum import StrEnum

from annotator.errors import UserError
from ml.pupil import Eye, Pupil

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
    """Refuse a pupil that cannot be on a frame of this size, whether it comes from a file or from the screen."""
    for name, shape in pupil.parts().items():
        if fault := shape.fault(name, width, height):
            raise UserError(fault)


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
