"""Label Studio's JSON. Values are percent of the width and the height, counted from the corner."""

import cmath
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any
from urllib.parse import parse_qs, quote, unquote

import numpy as np
from pydantic import Field

from annotator.errors import UserError
from annotator.formats import shapes
from annotator.formats.classes import parse
from annotator.formats.json_items import Loose, checked, items
from annotator.formats.reading import HEAD_BYTES, ImageAnnotation, LabelFile, Shape
from annotator.formats.writing import BaseWriter, Draft, File, Item, class_of, corner_numbers, own_centre
from annotator.media.images import SUFFIXES
from ml.pupil import EYES, Eye, Kind, State
from ml.shapes import Ellipse, Polygon

_UPLOADED = re.compile(r"^.*/upload/\d+/(?:[0-9a-f]{8}-)?")
_SHAPE_KEYS = re.compile(
    rb'"(from_name|(ellipse|polygon|keypoint|rectangle|brush)labels)"'
)  # JSON-MIN has only the latter
_RENAMED = "Label Studio renames an upload: spaces become _, and brackets and other signs go. Give the image that name"
_ADDRESS = re.compile(r"^\w+://[^/]*/")


class _Region(Loose):
    id: str | None = None
    type: str
    from_name: str = ""
    value: dict[str, Any] = Field(default_factory=dict)
    original_width: int | None = None
    original_height: int | None = None
    score: float | None = None


class _Value(Loose):
    x: float | None = None
    y: float | None = None
    rx: float | None = Field(None, alias="radiusX")
    ry: float | None = Field(None, alias="radiusY")
    width: float | None = None
    height: float | None = None
    rotation: float | None = None
    points: list[tuple[float, float]] | None = None
    rle: list[int] | None = None


class _Answer(Loose):
    result: list[_Region] | None = None
    was_cancelled: bool = False
    score: float | None = None
    completed_by: Any = None


class _Task(Loose):
    data: dict[str, Any]
    annotations: list[_Answer] | None = None
    predictions: list[_Answer | int] | None = None  # Some exports give only their ids.


def recognises(name: str, head: bytes) -> bool:
    has_task = re.search(rb'"data"\s*:\s*\{', head) and re.search(rb'"(annotations|predictions|image)"\s*:', head)
    return bool(_SHAPE_KEYS.search(head)) or (
        bool(has_task) and b'"image_id"' not in head and b'"imagePath"' not in head
    )


def read(file: LabelFile) -> Iterator[ImageAnnotation]:
    with file.open() as stream:
        is_list = stream.read(HEAD_BYTES).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"[")
    for number, item in enumerate(items(file, "item" if is_list else ""), 1):
        with file.guard(place := f"task {number}"):
            if isinstance(item, dict) and "data" not in item:
                raise UserError('it has no "data". Export from Label Studio as JSON, not JSON-MIN')
            task = checked(_Task, item)
            made = [answer for answer in task.annotations or () if not answer.was_cancelled][-1:]
            guessed = [answer for answer in task.predictions or () if isinstance(answer, _Answer)][-1:]
            marks = [mark for each in made for mark in _marks(each, False)]
            marks += [mark for each in guessed for mark in _marks(each, True)]
            sizes = ((r.original_width, r.original_height) for each in (*made, *guessed) for r in each.result or ())
            size = next(((width, height) for width, height in sizes if width and height), None)
            who = made[0].completed_by.get("email") if made and isinstance(made[0].completed_by, dict) else None
            subject, labeller = (
                str(each) if isinstance(each, str | int) else None for each in (task.data.get("subject"), who)
            )
            references = _references(task.data)
            advice = _RENAMED if references[0] != references[1] else ""
            yield ImageAnnotation(references, place, marks, None, size, subject, labeller, advice=advice)


def _references(data: dict[str, Any]) -> tuple[str, ...]:
    for value in (data.get("image"), *data.values()):
        address, _, query = value.partition("?") if isinstance(value, str) else ("", "", "")
        path = parse_qs(query.replace("+", "%2B")).get("d", [unquote(_ADDRESS.sub("/", address))])[0]
        if path.lower().endswith(SUFFIXES):
            return path, _UPLOADED.sub("", path)  # An upload's name gets eight digits in front.
    raise UserError("its data names no image. Export as JSON, not JSON-MIN, from a project of images")


def _marks(answer: _Answer, guessed: bool) -> Iterator[Shape]:
    regions = answer.result or []
    # With <Labels> beside a drawing tool, a shape's class is a second region of the same id.
    apart = {region.id: _first(region.value["labels"]) for region in regions if region.id and "labels" in region.value}
    for region in regions:
        sort = region.type.lower().removesuffix("labels")
        sure = answer.score if region.score is None else region.score
        said = None, sure if guessed else None, guessed
        if sort == "choices":
            side = parse(region.from_name)
            name = f"{side.before or side.after or ''} {_first(region.value.get('choices'))}"
            yield Shape(name, "state", None, None, *said)
            continue
        name, v = (
            _first(region.value.get(f"{sort}labels")) or apart.get(region.id or "") or region.from_name,
            checked(_Value, region.value),
        )
        needed = {"ellipse": (v.x, v.y, v.rx, v.ry), "rectangle": (v.x, v.y, v.width, v.height), "keypoint": (v.x, v.y)}
        if None in (values := needed.get(sort, ())):
            raise UserError(f"the {sort} {region.id} lacks one of its numbers")
        shares = [*((value or 0) / 100 for value in values), v.rotation or 0]
        if sort == "ellipse":
            yield Shape(name, "ellipse", shapes.share_ellipse, shares, *said)
        elif sort == "rectangle":
            yield Shape(name, "box", _rectangle, shares, *said)
        elif sort == "keypoint":
            yield Shape(name, "point", shapes.share_point, shares, *said)
        elif sort == "polygon":
            yield Shape(name, "outline", _polygon, v.points or [], *said)
        elif sort == "brush":
            yield Shape(name, "outline", _brush, v.rle or [], *said)


