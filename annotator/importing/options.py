"""What can be asked of an import, from the command line or the browser."""

import re
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from annotator.errors import UserError
from annotator.formats import format_to_read
from annotator.formats.mapping import NameMap
from annotator.formats.table import COLUMNS, MAX_NAME
from annotator.media.paths import clean_path
from annotator.media.regions import region_errors
from annotator.schema import SENT_AS_TEXT, SENT_AS_TEXTS
from ml.geometry.regions import CropRegion
from ml.pupil import Kind

_PART = re.compile(r"\{([^{}/]+)\}|(\*)|([^{}*]+)")  # a field, a star or plain text
_MAX_INDEX = 2**31
_MAX_MAPPED = 200


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="ignore", str_max_length=600)

    kind: Kind | None = None
    format: str | None = None
    frames_only: bool = False
    prefix: str = ""
    keep_folder: bool | None = None  # a folder's or zip's name, in front of its paths. None: only where they are taken
    class_name: str | None = None
    mapping: list[str] = Field(default=[], max_length=_MAX_MAPPED)  # each NAME=PART
    as_predictions: bool = False
    skip_bad: bool = False
    subject: str | None = Field(default=None, max_length=MAX_NAME, pattern=r"^[^\x00-\x1f]+$")
    folders: str | None = None
    pattern: str | None = None
    every: int = Field(default=1, ge=1, lt=_MAX_INDEX)
    range: Annotated[tuple[int, int | None] | None, SENT_AS_TEXT] = None  # the first frame and the last
    most_different: int | None = Field(default=None, ge=1, le=10_000)
    fps: float | None = Field(default=None, ge=0.001, le=100_000)
    regions: Annotated[tuple[CropRegion, ...], SENT_AS_TEXTS] = Field(default=(), max_length=2)

    @model_validator(mode="after")
    def _check_paths(self) -> Self:
        clean_path(self.prefix)
        self.path_pattern  # noqa: B018  (so that a wrong pattern is refused before any work)
        return self

    @field_validator("format")
    @classmethod
    def _known(cls, name: str | None) -> str | None:
        return name and format_to_read(name)

    @field_validator("mapping")
    @classmethod
    def _entries(cls, texts: list[str]) -> list[str]:
        """Take each line for an entry, since a form has them all in one field."""
        entries = [line.strip() for text in texts for line in text.splitlines() if line.strip()]
        NameMap(entries)
        return entries

    @field_validator("range", mode="before")
    @classmethod
    def _range(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        found = re.fullmatch(r"\s*(\d{1,9})\s*-\s*(\d{1,9})?\s*", value)
        if not found or (found[2] and int(found[2]) < int(found[1])):
            advice = "Give the first frame and the last, as in 100-199, or 100- for the rest."
            raise UserError(f"{value!r} is no range. {advice}")
        return found.groups()

    @field_validator("regions", mode="before")
    @classmethod
    def _regions(cls, value: Any) -> Any:
        with region_errors():
            return [CropRegion.parse(region) if isinstance(region, str) else region for region in value]

    @property
    def is_for_video(self) -> bool:
        return bool(self.every > 1 or self.range or self.most_different or self.regions)

    @property
    def last_frame(self) -> int:
        return self.range[1] if self.range and self.range[1] is not None else _MAX_INDEX

    def takes(self, index: int) -> bool:
        """Tell whether a frame or a page is in the range, and an Nth."""
        first = self.range[0] if self.range else 0
        return first <= index <= self.last_frame and (index - first) % self.every == 0

    def describe(self, path: str) -> dict[str, str]:
        """Return the subject and attributes that a file's path gives. One subject for all outweighs the path's."""
        if not self.path_pattern:
            return {}
        names, expression = self.path_pattern
        if not (found := expression.search(path)):
            raise UserError(f"its path, {path!r}, does not fit {self.pattern or self.folders!r}")
        fields = dict(zip(names, found.groups(), strict=True))
        if self.subject:
            fields.pop("subject", None)
        return fields

    @cached_property
    def path_pattern(self) -> tuple[list[str], re.Pattern[str]] | None:
        if self.folders and self.pattern:
            raise UserError("Give either the folders' meanings or a pattern, not both.")
        if not (self.pattern or self.folders):
            return None
        fields = (name if name == "*" else f"{{{name}}}" for name in (self.folders or "").strip("/").split("/"))
        text = self.pattern or "/".join([*fields, "*"])
        parts = _PART.findall(text)
        names = [name.strip() for name, _, _ in parts if name]
        names = [name.lower() if name.lower() in COLUMNS else name for name in names]
        if _PART.sub("", text) or not names or re.search(r"[}*][{*]", text):
            advice = "Write it like {subject}/{gaze}_*.png, with something between any two fields."
            raise UserError(f"{text!r} is no pattern. {advice}")
        if taken := [name for name in names if name in (*COLUMNS, "mask") and name not in ("subject", "eye")]:
            raise UserError(f"A path cannot give {taken[0]!r}, which is a column of the table. Choose another name.")
        # A field ends where the text after it first fits, and is not tried again, so no pattern is slow on any path.
        steps = [""]
        for name, _, plain in parts:
            if plain:
                steps[-1] += re.escape(plain)
            else:
                steps.append("([^/]+?)" if name else "[^/]*?")
        settled = "".join(f"(?>{step})" for step in steps[:-1])
        return names, re.compile(rf"(?:^|/){settled}{steps[-1]}(?:\.\w+)?$", re.IGNORECASE)
