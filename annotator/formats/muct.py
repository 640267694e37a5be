"""MUCT: 76 points for each face. In `muct76.csv` they count from the image's middle, and y grows upwards."""

import re
from collections.abc import Iterator, Sequence

from annotator.errors import UserError
from annotator.formats import shapes
from annotator.formats.reading import ImageAnnotation, LabelFile, Shape
from annotator.formats.spreadsheet import Spreadsheet
from ml.shapes import Point

_PUPILS = {"left_pupil": 36, "right_pupil": 31}
_HIDDEN = [0, 0]


def recognises(name: str, head: bytes) -> bool:
    return bool(re.search(rb"(?i)name\W+tag\W+x00\W", head))


def read(file: LabelFile) -> Iterator[ImageAnnotation]:
    if file.name.lower().endswith("muct76.csv") and file.nearest(("muct76-opencv.csv",)):
        return  # The same points again.
    with file.open() as stream:
        sheet, make = Spreadsheet(stream, "x00"), None
        for number, cells in sheet:
            with file.guard(place := f"row {number}"):
                row = dict(zip(map(str.lower, sheet.header), cells, strict=False))
                if not row.keys() >= {"name", *(f"{axis}{point}" for axis in "xy" for point in _PUPILS.values())}:
                    raise UserError("it lacks its name, or point 31 or 36")
                make = make or (_from_middle if any(cell.startswith("-") for cell in cells) else shapes.centred_point)
                places = {
                    name: [sheet.number(row[f"{axis}{point}"]) for axis in "xy"] for name, point in _PUPILS.items()
                }
                marks = [Shape(name, "point", make, at) for name, at in places.items() if at != _HIDDEN]
                named = re.match(r"i(r?)(\d{3})", row["name"])
                # The images of the mirrored rows, ir..., are not given out.
                yield ImageAnnotation(
                    (f"{row['name']}.*",), place, marks, subject=named and named[2], optional=bool(named and named[1])
                )


def _from_middle(data: Sequence[float], width: int, height: int) -> Point:
    return Point(width / 2 + data[0], height / 2 - data[1])
