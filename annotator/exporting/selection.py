"""What can be asked of an export, from the command line or the browser."""

import re
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from annotator.errors import UserError, first_fault
from annotator.formats import writer_of
from annotator.label import LabelledFrame
from ml.pupil import State

SPLITS = ("train", "val", "test")
_Ids = Annotated[str, Field(max_length=400_000, pattern=r"^([0-9]{1,10}(,[0-9]{1,10})*)?$")]


class Selection(BaseModel):
    model_config = ConfigDict(frozen=True, extra="ignore", str_max_length=2000)

    dataset: str
    version: str | None = None
    format: str = "table"
    labelled_only: bool = False
    subjects: tuple[str, ...] = Field((), max_length=10_000)
    states: tuple[State, ...] = ()
    attributes: dict[str, tuple[str, ...]] = {}  # the values that each may have
    reviewed: bool = False
    filter: str = Field(default="", max_length=8000)  # as in the grid's address
    frames: _Ids = ""  # of those that pass it, only these
    but: _Ids = ""  # or all but these
    split: tuple[float, ...] = ()
    masks: bool = False
    crops: bool = False
    predictions: bool = False
    no_images: bool = False

    @classmethod
    def checked(cls, **given: Any) -> Self:
        try:
            selection = cls(**{name: value for name, value in given.items() if value not in (None, "")})
        except ValidationError as error:
            raise UserError(first_fault(error)) from error
        writer_of(selection.format)
        if selection.version and selection.predictions:
            raise UserError("A version holds no proposals. Its out-of-fold predictions are in results/ at its tag.")
        if selection.version and selection.is_from_grid:
            raise UserError("The grid's filters are for the frames as they are now, and not for a version.")
        return selection

    @field_validator("attributes", mode="before")
    @classmethod
    def _attributes(cls, given: Any) -> Any:
        if isinstance(given, dict):
            return given
        found: dict[str, list[str]] = {}
        for name, sign, value in (text.partition("=") for text in given):
            if not sign:
                raise UserError(f"{name!r} names no value. Write it like glasses=yes.")
            found.setdefault(name.strip(), []).append(value.strip())
        return found

    @field_validator("split", mode="before")
    @classmethod
    def _split(cls, given: Any) -> Any:
        if not isinstance(given, str):
            return given
        parts = re.split(r"\s*[/,: ]\s*", given.strip())
        if not (
            2 <= len(parts) <= 3 and all(re.fullmatch(r"\d{1,3}(\.\d+)?", part) for part in parts) and float(parts[0])
        ):
            raise UserError(f"{given!r} is no split. Give the shares of train, val and test, as in 70/15/15.")
        return parts

    @property
    def is_from_grid(self) -> bool:
        return bool(self.filter or self.frames or self.but)

    def admits(self, frame: LabelledFrame) -> bool:
        """Filters look at labels, never at predictions."""
        labels = frame.labels.values()
        return (
            bool(labels or not (self.labelled_only or self.reviewed))
            and (not self.subjects or frame.subject in self.subjects)
            and (not self.states or any(label.pupil.state in self.states for label in labels))
            and (not self.reviewed or all(label.reviewed for label in labels))
            and all(frame.attributes.get(name, "") in values for name, values in self.attributes.items())
        )

    @property
    def filters(self) -> str:
        parts = {"subject": self.subjects, "state": self.states} | self.attributes
        said = [f"{name} {' or '.join(values)}" for name, values in parts.items() if values]
        return "; ".join(
            said
            + ["labelled"] * self.labelled_only
            + ["reviewed"] * self.reviewed
            + [self.filter] * bool(self.filter)
            + ["picked by hand"] * bool(self.frames or self.but)
        )
