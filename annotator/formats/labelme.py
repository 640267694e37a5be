"""labelme: a JSON file beside each image. Points count from the pixel's corner."""

import base64
import binascii
import codecs
import math
import posixpath
from collections.abc import Iterable, Iterator
from typing import Annotated, Any

from pydantic import Field
from pydantic_core import to_json

from annotator.errors import UserError
from annotator.formats import shapes
from annotator.formats.json_items import Loose, checked
from annotator.formats.reading import ImageAnnotation, LabelFile, Shape
from annotator.formats.writing import (
    CORNER_ORIGIN,
    BaseWriter,
    File,
    Item,
    class_of,
    corner_numbers,
    corner_outline,
    own_centre,
)
from annotator.media.images import read_grey
from ml.shapes import Polygon

_PREDICTED = "predicted"


class _Shape(Loose):
    label: str
    points: Annotated[list[tuple[float, float]], Field(min_length=1)]
    shape_type: str | None = None
    flags: dict[str, bool] | None = None
    mask: str | None = None
    score: float | None = None
    ellipse: tuple[float, float, float, float, float] | None = None  # ours


class _Document(Loose):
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
        return  # Some other JSON file in the folder.
    document = checked(_Document, content)
    marks = [mark for shape in document.shapes for mark in _marks(shape)]
    for name in _set(document.flags):
        marks.append(Shape(name, "state", predicted=name.startswith(_PREDICTED)))
    named = posixpath.normpath(posixpath.join(posixpath.dirname(file.name), document.path.replace("\\", "/")))
    size = (document.width, document.height) if document.width and document.height else None
    # A file and its image are often renamed together, and the path inside is then out of date.
    stem = file.name.rpartition(".")[0]
    is_renamed = posixpath.basename(posixpath.splitext(named)[0]) != posixpath.basename(stem)
    references = (f"{stem}.*", named) if is_renamed else (named, f"{stem}.*")
    yield ImageAnnotation(
        references, marks=marks, size=size, embedded=_decoded(document.image) if document.image else None
    )


def _set(flags: dict[str, bool] | None) -> list[str]:
    return [name for name, is_set in (flags or {}).items() if is_set]


def _marks(shape: _Shape) -> Iterator[Shape]:
    flags, points, name = _set(shape.flags), shape.points, shape.label
    state = next((flag for flag in flags if flag != _PREDICTED), None)
    said = state, shape.score if _PREDICTED in flags else None, _PREDICTED in flags
    match shape.shape_type or "polygon":
        case "polygon" | "linestrip":
            yield Shape(name, "outline", shapes.corner_polygons, [points], *said)
        case "circle":
            radius = math.dist(points[0], points[-1])
            yield Shape(name, "ellipse", shapes.corner_ellipse, (*points[0], radius, radius, 0), *said)
        case "rectangle":
            (left, *_, right), (top, *_, bottom) = (sorted(axis * 2) for axis in zip(*points, strict=True))
            yield Shape(name, "box", shapes.corner_ellipse, shapes.inscribed(left, top, right, bottom), *said)
        case "point" | "points":
            yield from (Shape(name, "point", shapes.corner_point, point, *said) for point in points)
        case "mask":
            yield Shape(name, "outline", _mask, (points[0], shape.mask or ""), *said)
    if shape.ellipse:
        yield Shape(name, "ellipse", shapes.corner_ellipse, shape.ellipse, *said)


def _mask(data: tuple[tuple[float, float], str], *_: int) -> Polygon | None:
    (left, top), picture = data
    return shapes.traced(read_grey(_decoded(picture)), int(left), int(top))


def _decoded(text: str) -> bytes:
    try:
        return base64.b64decode(text)
    except (binascii.Error, ValueError) as error:
        raise UserError(f"a picture in it is not base64 ({error})") from error


class Writer(BaseWriter):
    convention = CORNER_ORIGIN
    losses = (
        "labelme has no ellipse. A round one is a circle, and any other 64 points on it; beside an outline it is in "
        'the field "ellipse": cx, cy, rx, ry and degrees clockwise. States are flags, and so is being a prediction.'
    )

    def add(self, item: Item) -> Iterable[File]:
        frame, drawn, flags = item.frame, list[dict[str, Any]](), {}
        for eye, pupil in frame.pupils.items():
            guessed = item.is_predicted(eye)
            shape: dict[str, Any] = {
                "label": class_of(eye),
                "group_id": None,
                "description": "",
                "flags": {},
                "mask": None,
            }
            shape |= {"flags": {_PREDICTED: True}, "score": item.confidences[eye]} if guessed else {}
            if pupil.state:
                flags[f"{_PREDICTED}_" * guessed + class_of(eye, pupil.state)] = True
            if pupil.ellipse and not pupil.contour and pupil.ellipse.rx == pupil.ellipse.ry:
                x, y, radius, *_ = corner_numbers(pupil)
                drawn.append(shape | {"shape_type": "circle", "points": [[x, y], [x + radius, y]]})
            elif (outline := corner_outline(pupil)) is not None:
                extra = {"ellipse": corner_numbers(pupil)} if pupil.contour and pupil.ellipse else {}
                drawn.append(shape | {"shape_type": "polygon", "points": outline.round(4).tolist()} | extra)
            if pupil.centre and own_centre(pupil):
                point = [round(value + shapes.CORNER, 4) for value in pupil.centre]
                drawn.append(shape | {"shape_type": "point", "points": [point]})
        if frame.labels:
            image = {"imagePath": posixpath.basename(item.file), "imageData": None}
            size = {"imageHeight": frame.height, "imageWidth": frame.width}
            document = {"version": "5.0.0", "flags": flags, **image, **size, "shapes": drawn}
            yield f"{posixpath.splitext(item.file)[0]}.json", [to_json(document)]
