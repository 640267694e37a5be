"""Which files are tables of labels, and where the header and the rows of one are."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import dropwhile, islice
from typing import IO, NamedTuple

from annotator.errors import UserError, at
from annotator.formats.archives import Archive, is_derived
from annotator.formats.mapping import NameMap
from annotator.formats.mask_layout import layout_of
from annotator.formats.reading import HEAD_BYTES
from annotator.formats.rows import PATH
from annotator.formats.spreadsheet import (
    NoHeaderError,
    Spreadsheet,
    bare_rows,
    is_number,
    lenient_number,
    names_media,
    parse_number,
    readable,
)
from annotator.formats.table import FILE_NAME
from annotator.formats.table_columns import Columns, is_header, names_other_thing
from annotator.formats.table_media import stack_of

_SUFFIXES = (".csv", ".tsv", ".txt")
NOT_FOUND = ((0, 0), (-1, -1))  # as trackers write a centre that they did not find
LARGEST_SHARE = 1.5
_LARGEST_CODE = 5  # A column of no larger numbers holds classes or seconds, not pixels.
_SHORTEST_COUNT = 3  # rows, for 1, 2, 3 to be no chance
_FIRST_ROWS = 20
_SWIRSKI = re.compile(rb"\d+ \|( [-+.\de]+){5}\s*$", re.MULTILINE)  # a line of pupil-ellipses.txt


class Table(NamedTuple):
    header: list[str]
    rows: Iterable[tuple[int, list[str]]]  # each with its number as a spreadsheet shows it
    number: Callable[[str], float] = parse_number


def recognises(name: str, head: bytes) -> bool:
    return posixpath.basename(name).lower() == FILE_NAME


def finds(archive: Archive, mapping: NameMap, is_wanted: bool) -> list[str]:
    """Return the tables of any name that seem to hold labels. Masks outweigh a table that does not name them."""
    found, yields_to_masks = [], layout_of(archive).images and not is_wanted
    for name in archive.ending(_SUFFIXES):
        if posixpath.basename(name).lower() == "readme.txt":  # One that explains columns looks like their header.
            continue
        with at(archive.place(name)), archive.open(name) as file:
            head = readable(file.read(HEAD_BYTES))
        try:
            table = open_table(head, mapping, is_wanted or _numbers_columns(mapping))
        except UserError:
            continue
        if PATH in map(str.lower, table.header) or is_derived(name):
            continue
        try:
            first = next(iter(table.rows), (0, []))[1]
            columns = Columns.of(table.header, first, mapping, archive, is_ours=False)
        except UserError:  # Reading it says what is wrong.
            found.append(name)
            continue
        has_labels = (_names_masks if yields_to_masks else _seems_labelled)(archive, name, columns, first)
        if is_wanted or columns.told or has_labels:
            found.append(name)
    return found


def _numbers_columns(mapping: NameMap) -> bool:
    return any(told.lower().startswith("column") for told in mapping.parts)


def _names_masks(archive: Archive, name: str, columns: Columns, first_row: list[str]) -> bool:
    cell = dict(zip(columns.names, first_row, strict=False)).get(columns.name_of("mask"), "").replace("\\", "/")
    path = posixpath.normpath(posixpath.join(posixpath.dirname(name), cell))
    return columns.has(["mask"]) and (not cell or path in archive.names)


def is_of_other_thing(archive: Archive, name: str) -> bool:
    """Tell whether its name says gaze or the like, beyond what its video's says."""
    stem = name.rpartition(".")[0].removeprefix((stack_of(archive, name) or "").rpartition(".")[0])
    return names_other_thing(posixpath.basename(stem))


def _seems_labelled(archive: Archive, name: str, columns: Columns, first_row: list[str]) -> bool:
    if is_of_other_thing(archive, name) and "pupil" not in " ".join(columns.names).lower():
        return False
    if columns.has(["image"]) and len(columns.numeric(first_row)) > 1:
        return True
    if columns.has(["image", "frame", "frame_from_1"]):
        return columns.gives_labels or bool(columns.coordinate_pair())
    return columns.has(["x"]) and bool(stack_of(archive, name) or not columns.untold())


def open_table(stream: IO[bytes], mapping: NameMap, may_be_numbers: bool) -> Table:
    """Return the rows under its header. Without one they must name an image, unless they may be numbers alone."""
    head = stream.read(HEAD_BYTES)
    stream.seek(0)
    if _SWIRSKI.match(head) and not _numbers_columns(mapping):
        return Table(["image", "x", "y", "rx", "ry", "angle_radians"], bare_rows(stream))
    try:
        Spreadsheet(readable(head), partial(is_header, mapping))
    except NoHeaderError:
        rows = [cells for _, cells in islice(_bare_rows(readable(head), may_be_numbers), _FIRST_ROWS)]
        if count := next((len(cells) for cells in rows if len(cells) > 2 and sum(map(is_number, cells)) > 1), 0):
            is_plain = count == 3 and names_media(rows[0][0]) and may_be_centres([cells[1:] for cells in rows])
            header = ["image", "x", "y"] if is_plain else [f"column {number + 1}" for number in range(count)]
            return Table(header, _bare_rows(stream, may_be_numbers))
    sheet = Spreadsheet(stream, partial(is_header, mapping))
    return Table(sheet.header, sheet, sheet.number)


def _bare_rows(stream: IO[bytes], may_be_numbers: bool) -> Iterator[tuple[int, list[str]]]:
    """Yield the lines below any title."""

    def is_title(cells: list[str]) -> bool:
        names_image = names_media(cells[0]) or (any(map(names_media, cells)) and sum(map(is_number, cells)) > 1)
        return not (names_image or (may_be_numbers and all(map(is_number, cells))))

    return dropwhile(lambda row: is_title(row[1]), bare_rows(stream))


def may_be_centres(rows: Sequence[list[str]]) -> bool:
    """Tell whether two columns without names may be x and y, and are no frames with their times, nor classes."""
    pairs = (tuple(map(lenient_number, row)) for row in rows if all(map(is_number, row)))
    if not (points := [pair for pair in pairs if len(pair) == 2 and pair not in NOT_FOUND]):
        return True
    xs, ys = zip(*points, strict=True)
    are_shares = max(*xs, *ys) <= LARGEST_SHARE and any(x % 1 for x in xs)
    return are_shares or (min(max(xs), max(ys)) > _LARGEST_CODE and not (counts_from(0, xs) or counts_from(1, xs)))


def counts_from(start: int, numbers: Sequence[float]) -> bool:
    return len(numbers) >= _SHORTEST_COUNT and list(numbers) == list(range(start, start + len(numbers)))
