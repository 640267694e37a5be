"""LPW, and any file like it: a line of `x y` for each frame of the video of the same name."""

from collections.abc import Iterator
from itertools import dropwhile, islice
from typing import IO

from annotator.errors import UserError, at
from annotator.formats.archives import Archive
from annotator.formats.mapping import NameMap
from annotator.formats.reading import HEAD_BYTES, ImageAnnotation, LabelFile, Reader
from annotator.formats.spreadsheet import bare_rows, is_number, readable
from annotator.formats.table_files import Table, is_of_other_thing, may_be_centres
from annotator.formats.table_import import annotations
from annotator.formats.table_media import STACKS

_SUFFIXES = (".txt", ".csv", ".tsv")
_MOST_TITLE_LINES = 5


def finds(archive: Archive, mapping: NameMap, is_wanted: bool) -> list[str]:
    """Return the files that are lines of two numbers, unless all else here is images."""
    if archive.media and not is_wanted and not archive.ending(STACKS):
        return []
    return [name for name in archive.ending(_SUFFIXES) if _has_centres(archive, name, is_wanted)]


def read(file: LabelFile) -> Iterator[ImageAnnotation]:
    with file.open() as stream:
        count = 0
        for count, annotation in enumerate(annotations(file, Table(["x", "y"], _rows(stream))), 1):  # noqa: B007
            yield annotation
    if not count:
        raise UserError("it has no line of two numbers, x and y")


READER = Reader(lambda name, head: False, read, finds=finds, has_classes=False)


def _is_value(cell: str) -> bool:
    return is_number(cell) or cell.lower() == "nan"


def _rows(stream: IO[bytes]) -> Iterator[tuple[int, list[str]]]:
    """Yield the lines below any title. One that has a number at either end is no title, but a damaged first frame."""
    return dropwhile(
        lambda row: not _is_value(row[1][0]) and not (len(row[1]) == 2 and _is_decimal(row[1][1])), bare_rows(stream)
    )


def _is_decimal(cell: str) -> bool:
    return is_number(cell) and not cell.isdigit()


def _has_centres(archive: Archive, name: str, is_wanted: bool) -> bool:
    with at(archive.place(name)), archive.open(name) as file:
        rows = [cells for _, cells in islice(bare_rows(readable(file.read(HEAD_BYTES))), 2 * _MOST_TITLE_LINES)]
    pairs = sum(len(cells) == 2 and all(map(_is_value, cells)) for cells in rows)
    has_pairs = pairs > 0 and 2 * pairs >= len(rows)
    return has_pairs and (is_wanted or (may_be_centres(rows) and not is_of_other_thing(archive, name)))
