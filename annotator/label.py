"""A pupil, with where it came from. Kept apart from the records, so that `predict` starts without a database."""

from dataclasses import dataclass
from enum import StrEnum

from ml.pupil import Pupil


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
