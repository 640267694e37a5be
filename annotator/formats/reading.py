"""What a format's reader is given, and what it yields."""

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import IO, Any, Literal, NamedTuple, Protocol

from annotator.errors import UserError
from annotator.formats.rows import Row

HEAD_BYTES = 1 << 16  # of a file, by which its format is recognised
Sort = Literal["point", "ellipse", "outline", "box", "state"]


class LabelFile(Protocol):
    name: str  # its path in the folder or zip

    def open(self) -> AbstractContextManager[IO[bytes]]: ...

    def nearest(self, names: tuple[str, ...]) -> tuple[str, bytes] | None:
        """The name and bytes of such a file in its folder, or in the first one above that has one."""

    def above(self, suffixes: tuple[str, ...]) -> tuple[tuple[str, bytes], ...]:
        """The names and bytes of all such files in its folder and those above it, the nearest first."""

    def guard(self, place: str) -> AbstractContextManager[None]:
        """Names the place in any error inside. If bad input is to be skipped, the reading then goes on."""


class Shape(NamedTuple):
    """One shape or tag, as another tool has it. It is worked out only if its class is the pupil's."""

    name: str  # its class
    sort: Sort
    make: Callable[[Any, int, int], Any] | None = None  # from `data` and the image's size, to our own coordinates
    data: Any = None
    state: str | None = None
    confidence: float | None = None
    predicted: bool = False
    group: object = None  # the face that it belongs to


class ImageAnnotation(NamedTuple):
    """What a label file says of one frame. There may be several for a frame."""

    references: tuple[str, ...]  # what the image may be called, the likeliest first
    place: str = ""
    marks: Sequence[Shape] = ()
    index: int | None = None  # type: ignore[assignment]  # in a video or a multi-page file
    size: tuple[int, int] | None = None  # that the shapes were drawn at
    subject: str | None = None
    labeller: str | None = None
    entry: Row | None = None  # in place of marks, from the table
    optional: bool = False  # It is no fault if the image is missing.
    embedded: bytes | None = None  # the image, for when no file has it
    otherwise: tuple[str, int | None] | None = None  # a reference and index: the video of a still, or the reverse
    advice: str = ""  # for when the image is missing


def text_lines(file: LabelFile) -> Iterator[tuple[str, list[str]]]:
    """The place and the words of each line that has any."""
    with file.open() as stream:
        for number, line in enumerate(io.StringIO(stream.read().decode("utf-8-sig", "replace"), None), 1):
            if words := line.split():
                yield f"line {number}", words


def numbers(words: Sequence[str]) -> list[float]:
    try:
        return list(map(float, words))
    except ValueError as error:
        raise UserError(f"a value is not a number ({str(error)[:80]})") from error
