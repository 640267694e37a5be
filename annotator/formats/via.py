"""The VGG Image Annotator, versions 1 and 2: annotations as JSON or CSV, and projects. Points count from the corner."""

import math
import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import unquote, urlsplit

from pydantic import Field, Json, field_validator

from annotator.errors import UserError
from annotator.formats import coordinates
from annotator.formats.classes import state_named
from annotator.formats.json_items import Record, items
from annotator.formats.reading import ImageAnnotation, LabelFile, Reader, Shape
from annotator.formats.spreadsheet import Spreadsheet
from annotator.formats.table import checked_name

_KEYS = re.compile(
    rb'"(_via_img_metadata|_via_settings|shape_attributes)"\s*:|(?i:region_shape_attributes)|"creator"\s*:\s*"VGG Image'
)
_NO_REGIONS_YET = re.compile(
    rb'"regions"\s*:\s*(\[\s*\]|\{\s*\})\s*,\s*"file_attributes"|"file_attributes"\s*:\s*\{\s*\}'
)
_CLASS_KEY = re.compile(r"(?i)class|label|name|type|categor|object|part|region")
_UNNAMED = "region"
_SIDES = ("left", "right")
_NUMBERS = {
    "point": ("cx", "cy"),
    "circle": ("cx", "cy", "r"),
    "ellipse": ("cx", "cy", "rx", "ry"),
    "rect": ("x", "y", "width", "height"),
}


class _Geometry(Record):
    name: str = ""
    cx: float | None = None
    cy: float | None = None
    r: float | None = None
    rx: float | None = None
    ry: float | None = None
    theta: float = 0  # radians, clockwise
    x: float | None = None
    y: float | None = None
    width: float | None = None
    height: float | None = None
    all_points_x: list[float] = []
    all_points_y: list[float] = []


class _Region(Record):
    shape_attributes: _Geometry
    region_attributes: dict[str, Any] = {}


class _Image(Record):
    filename: str
    regions: list[_Region | None] = []
    file_attributes: dict[str, Any] = {}

    @field_validator("regions", mode="before")
    @classmethod
    def _listed(cls, regions: Any) -> Any:
        return list(regions.values()) if isinstance(regions, dict) else regions  # Version 1 numbers them in an object.


class _CsvRow(Record):
    filename: str
    file_attributes: Json[dict[str, Any]] = {}
    shape: Json[_Geometry] = Field(alias="region_shape_attributes")
    region_attributes: Json[dict[str, Any]] = {}


def recognises(name: str, head: bytes) -> bool:
    return bool(_KEYS.search(head) or (_NO_REGIONS_YET.search(head) and b'"filename"' in head))


def read(file: LabelFile) -> Iterator[ImageAnnotation]:
    images = list(_from_csv(file) if file.name.lower().endswith(".csv") else _from_json(file))
    key = _class_key(file, (region for _, image in images for region in image.regions if region))
    for position, image in images:
        with file.guard(position):
            shapes = [shape for region in image.regions if region for shape in _shapes(file, position, region, key)]
            said = _said(image.file_attributes)
            shapes += [Shape(text, "state") for texts in said.values() for text in texts if state_named(text)]
            subjects = (texts[0] for name, texts in said.items() if name.lower() == "subject" and texts)
            subject = checked_name("subject", next(subjects, "")) or None
            is_address = re.match(r"(?i)(https?|file)://[^\[\]]*$", image.filename)
            name = unquote(urlsplit(image.filename).path) if is_address else image.filename
            yield ImageAnnotation((name,), position, shapes, subject=subject)


READER = Reader(recognises, read)


def _from_json(file: LabelFile) -> Iterator[tuple[str, _Image]]:
    for document in items(file, ""):
        if isinstance(document, dict) and {"project", "metadata"} <= document.keys():
            raise UserError("it is a project of VIA 3, and only those of versions 1 and 2 are read. Export it as COCO")
        entries = document.get("_via_img_metadata", document) if isinstance(document, dict) else document
        if not isinstance(entries, dict | list):
            raise UserError("it should have an entry for each image")
        for number, entry in enumerate(entries.values() if isinstance(entries, dict) else entries, 1):
            with file.guard(position := f"image {number}"):
                yield position, _Image.read(entry)