def _first(names: Any) -> str:
    return str(names[0]) if isinstance(names, list) and names else ""


def _polygon(points: Any, width: int, height: int) -> Polygon | Ellipse:
    return shapes.share_polygon(np.divide(points, 100), width, height)


def _rectangle(data: Sequence[float], width: int, height: int) -> Ellipse:
    """It turns about its top left corner."""
    half = complex(data[2] * width, data[3] * height) / 2
    centre = complex(data[0] * width, data[1] * height) + half * cmath.rect(1, math.radians(data[4]))
    return shapes.corner_ellipse((centre.real, centre.imag, half.real, half.imag, data[4]))


def _brush(packed: list[int], width: int, height: int) -> Polygon | None:
    """Runs of RGBA values in a stream of bits, after a header that gives the widths of its fields."""
    bits, place = "".join(f"{byte & 255:08b}" for byte in packed), 0

    def take(count: int) -> int:
        nonlocal place
        if (place := place + count) > len(bits):
            raise UserError("a brush's rle is cut short")
        return int(bits[place - count : place], 2)

    if take(32) != 4 * width * height:
        raise UserError(f"a brush was not drawn on {width} x {height} pixels")
    word, widths, values, start = take(5) + 1, [take(4) + 1 for _ in range(4)], np.zeros(4 * width * height, bool), 0
    while start < len(values):
        is_run, stop = take(1), min(start + 1 + take(widths[take(2)]), len(values))
        values[start:stop] = take(word) > 127 if is_run else [take(word) > 127 for _ in range(stop - start)]
        start = stop
    return shapes.traced(values[3::4].reshape(height, width))


class Writer(BaseWriter):
    convention = (
        "Values are percent of the image's width (x, radiusX) and height (y, radiusY), counted from its top left "
        "corner. An ellipse's x and y are its centre."
    )
    losses = (
        "Make a project with config.xml, serve this folder as LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT, and import "
        "tasks.json. A centre is a keypoint, unless it is its ellipse's."
    )

    def __init__(self, kind: Kind, attributes: Sequence[str]) -> None:
        super().__init__(kind, attributes)
        self._draft = Draft(b"[\n", b",\n")

    def add(self, item: Item) -> Iterable[File]:
        frame, self.count = item.frame, self.count + 1
        data = {"image": f"/data/local-files/?d={quote(item.file)}"} | (
            {"subject": frame.subject} if frame.subject else {}
        )
        task: dict[str, Any] = {"id": self.count, "data": data, "annotations": [], "predictions": []}
        for eye in frame.labels:
            answers = task["predictions" if item.is_predicted(eye) else "annotations"]
            answers[:] = answers or [{"result": []}]
            answers[0]["result"] += _regions(item, eye)
            if item.is_predicted(eye) and (sure := item.confidences[eye]) is not None:
                answers[0]["score"] = min(answers[0].get("score", 1), sure)
        self._draft.add_json(task)
        return ()

    def finish(self) -> Iterable[File]:
        labels = "".join(f'<Label value="{class_of(eye)}"/>' for eye in EYES[self.kind])
        choices = "".join(f'<Choice value="{state}"/>' for state in State)
        tools = {"ellipse": "EllipseLabels", "contour": "PolygonLabels", "centre": "KeyPointLabels"}
        lines = [
            *(
                f'<Choices name="{class_of(eye, "state")}" toName="image">{choices}</Choices>'
                for eye in EYES[self.kind]
            ),
            *(f'<{tag} name="{name}" toName="image">{labels}</{tag}>' for name, tag in tools.items()),
        ]
        yield (
            "config.xml",
            ["\n".join(["<View>", *lines, '<Image name="image" value="$image" zoom="true"/>', "</View>\n"]).encode()],
        )
        yield "tasks.json", self._draft.pieces(b"\n]\n")


def _regions(item: Item, eye: Eye) -> Iterator[dict[str, Any]]:
    frame, pupil = item.frame, item.frame.labels[eye].pupil
    percent = np.array([100 / frame.width, 100 / frame.height])
    sure = {"score": item.confidences[eye]} if item.confidences.get(eye) is not None else {}

    def region(tool: str, sort: str, **value: Any) -> dict[str, Any]:
        size = {"original_width": frame.width, "original_height": frame.height, "image_rotation": 0}
        named = {"id": f"{eye}-{tool}", "from_name": tool, "to_name": "image", "type": sort}
        return named | size | sure | {"value": {sort: [class_of(eye)]} | value}

    if pupil.state:
        yield region(class_of(eye, "state"), "choices", choices=[pupil.state])
    if pupil.ellipse:
        *place, angle = corner_numbers(pupil)
        (x, y), (rx, ry) = (np.reshape(place, (2, 2)) * percent).round(7).tolist()
        yield region("ellipse", "ellipselabels", x=x, y=y, radiusX=rx, radiusY=ry, rotation=angle)
    if pupil.contour:
        points = ((pupil.contour.points + shapes.CORNER) * percent).round(6).tolist()
        yield region("contour", "polygonlabels", points=points, closed=True)
    if pupil.centre and own_centre(pupil):
        x, y = (np.add(pupil.centre, shapes.CORNER) * percent).round(7).tolist()
        yield region("centre", "keypointlabels", x=x, y=y, width=0.3)
