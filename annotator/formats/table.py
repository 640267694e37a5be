"""`labels.csv`, the project's own format: one row per eye. docs/table.md lists the columns."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import IO, TypeVar

from annotator.errors import UserError, at
from annotator.formats import shape_check
from annotator.formats.reading import ImageAnnotation, LabelFile
from annotator.formats.rows import PATH, UNLABELLED, Row, label_rows
from annotator.formats.spreadsheet import Spreadsheet, as_text, csv_lines
from annotator.formats.writing import CENTRE_ORIGIN, BaseWriter, Draft, File, Item
from annotator.label import Label, Source
from annotator.media.paths import clean_path
from ml.pupil import EYES, Eye, Kind, Pupil, State
from ml.shapes import Ellipse, Point, Polygon, spaced

FILE_NAME = "labels.csv"
COLUMNS = (
    *("image", "frame", "subject", "eye", "state", "x", "y", "rx", "ry", "angle", "cx", "cy", "contour"),
    *("source", "labeller", "reviewed", "confidence"),
)
_READ_COLUMNS = {*COLUMNS, "mask"}
_OUR_COLUMNS = {*_READ_COLUMNS, PATH, shape_check.COLUMN}  # in any letter case
_EYES = {"left": Eye.LEFT, "right": Eye.RIGHT}
_STATES = {state.value: state for state in State}
_SOURCES = {source.value: source for source in Source}
_TRUTHS = {"true": True, "false": False, "yes": True, "no": False, "1": True, "0": False}
MAX_NAME = 200
_PLAIN_NUMBERS = re.compile(r"[\d. -]*", re.ASCII)

Choice = TypeVar("Choice")


def recognises(name: str, head: bytes) -> bool:
    """Of the tables in a folder only `labels.csv` is read. One that is named by itself may be called anything."""
    return name.rpartition("/")[2].lower() == FILE_NAME


def read(file: LabelFile, frames_only: bool = False) -> Iterator[ImageAnnotation]:
    with file.open() as stream:
        for entry in read_rows(stream, frames_only, file.guard):
            yield ImageAnnotation((entry.image,), f"row {entry.row}", index=entry.index, entry=entry)


def read_rows(
    file: IO[bytes], frames_only: bool = False, guard: Callable[[str], AbstractContextManager[None]] = at
) -> Iterator[Row]:
    sheet = Spreadsheet(file, "image")
    names = [name.lower() if name.lower() in _OUR_COLUMNS else name for name in sheet.header]
    if twice := [name for name, count in Counter(filter(None, names)).items() if count > 1]:
        raise UserError(f"the header has the column {twice[0]!r} twice")
    # pandas writes its index under an empty name.
    names = [name or (f"column {number}" if number > 1 else "") for number, name in enumerate(names, 1)]
    for number, cells in sheet:
        with guard(f"row {number}"):
            row = _Cells(sheet, {name: cell for name, cell in zip(names, cells, strict=False) if name and cell})
            yield row.entry(number, frames_only)


def write(entries: Iterable[Row], attributes: Sequence[str] = ()) -> Iterator[str]:
    extra = [name for name in attributes if name not in COLUMNS]
    return csv_lines(chain([[*COLUMNS, *map(as_text, extra)]], (_cells(entry, extra) for entry in entries)))


def save(path: Path, entries: Iterable[Row], attributes: Sequence[str] = ()) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines(write(entries, attributes))


def read_table(path: Path) -> dict[tuple[str, int], dict[Eye, Row]]:
    frames: dict[tuple[str, int], dict[Eye, Row]] = {}
    with at(path), path.open("rb") as file:
        for entry in read_rows(file):
            frames.setdefault((entry.image, entry.index), {})[entry.eye] = entry
    return frames


class Writer(BaseWriter):
    convention = CENTRE_ORIGIN + " rx and ry are semi-axes, and angle is in degrees clockwise."
    is_table = True

    def __init__(self, kind: Kind, attributes: Sequence[str]) -> None:
        super().__init__(kind, [name for name in attributes if name not in COLUMNS])
        self._draft = Draft("".join(write([], attributes)).encode())

    def add(self, item: Item) -> Iterable[File]:
        entries = zip(EYES[self.kind], label_rows([item.frame], self.kind), strict=True)
        self.add_rows(
            replace(e, confidence=item.confidences[eye]) if eye in item.confidences else e for eye, e in entries
        )
        return ()

    def add_rows(self, entries: Iterable[Row]) -> None:
        self._draft.add("".join(csv_lines(_cells(entry, self.attributes) for entry in entries)).encode())

    def finish(self) -> Iterable[File]:
        yield FILE_NAME, self._draft.pieces()


class _Cells:
    def __init__(self, sheet: Spreadsheet, cells: dict[str, str]) -> None:
        self._sheet, self._cells = sheet, cells

    def entry(self, number: int, frames_only: bool) -> Row:
        cells = self._cells
        if "image" not in cells:
            raise UserError("the image cell is empty")
        index = self._number("frame") or 0.0
        if not (0 <= index < 2**31 and index.is_integer()):
            raise UserError(f"frame: {cells['frame']!r} is not a whole number from 0")
        confidence = None if frames_only else self._number("confidence")
        if confidence is not None and not 0 <= confidence <= 1:
            raise UserError(f"confidence: {cells['confidence']!r} is not between 0 and 1")
        return Row(
            clean_path(cells["image"]),
            int(index),
            self._name("subject"),
            self._choice("eye", _EYES) or Eye.ONLY,
            UNLABELLED if frames_only else self._label(),
            confidence,
            {name: cell for name, cell in cells.items() if name not in _READ_COLUMNS},
            clean_path(cells["mask"]) if "mask" in cells else None,
            number,
            "frame" in cells,
        )

    def _label(self) -> Label:
        centre, own_centre, radii = self._pair("x", "y"), self._pair("cx", "cy"), self._pair("rx", "ry")
        angle, ellipse = self._number("angle"), None
        if radii:
            if not (middle := own_centre or centre):
                raise UserError("an ellipse needs a centre: fill in x and y")
            ellipse = Ellipse(middle.x, middle.y, radii[0], radii[1], angle or 0.0)
        elif own_centre or angle:
            raise UserError("cx, cy and angle belong to an ellipse: fill in rx and ry too")
        pupil = Pupil(self._choice("state", _STATES), centre or own_centre, ellipse, self._contour())
        source = self._choice("source", _SOURCES) or Source.IMPORTED
        return Label(pupil, source, self._name("labeller"), bool(self._choice("reviewed", _TRUTHS)))

    def _contour(self) -> Polygon | None:
        if not (text := self._cells.get("contour")):
            return None
        if "mask" in self._cells:
            raise UserError("it has both a contour and a mask. Keep one")
        with at("contour"):
            try:
                numbers = list(map(float if _PLAIN_NUMBERS.fullmatch(text) else self._sheet.number, text.split()))
            except ValueError as error:
                raise UserError(f"one of its values is not a number ({error})") from error
            if len(numbers) % 2:
                raise UserError(f"it has {len(numbers)} numbers, and needs pairs: x y x y ...")
        return Polygon.from_numbers(numbers)

    def _pair(self, first: str, second: str) -> Point | None:
        a, b = self._number(first), self._number(second)
        if a is not None and b is not None:
            return Point(a, b)
        if a is not None or b is not None:
            raise UserError(f"{first} and {second} go together, but {first if a is None else second} is empty")
        return None

    def _number(self, column: str) -> float | None:
        if column not in self._cells:
            return None
        with at(column):
            return self._sheet.number(self._cells[column])

    def _name(self, column: str) -> str | None:
        if len(self._cells.get(column, "")) > MAX_NAME:
            raise UserError(f"{column}: it is longer than {MAX_NAME} characters")
        return self._cells.get(column)

    def _choice(self, column: str, choices: Mapping[str, Choice]) -> Choice | None:
        if (cell := self._cells.get(column)) is None:
            return None
        if cell.lower() not in choices:
            raise UserError(f"{column}: {cell[:40]!r} is not one of {', '.join(choices)}")
        return choices[cell.lower()]


def _cells(entry: Row, extra: Sequence[str]) -> list[object]:
    label, pupil = entry.label, entry.label.pupil
    ellipse, said = pupil.ellipse, not pupil.is_empty or label.source != Source.IMPORTED
    return [
        entry.image
        if as_text(entry.image.strip()) == entry.image
        else f"./{entry.image}",  # still a path to other tools
        entry.index if entry.index or entry.has_index else None,
        as_text(entry.subject or ""),
        None if entry.eye == Eye.ONLY else entry.eye,
        pupil.state,
        *(pupil.centre or (None, None)),
        *((ellipse.rx, ellipse.ry, ellipse.angle) if ellipse else (None, None, None)),
        *(ellipse.centre if ellipse and ellipse.centre != pupil.centre else (None, None)),
        pupil.contour and spaced(pupil.contour.points).decode(),
        label.source if said else None,
        as_text(label.labeller or ""),
        "true" if label.reviewed else None,
        entry.confidence,
        *(as_text(entry.attributes.get(name, "")) for name in extra),
    ]
