"""MUCT: 76 points for each face. In `muct76.csv` they count from the image's middle, and y grows upwards."""

import re
from collections.abc import Iterator, Sequence

from annotator.errors import UserError
from annotator.formats.coordinates import centred_point
from annotator.formats.reading import ImageAnnotation, LabelFile, Reader, Shape
from annotator.formats.spreadsheet import Spreadsheet
from ml.pupil import Point

_COLUMNS = [re.compile(rb"(?i)\b%b\b" % name) for name in (b"x00", b"y00", b"x31", b"x36")]
_COORDINATE = re.compile(r"[xy]\d\d")
_PUPILS = {"left_pupil": ("x36", "y36"), "right_pupil": ("x31", "y31")}
_HIDDEN = [0, 0]
_NO_REMEDY = "Nothing is needed"


def read(file: LabelFile) -> Iterator[ImageAnnotation]:
    if file.name.lower().endswith("muct76.csv") and file.archive.nearest(file.folder, ("muct76-opencv.csv",)):
        file.not_imported("file", "it has the same points as muct76-opencv.csv", _NO_REMEDY)
        return
    convert = None  # The first row tells which origin the file has.
    with file.open() as stream:
        sheet = Spreadsheet(stream, "x00")
        for number, cells in sheet:
            with file.guard(position := f"row {number}"):
                row = dict(zip(map(str.lower, sheet.header), cells, strict=False))
                if not row.keys() >= {"name"}.union(*_PUPILS.values()):
                    raise UserError("it lacks its name, or point 31 or 36")
                coordinates = [cell for column, cell in row.items() if _COORDINATE.fullmatch(column)]
                convert = convert or (_from_middle if any(c.startswith("-") for c in coordinates) else centred_point)
                points = {name: [sheet.number(row[column]) for column in pair] for name, pair in _PUPILS.items()}
                shapes = [Shape(name, "point", convert, point) for name, point in points.items() if point != _HIDDEN]
                hidden, others = len(points) - len(shapes), len(coordinates) // 2 - len(points)
                file.not_imported("point", "MUCT marks the pupil as hidden", "Label that eye here", position, hidden)
                file.not_imported("point", "it is a landmark of the face, not a pupil", _NO_REMEDY, position, others)
                found = re.match(r"i(r?)(\d{3})", row["name"])
                mirrored, subject = found.groups() if found else (None, None)  # Mirrored images are not given out.
                yield ImageAnnotation((f"{row['name']}.*",), position, shapes, subject=subject, optional=bool(mirrored))


def _from_middle(data: Sequence[float], width: int, height: int) -> Point:
    return Point(width / 2 + data[0], height / 2 - data[1])


READER = Reader(lambda name, head: all(column.search(head) for column in _COLUMNS), read)
