"""What a format's writer is given, and what it gives back."""

import posixpath
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from annotator.label import LabelledFrame, Source
from ml.pupil import NAMED_PARTS, Eye, Geometry, Kind, Points, Pupil

File = tuple[str, Iterable[bytes]]
CORNER_ORIGIN = "Coordinates count from the top left corner of the top left pixel, whose centre is (0.5, 0.5)."
CENTRE_ORIGIN = "Coordinates are pixels. The centre of the top left pixel is (0, 0)."
BROWSER_IMAGES = (".png", ".jpg", ".jpeg", ".bmp", ".webp")
COMMON_IMAGES = (*BROWSER_IMAGES, ".tif", ".tiff")
_POINT_SETS = ", ".join(name for name, shape in NAMED_PARTS.items() if shape is Points)
# For the end of `losses`: of a format that has no place for named parts, and of one that has no empty shape.
NAMED_PARTS_LOST = f" These parts are lost: {', '.join(NAMED_PARTS)}." if NAMED_PARTS else ""
EMPTY_POINTS_LOST = f" A part that is labelled as having no points is lost: {_POINT_SETS}." if _POINT_SETS else ""
_PIECE = 1 << 18  # bytes


@dataclass(frozen=True, slots=True)
class Item:
    frame: LabelledFrame  # with any predictions that were asked for among its labels
    file: str  # of its image, in the export
    confidences: Mapping[Eye, float | None]

    def is_predicted(self, eye: Eye) -> bool:
        return self.frame.labels[eye].source == Source.PREDICTED


class BaseWriter:
    """A writer is given the frames one by one, so an export takes the same memory at any size."""

    convention: ClassVar[str]
    losses: ClassVar[str] = ""  # what the format cannot hold
    steps: ClassVar[str] = ""  # how to open it in the tool that it is for
    readable_images: ClassVar[tuple[str, ...]] = COMMON_IMAGES  # the suffixes that the tool opens. Others become PNG.
    is_table: ClassVar[bool] = False  # It needs no list of frames beside it, and can name a frame of a video.

    def __init__(self, kind: Kind, attributes: Sequence[str]) -> None:
        self.kind, self.attributes = kind, attributes

    def place(self, frame: LabelledFrame, name: str) -> str:
        """Return the path of an image in the export."""
        return name

    def another_place(self, file: str) -> str:
        """Return the path to try next if that one is taken."""
        top, rest = file.split("/", 1) if file.startswith(("images/", "unlabelled/")) else ("", file)
        return posixpath.join(top, "more", rest)

    def kept(self, pupil: Pupil, width: int, height: int) -> Pupil:
        """Return the shapes that an import will find for it."""
        return pupil

    def add(self, item: Item) -> Iterable[File]:
        raise NotImplementedError

    def finish(self) -> Iterable[File]:
        return ()

    @classmethod
    def settings(cls, kind: Kind, splits: Sequence[str]) -> Iterable[File]:
        """Return the files for the export's top, above any splits."""
        return ()


class Draft:
    """A file that grows on disk until it is read, once."""

    def __init__(self, start: bytes = b"", separator: bytes = b"", folder: Path | None = None) -> None:
        self.file = tempfile.SpooledTemporaryFile(4 * _PIECE, dir=str(folder) if folder else None)  # noqa: SIM115
        self.file.write(start)
        self.count = 0  # of what was added
        self._separator = separator

    def add(self, content: bytes) -> None:
        self.file.write(self._separator + content if self.count else content)
        self.count += 1

    def pieces(self, end: bytes = b"") -> Iterator[bytes]:
        with self.file:
            self.file.seek(0)
            yield from iter(lambda: self.file.read(_PIECE), b"")
        yield end

    def __del__(self) -> None:
        self.file.close()


def class_of(eye: Eye, what: str = "pupil") -> str:
    return what if eye == Eye.ONLY else f"{eye}_{what}"


def named_shapes(pupil: Pupil) -> list[tuple[str, Geometry]]:
    """Return the named parts that have something to draw, with their shapes."""
    return [(part, shape) for part, shape in pupil.named_parts().items() if shape.numbers()]


def drawn_shapes(pupil: Pupil, eye: Eye) -> list[tuple[str, str, Geometry]]:
    """Return the part, class and shape of all there is to draw. A centre that the ellipse gives is left out."""
    centre = None if pupil.ellipse and pupil.ellipse.centre == pupil.centre else pupil.centre
    shapes: dict[str, Geometry | None] = {"ellipse": pupil.ellipse, "contour": pupil.contour, "centre": centre}
    drawn = [(part, class_of(eye), shape) for part, shape in shapes.items() if shape]
    return drawn + [(part, class_of(eye, part), shape) for part, shape in named_shapes(pupil)]
