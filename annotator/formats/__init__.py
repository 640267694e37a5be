"""Label files, read into entries and written from them. A format is one module and one line here."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from annotator.errors import UserError
from annotator.formats import table
from annotator.formats.entry import Entry, Reader


@dataclass(frozen=True)
class Format:
    file_name: str
    read: Reader
    write: Callable[[Iterable[Entry], Sequence[str]], Iterator[str]]


FORMATS = {"table": Format(table.FILE_NAME, table.read, table.write)}


def get_format(name: str) -> Format:
    if name not in FORMATS:
        raise UserError(f"There is no format named {name!r}. Choose from: {', '.join(FORMATS)}.")
    return FORMATS[name]
