"""What can be asked of an export, from the command line or the browser."""

import re
from collections.abc import Callable, Iterable
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from annotator.db.filters import FILTERS, NONE, Filter
from annotator.errors import UserError
from annotator.formats import TRACE_FORMATS, writer_of
from annotator.schema import SENT_AS_TEXT, SENT_AS_TEXTS
from ml.pupil import State

SPLITS = ("train", "val", "test")
_FILTERS_OF_VIDEOS = ("subject", "attribute", "path")  # which can be told of a recording's unlisted frames too

_Ids = Annotated[str, Field(max_length=400_000, pattern=r"^([0-9]{1,10}(,[0-9]{1,10})*)?$")]


def _parse_attributes(given: Any) -> Any:
    if isinstance(given, dict):
        return given
    values: dict[str, list[str]] = {}
    for name, sign, value in (text.partition("=") for text in given):
        if not sign:
            raise UserError(f"{name!r} names no value. Write it like glasses=yes.")
        values.setdefault(name.strip(), []).append(value.strip())
    return values


def _parse_split(given: Any) -> Any:
    if not isinstance(given, str):
        return given
    shares = re.split(r"\s*[/,: ]\s*", given.strip())
    are_numbers = all(re.fullmatch(r"\d{1,3}(\.\d+)?", share) for share in shares)
    if not (2 <= len(shares) <= len(SPLITS) and are_numbers and float(shares[0])):
        raise UserError(f"{given!r} is no split. Give the shares of train, val and test, as in 70/15/15.")
    return shares


class Selection(BaseModel):
    model_config = ConfigDict(frozen=True, extra="ignore", str_max_length=2000)

    dataset: str
    version: str | None = None
    format: str = "table"
    labelled_only: bool = False
    subjects: tuple[str, ...] = Field((), max_length=10_000)
    states: tuple[State, ...] = ()
    attributes: Annotated[dict[str, tuple[str, ...]], BeforeValidator(_parse_attributes), SENT_AS_TEXTS] = {}
    reviewed: bool = False
    filter: str = Field(default="", max_length=8000)  # as in the grid's address
    frames: _Ids = ""  # of those that pass it, only these
    but: _Ids = ""  # or all but these
    split: Annotated[tuple[float, ...], BeforeValidator(_parse_split), SENT_AS_TEXT] = ()
    masks: bool = False
    crops: bool = False
    predictions: bool = False
    no_images: bool = False
    mm_per_pixel: float | None = Field(default=None, gt=0, le=1000)

    @model_validator(mode="after")
    def _check(self) -> Self:
        chosen = Filter.parse(self.filter).values
        if self.is_of_traces:
            self._check_for_traces(chosen)
        else:
            writer_of(self.format)
        if self.mm_per_pixel and self.format not in ("trace", "nwb"):
            raise UserError(f"The format {self.format} is in pixels. --mm-per-pixel is for trace and nwb.")
        if chosen.get("left_out"):
            raise UserError("Frames that are left out are in no export. Bring them back first.")
        if self.version and self.predictions:
            raise UserError("A version holds no proposals. Its out-of-fold predictions are in results/ at its tag.")
        if self.version and (self.frames or self.but):
            raise UserError("Frames that are picked in the grid are those of now, and not of a version.")
        if self.version and (live := [name for name in chosen if not FILTERS[name].in_versions]):
            raise UserError(f"A version holds only frames and labels, so it cannot be filtered by {live[0]}.")
        return self

    def _check_for_traces(self, filters: Iterable[str]) -> None:
        if self.version:
            raise UserError(
                f"The format {self.format} needs proposals, and a version holds none. "
                "Leave out --version, or export the version's labels as a table."
            )
        options = {
            "--labelled-only": self.labelled_only,
            "--reviewed": self.reviewed,
            "--state": self.states,
            **{f"the filter {name}": name not in _FILTERS_OF_VIDEOS for name in filters},
            "frames that are picked by hand": self.frames or self.but,
            "--split": self.split,
            "--masks": self.masks,
            "--crops": self.crops,
            "--no-images": self.no_images and self.format == "overlay",
        }
        if unfit := [name for name, is_given in options.items() if is_given]:
            raise UserError(
                f"The format {self.format} holds whole videos, and cannot take {unfit[0]}. "
                "Choose videos by subject, attribute or path, or export single frames in another format."
            )

    @property
    def is_of_traces(self) -> bool:
        return self.format in TRACE_FORMATS

    def filters(self) -> list[Filter]:
        """Return the filters that a frame must pass. Each option is another way to write one."""
        options = {
            "labelled": "any" if self.labelled_only else None,
            "subject": self.subjects,
            "eye_state": self.states,
            "attribute": [f"{name}={value or NONE}" for name, values in self.attributes.items() for value in values],
            "reviewed": self.reviewed,
        }
        filters = Filter({name: value for name, value in options.items() if value}), Filter.parse(self.filter)
        return [chosen for chosen in filters if chosen.values]

    @property
    def is_narrowed(self) -> bool:
        """Whether it asks for more than labels, so that an empty export would be a mistake."""
        return any((self.subjects, self.states, self.attributes, self.reviewed, self.filter, self.frames, self.but))

    def is_picked(self) -> Callable[[int], bool]:
        """Return the test of whether a frame's id is among `frames`, and not among `but`."""
        only, but = ({int(text) for text in ids.split(",") if text} for ids in (self.frames, self.but))
        return lambda frame_id: (not only or frame_id in only) and frame_id not in but

    def describe_filters(self) -> str:
        values = {"subject": self.subjects, "state": self.states} | self.attributes
        phrases = {f"{name} {' or '.join(admitted)}": admitted for name, admitted in values.items()}
        flags = {"labelled": self.labelled_only, "reviewed": self.reviewed, self.filter: self.filter}
        given = {**phrases, **flags, "picked by hand": self.frames or self.but}
        return "; ".join(phrase for phrase, is_given in given.items() if is_given)
