"""GI4E: a row for each face. The subject's left eye comes first, each eye as a corner, its centre and a corner."""

import re
from collections.abc import Iterator
from itertools import dropwhile
from typing import IO

from annotator.errors import UserError
from annotator.formats.coordinates import eye_centres
from annotator.formats.reading import ImageAnnotation, LabelFile, Reader
from annotator.formats.spreadsheet import bare_rows, is_number, lenient_number, parse_number, readable

_CENTRES = {12: (2, 8), 4: (0, 2)}  # where they begin, by the count of numbers: some copies have the centres alone
_IMAGE = re.compile(r"(?i).+\.(png|jpe?g|bmp)")
_OWN_NAME = re.compile(r"(?:.*[/\\])?(\d{3})_\d\d\.\w+")  # the subject and the picture
_MOST_TILT = 0.6  # of the line between the eyes, as a slope


def recognises(name: str, head: bytes) -> bool:
    """Ask for three of four signs, since four numbers may as well be a box, and a header may give them any meaning."""
    rows = list(_rows(readable(head)))
    sound = (cells for _, cells in rows if len(cells) - 1 in _CENTRES and all(map(is_number, cells[1:])))
    if not (cells := next(sound, None)):
        return False
    values = list(map(lenient_number, cells[1:]))
    (left_x, left_y), (right_x, right_y) = _centres(values)
    is_face = abs(left_y - right_y) < _MOST_TILT * (left_x - right_x)
    has_header = any(len(above) >= len(cells) for line, above in bare_rows(readable(head)) if line < rows[0][0])
    return sum((len(values) == 12, is_face, bool(_OWN_NAME.fullmatch(cells[0])), not has_header)) >= 3


def read(file: LabelFile) -> Iterator[ImageAnnotation]:
    image = None
    with file.open() as stream:
        for line, (image, *cells) in _rows(stream):
            with file.guard(position := f"line {line}"):
                if len(values := [parse_number(cell, has_decimal_commas=True) for cell in cells]) not in _CENTRES:
                    raise UserError(f"it has {len(values)} numbers after the name, and needs 12")
                reason = "it is a corner of the eye, not a pupil"
                file.not_imported("point", reason, "Nothing is needed", position, len(values) // 2 - 2)
                subject = found[1] if (found := _OWN_NAME.fullmatch(image)) else None
                yield ImageAnnotation((image,), position, eye_centres(*_centres(values)), subject=subject)
    if not image:
        raise UserError("no line of it begins with the name of an image")


def _centres(values: list[float]) -> list[list[float]]:
    return [values[start : start + 2] for start in _CENTRES[len(values)]]


def _rows(stream: IO[bytes]) -> Iterator[tuple[int, list[str]]]:
    """Yield the lines below any title."""
    return dropwhile(lambda row: not _IMAGE.fullmatch(row[1][0]), bare_rows(stream))


READER = Reader(recognises, read)
