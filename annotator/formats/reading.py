"""What a format's reader is given, and what it yields."""

import io
import posixpath
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import IO, Any, Literal, NamedTuple

from annotator.errors import UserError, at
from annotator.formats.archives import Archive
from annotator.formats.mapping import NameMap
from annotator.formats.not_imported import Item, NotImported
from annotator.formats.rows import Row
from ml.pupil import Eye, Pupil

HEAD_BYTES = 1 << 16  # of a file, by which its format is recognised
ShapeType = Literal["point", "ellipse", "outline", "box", "state"]


@dataclass(frozen=True, slots=True)
class LabelFile:
    archive: Archive
    name: str  # its path in the archive
    skipped: list[str] | None = None  # collects the errors, if bad input is to be skipped
    mapping: NameMap = field(default_factory=NameMap)  # A reader applies it to its columns or a mask's values.
    class_name: str | None = None  # what --class said
    account: NotImported = field(default_factory=NotImported)  # of the whole import
    guesses: dict[str, str] = field(default_factory=dict)  # A reader adds the PART that it guessed for a NAME.
    frames_only: bool = False

    @property
    def folder(self) -> str:
        return posixpath.dirname(self.name)

    def open(self) -> AbstractContextManager[IO[bytes]]:
        return self.archive.open(self.name)

    def not_imported(self, what: Item, reason: str, remedy: str, position: str = "", count: int = 1) -> None:
        """Count what the reader passes over. The summary groups by the reason, so that should not name the place."""
        self.account.add(what, reason, remedy, self.place(position), count)

    def place(self, position: str = "") -> str:
        return ": ".join(filter(None, (self.archive.place(self.name), position)))

    def guard(self, position: str) -> AbstractContextManager[None]:
        """Name the position in any error inside. If bad input is to be skipped, the reading then goes on."""
        if self.skipped is None:
            return at(position)
        return at(f"{self.archive.place(self.name)}: {position}", self.skipped)


class Shape(NamedTuple):
    """One shape or tag, as another tool has it. It is converted only if its class turns out to matter."""

    name: str  # its class
    type: ShapeType
    convert: Callable[[Any, int, int], Any] | None = None  # from `data` and the image's size, to our own coordinates
    data: Any = None
    state: str | None = None
    confidence: float | None = None
    predicted: bool = False
    face: object = None  # is the same for the shapes of one face


class ImageAnnotation(NamedTuple):
    """What a label file says of one frame. There may be several for a frame."""

    references: tuple[str, ...]  # what the image may be called, the likeliest first
    position: str = ""  # in the file, as in "row 3"
    shapes: Sequence[Shape] = ()
    index: int | None = None  # type: ignore[assignment]  # in a video or a multi-page file
    size: tuple[int, int] | None = None  # that the shapes were drawn at
    subject: str | None = None
    labeller: str | None = None
    row: Row | None = None  # in place of shapes, from the table
    optional: bool = False  # It is no fault if the image is missing.
    embedded: bytes | None = None  # the image, for when no file has it
    fallback: tuple[str, int | None] | None = None  # a reference and index: the video of a still, or the reverse
    advice: str = ""  # for when the image is missing
    is_loose: bool = False  # Its `row` may name the image as other tools do, and not by the exact path.
    # Fills in `row` or `pupils`, given the frame's width and height. It is pickled, and runs where images are read.
    finish: "Callable[[ImageAnnotation, LabelFile, int, int], ImageAnnotation] | None" = None
    pupils: Mapping[Eye, Pupil] | None = None  # in place of shapes, in our own coordinates
    predicted: bool = False  # whether those `pupils` are a model's


@dataclass(frozen=True)
class Reader:
    """The functions that read a format. Its module makes one, so mypy checks them there without an import here."""

    recognises: Callable[[str, bytes], bool]  # a file, by its name and its first bytes
    read: Callable[[LabelFile], Iterator[ImageAnnotation]]
    # Of the label files and the media, those that its tool derived from others. They are left out.
    by_products: Callable[[Sequence[str], Sequence[str]], set[str]] = lambda labels, media: set()
    # Of the same, a project's videos and their analyses. They are left out unless an option for videos is given.
    on_request: Callable[[Sequence[str], Sequence[str]], set[str]] = lambda labels, media: set()
    # Lists its files, where no format recognises any. It is given --map, and whether the user chose format or file.
    finds: Callable[[Archive, NameMap, bool], list[str]] | None = None
    has_classes: bool = True  # If not, it applies --class and --map itself, and its shapes are all the pupil's.


def known_size(width: int | None, height: int | None) -> tuple[int, int] | None:
    return (width, height) if width and height else None


def text_lines(file: LabelFile) -> Iterator[tuple[str, list[str]]]:
    """Yield the position and the words of each line that has any."""
    with file.open() as stream:
        for number, line in enumerate(io.StringIO(stream.read().decode("utf-8-sig", "replace"), None), 1):
            if words := line.split():
                yield f"line {number}", words


def numbers(words: Sequence[str]) -> list[float]:
    try:
        return list(map(float, words))
    except ValueError as error:
        raise UserError(f"a value is not a number ({str(error)[:80]})") from error
