"""labelme: a JSON file beside each image. Points count from the pixel's corner."""

import base64
import codecs
import math
import posixpath
from collections.abc import Iterable, Iterator
from typing import Annotated, Any

from pydantic import Field
from pydantic_core import to_json

from annotator.errors import UserError
from annotator.formats import coordinates, shape_check
from annotator.formats.boxes import turned_box
from annotator.formats.json_items import Record
from annotator.formats.reading import ImageAnnotation, LabelFile, Reader, Shape, known_size
from annotator.formats.unknown_shapes import count_unknown_shape
from annotator.formats.writing import CORNER_ORIGIN, EMPTY_POINTS_LOST, BaseWriter, File, Item, class_of, drawn_shapes
from annotator.media.images import read_grey
from ml.pupil import Ellipse, Geometry, Point, Polygon

_PREDICTED = "predicted"


class _Shape(Record):
    label: str
    points: Annotated[list[tuple[float, float]], Field(min_length=1)]
    shape_type: str | None = None
    flags: dict[str, bool] | None = None
    mask: str | None = None
    score: float | None = None
    ellipse: tuple[float, float, float, float, float] | None = None  # ours
    centre: tuple[float, float] | None = None  # ours: where the centre's own point was written
    ellipse_of: list[float] | None = None  # ours: the bounds of the outline that those two were written with


class _Document(Record):
    shapes: list[_Shape]
    flags: dict[str, bool] | None = None
    path: str = Field(alias="imagePath")
    image: str | None = Field(None, alias="imageData")
    width: int | None = Field(None, alias="imageWidth")
    height: int | None = Field(None, alias="imageHeight")


def recognises(name: str, head: bytes) -> bool:
    return b'"imagePath"' in head or (b'"shapes"' in head and b'"label"' in head)


def read(file: LabelFile) -> Iterator[ImageAnnotation]:
    with file.open() as stream:
        content = stream.read().removeprefix(codecs.BOM_UTF8)
    if b'"shapes"' not in content and content.rstrip().endswith((b"}", b"]")):
        file.not_imported(
            "file", 'it has no "shapes", so labelme did not write it', "Import it by itself if it has labels"
        )
        return
    document = _Document.read(content)
    stale = [
        each.centre for each in document.shapes if each.centre and shape_check.has_shifted(each.ellipse_of, each.points)
    ]
    drawn: list[Shape] = []
    for number, record in enumerate(document.shapes, 1):
        if len(record.points) == 1 and record.points[0] in stale:
            file.not_imported("point", *shape_check.STALE, f"shape {number}")
        else:
            drawn += _shapes(record, file, f"shape {number}")
    drawn += [Shape(flag, "state", predicted=flag.startswith(_PREDICTED)) for flag in _set_flags(document.flags)]
    named = posixpath.normpath(posixpath.join(file.folder, document.path.replace("\\", "/")))
    # A file and its image are often renamed together, and the path inside is then out of date.
    stem = file.name.rpartition(".")[0]
    is_renamed = posixpath.basename(posixpath.splitext(named)[0]) != posixpath.basename(stem)
    references = (f"{stem}.*", named) if is_renamed else (named, f"{stem}.*")
    embedded = _decoded(document.image) if document.image else None
    yield ImageAnnotation(references, shapes=drawn, size=known_size(document.width, document.height), embedded=embedded)


def _set_flags(flags: dict[str, bool] | None) -> list[str]:
    return [name for name, is_set in (flags or {}).items() if is_set]