def _from_csv(file: LabelFile) -> Iterator[tuple[str, _Image]]:
    with file.open() as stream:
        sheet = Spreadsheet(stream, "region_shape_attributes")
        header = [name.lower().removeprefix("#") for name in sheet.header]
        for number, cells in sheet:
            with file.guard(position := f"row {number}"):
                row = _CsvRow.read(dict(zip(header, cells, strict=False)))
                region = _Region(shape_attributes=row.shape, region_attributes=row.region_attributes)
                regions: list[_Region | None] = [region] if row.shape.name else []
                yield position, _Image(filename=row.filename, regions=regions, file_attributes=row.file_attributes)


def _said(attributes: dict[str, Any]) -> dict[str, list[str]]:
    """Return each attribute's text, or the boxes that are ticked. One that only says yes stands for its own name."""
    said = {}
    for name, value in attributes.items():
        texts = [box for box, is_ticked in value.items() if is_ticked] if isinstance(value, dict) else [value]
        texts = [str(text).strip() for text in texts if isinstance(text, str | int)]
        said[name] = [name if text.lower() in ("yes", "true") else text for text in texts if text]
    return said


def _class_key(file: LabelFile, regions: Iterable[_Region]) -> str | None:
    """Return the attribute that holds the class. VIA has none of its own, so each project names one."""
    values: dict[str, set[str]] = {}
    for region in regions:
        for name, texts in _said(region.region_attributes).items():
            own = {text.lower() for text in texts if not state_named(text) and text.lower() not in _SIDES}
            if own:
                values.setdefault(name, set()).update(own)
    wanted = {name.lower() for name in (*file.mapping.parts, file.class_name or "")}

    def fitness(name: str) -> tuple[bool, bool, bool]:
        return bool(wanted & values[name]), any("pupil" in text for text in values[name]), bool(_CLASS_KEY.search(name))

    return max(values, key=fitness, default=None)


def _shapes(file: LabelFile, position: str, region: _Region, key: str | None) -> Iterator[Shape]:
    said, geometry = _said(region.region_attributes), region.shape_attributes
    texts = [text.lower() for own in said.values() for text in own]
    name = " ".join(said.get(key or "", [])) or _UNNAMED
    if (side := next((text for text in texts if text in _SIDES), None)) and side not in name.lower():
        name = f"{side} {name}"
    state = next(filter(state_named, texts), None)
    numbers = [getattr(geometry, field) for field in _NUMBERS.get(geometry.name, ())]
    if None in numbers:
        raise UserError(f"a {geometry.name} needs {', '.join(_NUMBERS[geometry.name])}")
    match geometry.name:
        case "point":
            yield Shape(name, "point", coordinates.corner_point, numbers, state)
        case "circle":
            yield Shape(name, "ellipse", coordinates.corner_ellipse, (*numbers, numbers[2], 0), state)
        case "ellipse":
            yield Shape(name, "ellipse", coordinates.corner_ellipse, (*numbers, math.degrees(geometry.theta)), state)
        case "rect":
            x, y, width, height = numbers
            yield Shape(name, "box", coordinates.corner_box, (x, y, x + width, y + height), state)
        case "polygon" | "polyline":
            if len(geometry.all_points_x) != len(geometry.all_points_y):
                raise UserError(f"a {geometry.name} has not as many values of x as of y")
            points = list(zip(geometry.all_points_x, geometry.all_points_y, strict=True))
            convert = coordinates.corner_line if geometry.name == "polyline" else coordinates.corner_polygons
            yield Shape(name, "outline", convert, [points], state)
        case other:
            reason = f"VIA's shape {other[:40]!r} is not one that is read"
            file.not_imported("shape", reason, "Draw it as an ellipse, circle, polygon, box or point", position)
