"""CSV as spreadsheets save it, and as they can safely open it."""

import csv
import io
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from types import SimpleNamespace
from typing import IO

from annotator.errors import UserError
from annotator.media.images import SUFFIXES
from annotator.media.paths import VIDEO_SUFFIXES

_SEPARATORS = ",;\t|"
_TITLE_LINES = 50
_MAX_CELL = 1_000_000  # characters
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
_THOUSANDS_OR_DECIMAL = re.compile(r"[+-]?[1-9],\d{3}")
_QUOTED = re.compile(r'"[^"]*"')
_WORD = re.compile(r"\w")
_LEADING_NAME = re.compile(r"^[^,.]*(\.[A-Za-z]{3,4})")
_FILE_COLUMN = re.compile(r"(?i)image|img|file|name|path|photo")
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")

csv.field_size_limit(_MAX_CELL)


IsHeader = Callable[[list[str], list[str]], bool]  # by a line's cells and those of the next that has any


class NoHeaderError(UserError):
    pass


class Spreadsheet:
    """The rows under the first line that has the column `key`, or that passes that test, whatever the separator."""

    def __init__(self, file: IO[bytes], key: str | IsHeader) -> None:
        lines = _lines(file)
        first = list(islice(lines, _TITLE_LINES + 1))
        for self.header_line, line in enumerate(first[:_TITLE_LINES], 1):
            following = next(filter(_WORD.search, first[self.header_line :]), "")
            for self._separator in _SEPARATORS if isinstance(key, str) else _SEPARATORS + " ":
                header = self._uncommented(line, following)
                cells = self._cells(header)
                if key in map(str.lower, cells) if isinstance(key, str) else key(cells, self._cells(following)):
                    rest = chain([header], first[self.header_line :], lines)
                    self._rows = csv.reader(rest, delimiter=self._separator, skipinitialspace=True, strict=True)
                    self.header = [_unescape(cell.strip()) for cell in self._next(self.header_line) or []]
                    self._titles = first[: self.header_line - 1]
                    return
        column = key if isinstance(key, str) else "image"
        raise NoHeaderError(f"no header with a column named {column!r} in the first {_TITLE_LINES} lines")

    def _uncommented(self, line: str, following: str) -> str:
        """Drop the sign with which NumPy begins a header. It stays where it names a column."""
        bare = line.removeprefix("# ")
        return bare if bare != line and len(self._cells(bare)) == len(self._cells(following)) else line

    def _cells(self, line: str) -> list[str]:
        if self._separator == " ":  # Spaces part cells only where nothing else does.
            return [] if re.search(r"[;\t|]|,(?!\d)", line) else line.split()
        unquoted = _QUOTED.sub(lambda cell: cell[0].replace(self._separator, " "), line)
        return [cell.strip(' "\r\n\t\xa0') for cell in unquoted.split(self._separator)]

    def _is_row(self, cells: list[str]) -> bool:
        """Tell a row from a title: it names a file in a column of files, or has a number in every column."""
        pairs = zip(self.header, cells, strict=False)
        names_file = any(_FILE_COLUMN.search(name) and names_media(cell) for name, cell in pairs)
        return len(cells) == len(self.header) and (names_file or all(map(is_number, cells)))

    def __iter__(self) -> Iterator[tuple[int, list[str]]]:
        """Yield each row that says something, with its number as a spreadsheet shows it."""
        for number, line in enumerate(self._titles, 1):
            if self._is_row(self._cells(line)):
                raise UserError(f"row {number}: it lies above the header, as after sorting. Move the header to the top")
        number = self.header_line
        while (row := self._next(number := number + 1)) is not None:
            cells = [_unescape(cell.strip()) for cell in row]
            if any(cells[len(self.header) :]):
                raise UserError(
                    f"row {number}: it has {len(cells)} cells, and the header {len(self.header)}. "
                    f"Put quotes around any cell that contains {self._separator!r}"
                )
            if any(cells) and cells != self.header:
                yield number, cells

    def number(self, text: str) -> float:
        # A semicolon between cells is the sign of a locale whose decimal mark is the comma.
        return parse_number(text, self._separator == ";")

    def _next(self, number: int) -> list[str] | None:
        try:
            return next(self._rows, None)
        except csv.Error as error:
            raise UserError(f"row {number}: a quote is misplaced, or a cell is too long ({error})") from error


def names_media(cell: str) -> bool:
    return cell.lower().endswith(SUFFIXES + VIDEO_SUFFIXES)


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text))


def lenient_number(text: str) -> float:
    """Return the value of a cell that `is_number`, for a look at it. A comma is taken for the decimal mark."""
    return float(text.replace(",", "."))


def parse_number(text: str, has_decimal_commas: bool = False) -> float:
    if not _NUMBER.fullmatch(text) or not math.isfinite(value := lenient_number(text)):
        raise UserError(f"{text[:40]!r} is not a number. Where there is none, leave the cell empty")
    if not has_decimal_commas and _THOUSANDS_OR_DECIMAL.fullmatch(text):
        whole = text.replace(",", "")
        raise UserError(f"{text!r} could mean {value} or {whole}. Write it with a point or without the comma")
    return value


def bare_rows(file: IO[bytes]) -> Iterator[tuple[int, list[str]]]:
    """Yield the number and the cells of each line that has any, in a file that has no header to tell the separator."""
    for number, line in enumerate(_lines(file), 1):
        line = line.replace("\xa0", " ").strip(" \r\n\x1a")
        # A space parts cells only after a name's suffix or between numbers, where a comma may be a decimal mark.
        by_space = re.search(r"\d +[-+.\d]|\.\w{3,4} +[-+.\d]", _LEADING_NAME.sub(r"\1", line))
        separator = next((sign for sign in "\t;|" if sign in line), " " if by_space or "," not in line else ",")
        try:
            cells = [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]
        except csv.Error as error:
            raise UserError(f"line {number}: a quote is misplaced, or a cell is too long ({error})") from error
        if separator == "|" and all(map(is_number, words := " ".join(cells).split())):  # as in `12 | 70.5 55.2`
            cells = words
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield number, cells


def readable(head: bytes) -> IO[bytes]:
    """Return a file's first lines as UTF-8, so that one in another encoding is recognised, and then named."""
    text = head.replace(b"\0", b"").decode(errors="ignore")
    return io.BytesIO("".join(text.splitlines(keepends=True)[: 2 * _TITLE_LINES]).encode())


def as_text(text: str) -> str:
    """Keep a spreadsheet from running a cell as a formula. Reading undoes it."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def csv_lines(rows: Iterable[Sequence[object]]) -> Iterator[str]:
    writer = csv.writer(SimpleNamespace(write=str))  # `writerow` returns what `write` does: here the line itself.
    return map(writer.writerow, rows)


def _unescape(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def _lines(file: IO[bytes]) -> Iterator[str]:
    with io.TextIOWrapper(file, "utf-8-sig", errors="surrogateescape", newline="") as text:
        for number, line in enumerate(text, 1):
            if _NOT_TEXT.search(line):
                raise UserError(f'line {number}: it is not UTF-8 text. Save the file as "CSV UTF-8"')
            yield line
