"""DeepLabCut's tables, from CSV or HDF5: which column is which point, and each row's image or frame."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from annotator.errors import UserError
from annotator.formats.dlc_project import FOLDER, is_hdf
from annotator.formats.reading import LabelFile
from annotator.formats.spreadsheet import Spreadsheet
from annotator.media.images import SUFFIXES

_COORDINATES = ("x", "y", "z", "likelihood")
_HEADER_ROWS = 4
_PLAIN_NUMBERS = re.compile(r"[\d. -]*", re.ASCII)


class Keypoint(NamedTuple):
    individual: str
    part: str
    x: int  # These are places in a row's values.
    y: int
    likelihood: int | None


class TableRow(NamedTuple):
    position: str
    key: str  # an image's path, or a frame's number
    values: Sequence[float]  # NaN where there is none


class Table(NamedTuple):
    keypoints: list[Keypoint]
    rows: Iterator[TableRow]


@contextmanager
def open_table(file: LabelFile) -> Iterator[Table]:
    with file.open() as stream:
        yield _hdf_table(stream.read()) if is_hdf(file.name) else _csv_table(Spreadsheet(stream, "scorer"), file)


def _hdf_table(content: bytes) -> Table:
    from annotator.formats.pandas_hdf import read_hdf  # HDF5 is slow to load.

    columns, keys, values = read_hdf(content)
    if any(len(column) not in (3, 4) for column in columns):
        raise UserError("its columns should be named by scorer, bodyparts and coords")
    keypoints = _keypoints([(column[1] if len(column) == 4 else "", *column[-2:]) for column in columns])
    numbered = enumerate(zip(keys, values, strict=True), 1)
    return Table(keypoints, (TableRow(f"row {n}", _path(key), row.tolist()) for n, (key, row) in numbered))


def _csv_table(sheet: Spreadsheet, file: LabelFile) -> Table:
    rows, width = iter(sheet), len(sheet.header)
    titles = [cell.lower() for cell in sheet.header].index("scorer")  # the column that names the header's rows
    header: dict[str, list[str]] = {}
    while not header.keys() >= {"bodyparts", "coords"}:
        if len(header) == _HEADER_ROWS - 1 or not (row := next(rows, None)):
            raise UserError("the rows bodyparts and coords should follow the row scorer")
        cells = row[1] + [""] * width
        header[cells[titles].lower()] = cells[:width]
    numeric = [at for at, name in enumerate(header["coords"]) if name.lower() in _COORDINATES]
    # The path's columns have no name. One that a person has added has.
    of_path = [at for at in range(width) if at == titles or not any(cells[at] for cells in header.values())]
    of_path = [at for at in of_path if at == titles or not sheet.header[at]]
    others = sorted(set(range(width)) - {*numeric, *of_path})
    individuals = header.get("individuals") or [""] * width
    keypoints = _keypoints([(individuals[at], header["bodyparts"][at], header["coords"][at]) for at in numeric])

    def read_rows() -> Iterator[TableRow]:
        for number, cells in rows:
            with file.guard(position := f"row {number}"):
                cells += [""] * (width - len(cells))
                if others and any(cells[at] for at in others):
                    remedy = "Give further columns in a table of their own, to keep them as attributes"
                    file.not_imported("point", "its column is no x, y or likelihood", remedy, position)
                values = _numbers([cells[at] for at in numeric], sheet)
                yield TableRow(position, _path([cells[at] for at in of_path]), values)

    return Table(keypoints, read_rows())


def _numbers(texts: list[str], sheet: Spreadsheet) -> list[float]:
    if _PLAIN_NUMBERS.fullmatch(" ".join(texts)):  # as nearly all rows are, which is much faster
        with suppress(ValueError):
            return [float(text) if text else math.nan for text in texts]
    return [math.nan if text.lower() in ("", "nan", "na") else sheet.number(text) for text in texts]


def _keypoints(columns: Sequence[tuple[str, ...]]) -> list[Keypoint]:
    """Group the columns, each of which is an individual, a body part and a coordinate."""
    points: dict[tuple[str, str], dict[str, int]] = {}
    for at, (individual, part, coordinate) in enumerate(columns):
        if points.setdefault((individual, part), {}).setdefault(coordinate.lower(), at) != at:
            raise UserError(f"the body part {part[:40]!r} has two columns named {coordinate[:40]}")
    if any("z" in found for found in points.values()):
        raise UserError("its points are in three dimensions, and so of no one camera. Import each camera's own file")
    if not points or any(not found.keys() >= {"x", "y"} for found in points.values()):
        raise UserError("the row coords should have an x and a y under each body part")
    return [Keypoint(*key, found["x"], found["y"], found.get("likelihood")) for key, found in points.items()]


def _path(parts: Sequence[str]) -> str:
    """Join the columns of a path, in whichever order they come."""
    if len(parts) > 1:
        parts = sorted(filter(None, parts), key=lambda part: (part != FOLDER, part.lower().endswith(SUFFIXES)))
    return "/".join(parts).replace("\\", "/")
