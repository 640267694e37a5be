"""What a format's writer is given, and what it gives back."""

import posixpath
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from pydantic_core import to_json

from annotator.formats.shapes import CORNER, ELLIPSE_POINTS
from annotator.label import Source
from ml.pupil import Eye, Kind, Pupil
from ml.shapes import Array

if TYPE_CHECKING:
    from annotator.label import LabelledFrame

File = tuple[str, Iterable[bytes]]
CORNER_ORIGIN = "Coordinates count from the top left corner of the top left pixel, whose centre is (0.5, 0.5)."
CENTRE_ORIGIN = "Coordinates are pixels. The centre of the top left pixel is (0, 0)."
_PIECE = 1 << 18  # bytes


@dataclass(frozen=True, slots=True)
class Item:
    frame: "LabelledFrame"  # with any predictions that were asked for among its labels
    file: str  # of its image, in the export
    confidences: Mapping[Eye, float | None]

    def is_predicted(self, eye: Eye) -> bool:
        return self.frame.labels[eye].source == Source.PREDICTED


class BaseWriter:
    """Is given the frames one by one, so an export takes the same memory at any size."""

    convention: ClassVar[str]
    losses: ClassVar[str] = ""  # what the format cannot hold
    is_table: ClassVar[bool] = False  # It needs no list of frames beside it, and can name a frame of a video.

    def __init__(self, kind: Kind, attributes: Sequence[str]) -> None:
        self.kind, self.attributes, self.count = kind, attributes, 0

    def place(self, frame: "LabelledFrame", name: str) -> str:
        """Where an image goes."""
        return name

    def another_place(self, file: str) -> str:
        """Where it goes if that is taken."""
        top, rest = file.split("/", 1) if file.startswith(("images/", "unlabelled/")) else ("", file)
        return posixpath.join(top, "more", rest)

    def kept(self, pupil: Pupil, width: int, height: int) -> Pupil:
        """The shapes that an import will find for it."""
        return pupil

    def add(self, item: Item) -> Iterable[File]:
        raise NotImplementedError

    def finish(self) -> Iterable[File]:
        return ()

    @classmethod
    def settings(cls, kind: Kind, splits: Sequence[str]) -> Iterable[File]:
        """For the export's top, above any splits."""
        return ()


class Draft:
    """A file that grows on disk until it is read, once."""

    def __init__(self, start: bytes = b"", separator: bytes = b"", folder: Path | None = None) -> None:
        self.file = tempfile.SpooledTemporaryFile(4 * _PIECE, dir=str(folder) if folder else None)  # noqa: SIM115
        self.file.write(start)
        self._separator, self._next = separator, b""

    def add(self, content: bytes) -> None:
        self.file.write(self._next + content)
        self._next = self._separator

    def add_json(self, record: Any) -> None:
        self.add(to_json(record))

    def pieces(self, end: bytes = b"") -> Iterator[bytes]:
        with self.file:
            self.file.seek(0)
            yield from iter(lambda: self.file.read(_PIECE), b"")
        yield end

    def __del__(self) -> None:
        self.file.close()


def class_of(eye: Eye, what: str = "pupil") -> str:
    return what if eye == Eye.ONLY else f"{eye}_{what}"


def corner_outline(pupil: Pupil) -> Array | None:
    """The visible outline, or else the ellipse's, counted from the corner."""
    if pupil.contour:
        return np.asarray(pupil.contour.points + CORNER)
    return pupil.ellipse.outline(ELLIPSE_POINTS) + CORNER if pupil.ellipse else None


def own_centre(pupil: Pupil) -> bool:
    """Whether it has a centre that its ellipse does not give."""
    return pupil.centre is not None and not (pupil.ellipse and pupil.ellipse.centre == pupil.centre)


def corner_numbers(pupil: Pupil) -> list[float]:
    """Its ellipse, as `corner_ellipse` reads it."""
    e = pupil.ellipse
    assert e
    return [round(value, 4) for value in (e.cx + CORNER, e.cy + CORNER, e.rx, e.ry, e.angle % 360)]