def _shapes(record: _Shape, file: LabelFile, position: str) -> Iterator[Shape]:
    name, points, flags = record.label, record.points, _set_flags(record.flags)
    state = next((flag for flag in flags if flag != _PREDICTED), None)
    details = state, record.score if _PREDICTED in flags else None, _PREDICTED in flags
    match record.shape_type or "polygon":
        case "linestrip":
            yield Shape(name, "outline", coordinates.corner_line, [points], *details)
        case "polygon":
            yield Shape(name, "outline", coordinates.corner_polygons, [points], *details)
        case "circle":
            if len(points) != 2:
                raise UserError(f"{position}: a circle needs two points, its centre and one on its rim")
            radius = math.dist(points[0], points[-1])
            yield Shape(name, "ellipse", coordinates.corner_ellipse, (*points[0], radius, radius, 0), *details)
        case "rectangle":
            xs, ys = zip(*points, strict=True)
            yield Shape(name, "box", coordinates.corner_box, (min(xs), min(ys), max(xs), max(ys)), *details)
        case "oriented_rectangle" | "rotation":  # The second is X-AnyLabeling's name.
            yield Shape(name, "box", turned_box, points, *details)
        case "point" | "points":
            yield from (Shape(name, "point", coordinates.corner_point, point, *details) for point in points)
        case "mask":
            yield Shape(name, "outline", _mask, (points[0], record.mask or ""), *details)
        case other:
            count_unknown_shape(file, other, position)
    if record.ellipse and shape_check.has_left(record.ellipse_of, points):
        file.not_imported("shape", *shape_check.STALE, position)
    elif record.ellipse:
        yield Shape(name, "ellipse", coordinates.corner_ellipse, record.ellipse, *details)


def _mask(data: tuple[tuple[float, float], str], *_: int) -> Polygon | None:
    (left, top), picture = data
    return coordinates.traced(read_grey(_decoded(picture)), int(left), int(top))


def _decoded(text: str) -> bytes:
    try:
        return base64.b64decode(text)
    except ValueError as error:
        raise UserError(f"a picture in it is not base64 ({error})") from error


READER = Reader(recognises, read)


class Writer(BaseWriter):
    convention = CORNER_ORIGIN
    steps = "Open this folder in labelme. After editing, import the whole folder again, with its frames.csv."
    losses = (
        "labelme has no ellipse. A round one is a circle, and any other 64 points on it; beside an outline it is in "
        'the field "ellipse": cx, cy, rx, ry and degrees clockwise, which an import drops if the outline was moved. '
        "States are flags, and so is being a prediction."
    ) + EMPTY_POINTS_LOST

    def add(self, item: Item) -> Iterable[File]:
        frame, drawn, flags = item.frame, list[dict[str, Any]](), {}
        for eye, pupil in frame.pupils.items():
            common: dict[str, Any] = {"group_id": None, "description": "", "flags": {}, "mask": None}
            if is_predicted := item.is_predicted(eye):
                common |= {"flags": {_PREDICTED: True}, "score": item.confidences[eye]}
            if pupil.state:
                flag = class_of(eye, pupil.state)
                flags[f"{_PREDICTED}_{flag}" if is_predicted else flag] = True
            records = {part: {"label": name} | common | _geometry(s) for part, name, s in drawn_shapes(pupil, eye)}
            if pupil.ellipse and pupil.contour:  # Two outlines would be read as two pupils.
                records["contour"]["ellipse"] = coordinates.corner_numbers(pupil.ellipse)
                del records["ellipse"]
            if pupil.contour and "centre" in records:
                records["contour"]["centre"] = records["centre"]["points"][0]
            if pupil.contour and (pupil.ellipse or pupil.centre):
                records["contour"]["ellipse_of"] = shape_check.bounds(coordinates.corner_points(pupil.contour))
            drawn += records.values()
        if frame.labels:
            image = {"imagePath": posixpath.basename(item.file), "imageData": None}
            size = {"imageHeight": frame.height, "imageWidth": frame.width}
            document = {"version": "5.0.0", "flags": flags, **image, **size, "shapes": drawn}
            yield f"{posixpath.splitext(item.file)[0]}.json", [to_json(document)]


def _geometry(shape: Geometry) -> dict[str, Any]:
    if isinstance(shape, Ellipse) and shape.rx == shape.ry:
        x, y, radius, *_ = coordinates.corner_numbers(shape)
        return {"shape_type": "circle", "points": [[x, y], [x + radius, y]]}
    if isinstance(shape, Point):
        return {"shape_type": "point", "points": [[round(value + coordinates.CORNER, 4) for value in shape]]}
    shape_type = "polygon" if isinstance(shape, Ellipse | Polygon) else "points"
    return {"shape_type": shape_type, "points": coordinates.corner_points(shape).round(4).tolist()}
