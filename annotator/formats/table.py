"""`labels.csv`, the project's own format: one row per eye. docs/table.md lists the columns."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import IO, Any, TypeVar

from annotator.errors import UserError, at
from annotator.formats import shape_check
from annotator.formats.rows import PATH, UNLABELLED, Row, label_rows
from annotator.formats.spreadsheet import Spreadsheet, as_text, csv_lines
from annotator.formats.writing import CENTRE_ORIGIN, BaseWriter, Draft, File, Item
from annotator.label import Label, Source
from annotator.media.paths import clean_path
from ml.pupil import EYES, NAMED_PARTS, PARTS, Ellipse, Eye, Kind, Point, Points, Pupil, State, spaced

FILE_NAME = "labels.csv"
_SUFFIXES = {Point: ("_x", "_y"), Ellipse: ("_x", "_y", "_rx", "_ry", "_angle")}  # Any other shape has one column.
_PART_COLUMNS = {part: [part + end for end in _SUFFIXES.get(shape, [""])] for part, shape in NAMED_PARTS.items()}
COLUMNS = (
    *("image", "frame", "subject", "eye", "state", "x", "y", "rx", "ry", "angle", "cx", "cy", "contour"),
    *chain.from_iterable(_PART_COLUMNS.values()),
    *("source", "labeller", "reviewed", "confidence"),
)
READ_COLUMNS = {*COLUMNS, "mask"}
_OUR_COLUMNS = {*READ_COLUMNS, PATH, shape_check.COLUMN}  # in any letter case
_EYES = {"left": Eye.LEFT, "right": Eye.RIGHT}
_STATES = {state.value: state for state in State}
_SOURCES = {source.value: source for source in Source}
_TRUTHS = {"true": True, "false": False, "yes": True, "no": False, "1": True, "0": False}
MAX_NAME = 200
_NO_POINTS = "none"  # since an empty cell means "not said"
_PLAIN_NUMBERS = re.compile(r"[\d. -]*", re.ASCII)

Choice = TypeVar("Choice")


def read_rows(file: IO[bytes], frames_only: bool = False) -> Iterator[Row]:
    """Read a table that has our own columns. An import, which takes other names too, goes by `table_import`."""
    sheet = Spreadsheet(file, "image")
    names = column_names(sheet.header)
    for number, cells in sheet:
        with at(f"row {number}"):
            filled = {name: cell for name, cell in zip(names, cells, strict=False) if name and cell}
            yield Cells(sheet.number, filled).row(number, frames_only)


def column_names(header: Sequence[str]) -> list[str]:
    names = [name.lower() if name.lower() in _OUR_COLUMNS else name for name in header]
    if twice := [name for name, count in Counter(filter(None, names)).items() if count > 1]:
        raise UserError(f"the header has the column {twice[0]!r} twice")
    # pandas writes its index under an empty name.
    return [name or (f"column {number}" if number > 1 else "") for number, name in enumerate(names, 1)]


def checked_name(what: str, name: str) -> str:
    """Return a subject's or labeller's name, if it can be stored."""
    if len(name) > MAX_NAME:
        raise UserError(f"{what}: it is longer than {MAX_NAME} characters")
    if "\0" in name:
        raise UserError(f"{what}: it has a null character")
    return name


def write(rows: Iterable[Row], attributes: Sequence[str] = ()) -> Iterator[str]:
    extra = [name for name in attributes if name not in COLUMNS]
    return chain(csv_lines([[*COLUMNS, *map(as_text, extra)]]), lines(rows, extra))


def lines(rows: Iterable[Row], extra_columns: Sequence[str] = ()) -> Iterator[str]:
    return csv_lines(_cells(row, extra_columns) for row in rows)


def save(path: Path, rows: Iterable[Row], attributes: Sequence[str] = ()) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines(write(rows, attributes))


def read_table(path: Path) -> dict[tuple[str, int], dict[Eye, Row]]:
    frames: dict[tuple[str, int], dict[Eye, Row]] = {}
    with at(path), path.open("rb") as file:
        for row in read_rows(file):
            frames.setdefault((row.image, row.index), {})[row.eye] = row
    return frames


class Writer(BaseWriter):
    convention = CENTRE_ORIGIN + " rx and ry are semi-axes, and angle is in degrees clockwise."
    is_table = True

    def __init__(self, kind: Kind, attributes: Sequence[str]) -> None:
        super().__init__(kind, [name for name in attributes if name not in COLUMNS])
        self._draft = Draft("".join(write([], attributes)).encode())

    def add(self, item: Item) -> Iterable[File]:
        rows = dict(zip(EYES[self.kind], label_rows([item.frame], self.kind), strict=True))
        for eye, confidence in item.confidences.items():
            rows[eye] = replace(rows[eye], confidence=confidence)
        self.add_rows(rows.values())
        return ()

    def add_rows(self, rows: Iterable[Row]) -> None:
        self._draft.add("".join(lines(rows, self.attributes)).encode())

    def finish(self) -> Iterable[File]:
        yield FILE_NAME, self._draft.pieces()


class Cells:
    """The filled cells of one row, by column."""

    def __init__(self, parse_number: Callable[[str], float], cells: dict[str, str]) -> None:
        self._parse_number, self._cells = parse_number, cells

    def row(self, number: int, frames_only: bool) -> Row:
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
            {name: cell for name, cell in cells.items() if name not in READ_COLUMNS},
            clean_path(cells["mask"]) if "mask" in cells else None,
            number,
            "frame" in cells,
        )

    def _label(self) -> Label:
        centre, ellipse_centre = self._pair("x", "y"), self._pair("cx", "cy")
        ellipse = self._ellipse(ellipse_centre or centre)
        if not ellipse and (ellipse_centre or self._number("angle")):
            raise UserError("cx, cy and angle belong to an ellipse: fill in rx and ry too")
        if "contour" in self._cells and "mask" in self._cells:
            raise UserError("it has both a contour and a mask. Keep one")
        state = self._choice("state", _STATES)
        parts = {part: self._part(part) for part in ("contour", *NAMED_PARTS)}
        pupil = Pupil(state, centre or ellipse_centre, ellipse, **parts)
        source = self._choice("source", _SOURCES) or Source.IMPORTED
        return Label(pupil, source, self._name("labeller"), bool(self._choice("reviewed", _TRUTHS)))

    def _part(self, part: str) -> Any:
        if issubclass(shape_type := PARTS[part], Points):
            return shape_type.from_numbers(self._coordinates(part)) if part in self._cells else None
        centre = self._pair(f"{part}_x", f"{part}_y")
        if shape_type is Point:
            return centre
        if not (ellipse := self._ellipse(centre, f"{part}_")) and (centre or self._number(f"{part}_angle")):
            raise UserError(f"the {part} is an ellipse: fill in {part}_rx and {part}_ry too")
        return ellipse

    def _ellipse(self, centre: Point | None, prefix: str = "") -> Ellipse | None:
        if not (radii := self._pair(f"{prefix}rx", f"{prefix}ry")):
            return None
        if not centre:
            raise UserError(f"an ellipse needs a centre: fill in {prefix}x and {prefix}y")
        return Ellipse(*centre, *radii, self._number(f"{prefix}angle") or 0.0)

    def _coordinates(self, column: str) -> list[float]:
        if (text := self._cells[column]).lower() == _NO_POINTS and PARTS[column] is Points:
            return []
        with at(column):
            try:
                numbers = list(map(float if _PLAIN_NUMBERS.fullmatch(text) else self._parse_number, text.split()))
            except ValueError as error:
                raise UserError(f"one of its values is not a number ({error})") from error
            if len(numbers) % 2:
                raise UserError(f"it has {len(numbers)} numbers, and needs pairs: x y x y ...")
        return numbers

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
            return self._parse_number(self._cells[column])

    def _name(self, column: str) -> str | None:
        return checked_name(column, self._cells[column]) if column in self._cells else None

    def _choice(self, column: str, choices: Mapping[str, Choice]) -> Choice | None:
        if (cell := self._cells.get(column)) is None:
            return None
        if cell.lower() not in choices:
            raise UserError(f"{column}: {cell[:40]!r} is not one of {', '.join(choices)}")
        return choices[cell.lower()]


def _cells(row: Row, extra: Sequence[str]) -> list[object]:
    label, pupil, ellipse = row.label, row.label.pupil, row.label.pupil.ellipse
    return [
        row.image if as_text(row.image.strip()) == row.image else f"./{row.image}",  # a path, not a formula
        row.index if row.index or row.has_index else None,
        as_text(row.subject or ""),
        None if row.eye == Eye.ONLY else row.eye,
        pupil.state,
        *(pupil.centre or (None, None)),
        *((ellipse.rx, ellipse.ry, ellipse.angle) if ellipse else (None, None, None)),
        *(ellipse.centre if ellipse and ellipse.centre != pupil.centre else (None, None)),
        spaced(pupil.contour.points).decode() if pupil.contour else None,
        *_named_cells(pupil),
        None if pupil.is_empty and label.source == Source.IMPORTED else label.source,
        as_text(label.labeller or ""),
        "true" if label.reviewed else None,
        row.confidence,
        *(as_text(row.attributes.get(name, "")) for name in extra),
    ]


def _named_cells(pupil: Pupil) -> Iterator[object]:
    for part, columns in _PART_COLUMNS.items():
        if isinstance(shape := getattr(pupil, part), Points):
            yield spaced(shape.points).decode() or _NO_POINTS
        else:
            yield from shape.numbers() if shape else [None] * len(columns)
