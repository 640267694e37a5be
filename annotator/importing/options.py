"""What can be asked of an import, from the command line or the browser."""

import re
from functools import cached_property
from typing import Any, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from annotator.errors import UserError, first_fault
from annotator.formats import format_to_read
from annotator.formats.table import COLUMNS, MAX_NAME
from annotator.media.paths import clean_path
from ml.pupil import Kind

_PART = re.compile(r"\{([^{}/]+)\}|(\*)|([^{}*]+)")


class CropRegion(NamedTuple):
    left: int
    top: int
    width: int
    height: int

    def __str__(self) -> str:
        return f"{self.left}_{self.top}_{self.width}x{self.height}"


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="ignore", str_max_length=600)

    kind: Kind | None = None
    format: str | None = None
    frames_only: bool = False
    prefix: str = ""
    class_name: str | None = None
    as_predictions: bool = False
    skip_bad: bool = False
    subject: str | None = Field(default=None, max_length=MAX_NAME, pattern=r"^[^\x00-\x1f]+$")
    folders: str | None = None
    pattern: str | None = None
    every: int = Field(default=1, ge=1, lt=2**31)
    range: tuple[int, int | None] | None = None  # the first frame and the last
    most_different: int | None = Field(default=None, ge=1, le=10_000)
    regions: tuple[CropRegion, ...] = Field(default=(), max_length=2)

    @classmethod
    def checked(cls, **given: Any) -> Self:
        try:
            options = cls(**{name: value for name, value in given.items() if value not in (None, "")})
        except ValidationError as error:
            raise UserError(first_fault(error)) from error
        clean_path(options.prefix)
        options.describer  # noqa: B018  (so that a wrong pattern is refused before any work)
        return options

    @field_validator("format")
    @classmethod
    def _known(cls, name: str | None) -> str | None:
        return name and format_to_read(name)

    @field_validator("range", mode="before")
    @classmethod
    def _range(cls, given: Any) -> Any:
        if not isinstance(given, str):
            return given
        found = re.fullmatch(r"\s*(\d{1,9})\s*-\s*(\d{1,9})?\s*", given)
        if not found or (found[2] and int(found[2]) < int(found[1])):
            raise UserError(
                f"{given!r} is no range. Give the first frame and the last, as in 100-199, or 100- for the rest."
            )
        return found.groups()

    @field_validator("regions", mode="before")
    @classmethod
    def _regions(cls, given: Any) -> Any:
        for text in (each for each in given if isinstance(each, str)):
            if not re.fullmatch(r"\d{1,5}(, *\d{1,5})(, *[1-9]\d{0,4}){2}", text.strip()):
                raise UserError(
                    f"{text!r} is no region. Give its left, top, width and height in pixels, as in 0,0,320,240."
                )
        return [each.split(",") if isinstance(each, str) else each for each in given]

    @property
    def is_for_video(self) -> bool:
        return bool(self.every > 1 or self.range or self.most_different or self.regions)

    @property
    def last_frame(self) -> int:
        return self.range[1] if self.range and self.range[1] is not None else 2**31

    def takes(self, index: int) -> bool:
        """Whether a frame or a page is in the range, and an Nth."""
        first = self.range[0] if self.range else 0
        return first <= index <= self.last_frame and (index - first) % self.every == 0

    def describe(self, path: str) -> dict[str, str]:
        """The subject and the attributes that a file's path gives."""
        said = {"subject": self.subject} if self.subject else {}
        if not self.describer:
            return said
        names, expression = self.describer
        if not (found := expression.search(path)):
            raise UserError(f"its path, {path!r}, does not fit {self.pattern or self.folders!r}")
        return dict(zip(names, found.groups(), strict=True)) | said

    @cached_property
    def describer(self) -> tuple[list[str], re.Pattern[str]] | None:
        if self.folders and self.pattern:
            raise UserError("Give either the folders' meanings or a pattern, not both.")
        meanings = (name if name == "*" else f"{{{name}}}" for name in (self.folders or "").strip("/").split("/"))
        if not (text := self.pattern or (self.folders and "/".join([*meanings, "*"]))):
            return None
        parts = _PART.findall(text)
        names = [
            name.strip().lower() if name.strip().lower() in COLUMNS else name.strip() for name, _, _ in parts if name
        ]
        if _PART.sub("", text) or not names or re.search(r"[}*][{*]", text):
            raise UserError(
                f"{text!r} is no pattern. Write it like {{subject}}/{{gaze}}_*.png, "
                f"with something between any two fields."
            )
        if taken := [name for name in names if name in (*COLUMNS, "mask") and name not in ("subject", "eye")]:
            raise UserError(f"A path cannot give {taken[0]!r}, which is a column of the table. Choose another name.")
        pieces = ["([^/]+?)" if name else "[^/]*?" if star else re.escape(plain) for name, star, plain in parts]
        # A field ends where the text after it first fits, and is not tried again, so no pattern is slow on any path.
        steps = [""]
        for piece, (_, _, plain) in zip(pieces, parts, strict=True):
            steps += [steps.pop() + piece] if plain else [piece]
        settled = "".join(f"(?>{step})" for step in steps[:-1])
        return names, re.compile(rf"(?:^|/){settled}{steps[-1]}(?:\.\w+)?$", re.IGNORECASE)
