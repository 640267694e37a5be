"""MUCT: 76 points for each face. In `muct76.csv` they count from the image's middle, and y grows upwards."""

import re
from collections.abc import Iterator, Sequence

from annotator.errors import UserError
from annotator.formats.coordinates import centred_point
from annotator.formats.reading import ImageAnnotation, LabelFile, Reader, Shape
from annotator.formats.spreadsheet import Spreadsheet
from ml.pupil import Point

_HEADER = re.compile(rb"(?i)name\W+tag\W+x00\W")
_PUPILS = {"left_pupil": ("x36", "y36"), "right_pupil": ("x31", "y31")}
_HIDDEN = [0, 0]


def read(file: LabelFile) -> Iterator[ImageAnnotation]:
    if file.name.lower().endswith("muct76.csv") and file.archive.nearest(file.folder, ("muct76-opencv.csv",)):
        return  # The same points again.
    convert = None  # The first row tells which origin the file has.
    with file.open() as stream:
        sheet = Spreadsheet(stream, "x00")
        for number, cells in sheet:
            with file.guard(position := f"row {number}"):
                row = dict(zip(map(str.lower, sheet.header), cells, strict=False))
                if not row.keys() >= {"name"}.union(*_PUPILS.values()):
                    raise UserError("it lacks its name, or point 31 or 36")
                convert = convert or (_from_middle if any(cell.startswith("-") for cell in cells) else centred_point)
                points = {name: [sheet.number(row[column]) for column in pair] for name, pair in _PUPILS.items()}
                shapes = [Shape(name, "point", convert, point) for name, point in points.items() if point != _HIDDEN]
                found = re.match(r"i(r?)(\d{3})", row["name"])
                mirrored, subject = found.groups() if found else (None, None)  # Mirrored images are not given out.
                yield ImageAnnotation((f"{row['name']}.*",), position, shapes, subject=subject, optional=bool(mirrored))


def _from_middle(data: Sequence[float], width: int, height: int) -> Point:
    return Point(width / 2 + data[0], height / 2 - data[1])


READER = Reader(lambda name, head: bool(_HEADER.search(head)), read)
