"""CSV as spreadsheets save it, and as they can safely open it."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from types import SimpleNamespace
from typing import IO

from annotator.errors import UserError

_SEPARATORS = ",;\t|"
_TITLE_LINES = 50
_MAX_CELL = 1_000_000  # characters
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
_THOUSANDS_OR_DECIMAL = re.compile(r"[+-]?[1-9],\d{3}")
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")

csv.field_size_limit(_MAX_CELL)


class Spreadsheet:
    """The rows under the first line that has the column `key`, whatever the separator."""

    def __init__(self, file: IO[bytes], key: str) -> None:
        lines = _lines(file)
        for self._header_line, line in enumerate(islice(lines, _TITLE_LINES), 1):
            for self._separator in _SEPARATORS:
                cells = [cell.strip(' "\r\n\t\xa0').lower() for cell in line.split(self._separator)]
                if key in cells:
                    rest = chain([line], lines)
                    self._rows = csv.reader(rest, delimiter=self._separator, skipinitialspace=True, strict=True)
                    self.header = [_unescape(cell.strip()) for cell in self._next(self._header_line) or []]
                    return
        raise UserError(f"no header with a column named {key!r} in the first {_TITLE_LINES} lines")

    def __iter__(self) -> Iterator[tuple[int, list[str]]]:
        """Yield each row that says something, with its number as a spreadsheet shows it."""
        number = self._header_line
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
        if not _NUMBER.fullmatch(text) or not math.isfinite(value := float(text.replace(",", "."))):
            raise UserError(f"{text[:40]!r} is not a number. Where there is none, leave the cell empty")
        # A semicolon between cells is the sign of a locale whose decimal mark is the comma.
        if self._separator != ";" and _THOUSANDS_OR_DECIMAL.fullmatch(text):
            whole = text.replace(",", "")
            raise UserError(f"{text!r} could mean {value} or {whole}. Write it with a point or without the comma")
        return value

    def _next(self, number: int) -> list[str] | None:
        try:
            return next(self._rows, None)
        except csv.Error as error:
            raise UserError(f"row {number}: a quote is misplaced, or a cell is too long ({error})") from error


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
