"""Label Studio's JSON. Values are percent of the width and the height, counted from the corner."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any
from urllib.parse import parse_qs, quote, unquote

import numpy as np
from pydantic import Field
from pydantic_core import to_json

from annotator.errors import UserError
from annotator.formats import coordinates
from annotator.formats import label_studio_shapes as shapes
from annotator.formats.classes import parse_name
from annotator.formats.json_items import Record, items
from annotator.formats.reading import HEAD_BYTES, ImageAnnotation, LabelFile, Reader, Shape, known_size
from annotator.formats.table import checked_name
from annotator.formats.unknown_shapes import count_unknown_shape
from annotator.formats.writing import (
    BROWSER_IMAGES,
    EMPTY_POINTS_LOST,
    BaseWriter,
    Draft,
    File,
    Item,
    class_of,
    drawn_shapes,
)
from annotator.media.images import SUFFIXES
from ml.pupil import EYES, NAMED_PARTS, PARTS, Ellipse, Eye, Kind, Point, Points, Polygon, State

_UPLOADED = re.compile(r"^.*/upload/\d+/(?:[0-9a-f]{8}-)?")
# JSON-MIN has the labels' keys, but no from_name.
_SHAPE_KEYS = re.compile(rb'"(from_name|(ellipse|polygon|keypoint|rectangle|brush|bitmask|vector)labels)"')
_RENAMED = "Label Studio renames an upload: spaces become _, and brackets and other signs go. Give the image that name"
# Reasons and remedies, for the summary.
_EARLIER = "its task has a later annotation or prediction", "In Label Studio, delete those that should not count"
_SKIPPED = "its annotation was skipped", "Submit it in Label Studio, and export again"
_DRAFT = "it is in a draft", "Submit it in Label Studio, and export again"
_NO_PATH = "its vector branches, or is only a line", "Draw the pupil as one closed path"
_ADDRESS = re.compile(r"^\w+://[^/]*/")
_READ_TOOLS = {"ellipse", "rectangle", "keypoint", "polygon", "brush", "bitmask", "vector"}
_TOOLS = {Ellipse: "EllipseLabels", Polygon: "PolygonLabels", Point: "KeyPointLabels", Points: "KeyPointLabels"}


class _Region(Record):
    id: str | None = None
    type: str
    from_name: str = ""
    to_name: str | None = None
    value: dict[str, Any] = Field(default_factory=dict)
    original_width: int | None = None
    original_height: int | None = None
    score: float | None = None


class _Value(Record):
    x: float | None = None
    y: float | None = None
    rx: float | None = Field(None, alias="radiusX")
    ry: float | None = Field(None, alias="radiusY")
    width: float | None = None
    height: float | None = None
    rotation: float | None = None
    points: list[tuple[float, float]] | None = None
    rle: list[int] | None = None
    picture: str | None = Field(None, alias="imageDataURL")
    vertices: list[shapes.Vertex] | None = None
    closed: bool | None = None


class _Annotation(Record):
    result: list[_Region] | None = None
    was_cancelled: bool = False
    score: float | None = None
    completed_by: Any = None


class _Task(Record):
    data: dict[str, Any]
    annotations: list[_Annotation] | None = None
    predictions: list[_Annotation | int] | None = None  # Some exports give only their ids.
    drafts: list[_Annotation | int] | None = None


def recognises(name: str, head: bytes) -> bool:
    has_task = re.search(rb'"data"\s*:\s*\{', head) and re.search(rb'"(annotations|predictions|image)"\s*:', head)
    is_other_format = b'"image_id"' in head or b'"imagePath"' in head
    return bool(_SHAPE_KEYS.search(head) or (has_task and not is_other_format))


def read(file: LabelFile) -> Iterator[ImageAnnotation]:
    with file.open() as stream:
        is_list = stream.read(HEAD_BYTES).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"[")
    for number, item in enumerate(items(file, "item" if is_list else ""), 1):
        with file.guard(position := f"task {number}"):
            if isinstance(item, dict) and "data" not in item:
                raise UserError('it has no "data". Export from Label Studio as JSON, not JSON-MIN')
            yield _read_task(_Task.read(item), file, position)


def _read_task(task: _Task, file: LabelFile, position: str) -> ImageAnnotation:
    submitted = [annotation for annotation in task.annotations or () if not annotation.was_cancelled]
    predictions = [prediction for prediction in task.predictions or () if isinstance(prediction, _Annotation)]
    made, predicted = submitted[-1:], predictions[-1:]
    drawn = [shape for annotation in made for shape in _shapes(annotation, False, file, position)]
    drawn += [shape for prediction in predicted for shape in _shapes(prediction, True, file, position)]
    _count_regions(submitted[:-1] + predictions[:-1], _EARLIER, file, position)
    _count_regions([each for each in task.annotations or () if each.was_cancelled], _SKIPPED, file, position)
    _count_regions(task.drafts or [], _DRAFT, file, position)
    regions = [region for annotation in made + predicted for region in annotation.result or ()]
    size = next(filter(None, (known_size(region.original_width, region.original_height) for region in regions)), None)
    email = made[0].completed_by.get("email") if made and isinstance(made[0].completed_by, dict) else None
    subject, labeller = _name("subject", task.data.get("subject")), _name("labeller", email)
    references = _references(task.data, {region.to_name for region in regions if region.to_name})
    advice = _RENAMED if references[0] != references[1] else ""
    return ImageAnnotation(references, position, drawn, None, size, subject, labeller, advice=advice)


def _count_regions(annotations: Sequence[_Annotation | int], why: tuple[str, str], file: LabelFile, place: str) -> None:
    for annotation in annotations:
        if isinstance(annotation, _Annotation):
            file.not_imported("shape", *why, place, sum(region.type != "labels" for region in annotation.result or ()))


def _name(what: str, value: Any) -> str | None:
    return checked_name(what, str(value).strip()) or None if isinstance(value, str | int) else None


def _references(data: dict[str, Any], targets: set[str]) -> tuple[str, ...]:
    """Return those of the task's image. Of several, it is the one that is named like the tag that was drawn on."""
    paths = {}
    for key, value in data.items():
        address, _, query = value.partition("?") if isinstance(value, str) else ("", "", "")
        path = parse_qs(query.replace("+", "%2B")).get("d", [unquote(_ADDRESS.sub("/", address))])[0]
        if path.lower().endswith(SUFFIXES):
            paths[key] = path
    if not paths:
        raise UserError(
            "its data names no image. Export as JSON, not JSON-MIN, from a project with one image to a task"
        )
    key = min(targets) if len(targets) == 1 and targets <= paths.keys() else "image"
    first = paths.get(key) or next(iter(paths.values()))
    # Beside an image's address, a task often has its plain name.
    is_clear = all(first.endswith(path) for path in paths.values()) or (key in paths and len(targets) == 1)
    if targets and not is_clear:
        raise UserError(f"it has the images {' and '.join(paths)}, and it is not clear which was labelled. Keep one")
    return first, _UPLOADED.sub("", first)  # An upload's name gets eight digits in front.


def _shapes(annotation: _Annotation, is_predicted: bool, file: LabelFile, position: str) -> Iterator[Shape]:
    regions = annotation.result or []
    # With <Labels> beside a drawing tool, a shape's class is a second region of the same id.
    labels = {region.id: _first(region.value["labels"]) for region in regions if region.id and "labels" in region.value}
    drawn_ids = {region.id for region in regions if region.type != "labels"} if labels else set()
    for region in regions:
        tool = region.type.lower().removesuffix("labels")
        score = annotation.score if region.score is None else region.score
        details = None, score if is_predicted else None, is_predicted
        if tool == "choices":
            eye, choices = parse_name(region.from_name).eye, region.value.get("choices")
            for choice in choices if isinstance(choices, list) else [choices]:
                yield Shape(class_of(eye, str(choice)), "state", None, None, *details)
            continue
        if tool not in _READ_TOOLS:
            if tool or region.id not in drawn_ids:
                count_unknown_shape(file, region.type, position)
            continue
        name = _first(region.value.get(f"{tool}labels")) or labels.get(region.id or "") or region.from_name
        v = _Value.read(region.value)
        needed = {"ellipse": (v.x, v.y, v.rx, v.ry), "rectangle": (v.x, v.y, v.width, v.height), "keypoint": (v.x, v.y)}
        if None in (percents := needed.get(tool, ())):
            raise UserError(f"the {tool} {region.id or name} lacks one of its numbers")
        values = [*((percent or 0) / 100 for percent in percents), v.rotation or 0]
        match tool:
            case "ellipse":
                yield Shape(name, "ellipse", coordinates.relative_ellipse, values, *details)
            case "rectangle":
                yield Shape(name, "box", shapes.rectangle, values, *details)
            case "keypoint":
                yield Shape(name, "point", coordinates.relative_point, values, *details)
            case "polygon":
                yield Shape(name, "outline", shapes.polygon, v.points or [], *details)
            case "brush":
                yield Shape(name, "outline", shapes.brush, v.rle or [], *details)
            case "bitmask":
                yield Shape(name, "outline", shapes.bitmask, v.picture or "", *details)
            case "vector":
                path = shapes.in_order(v.vertices or []) or []
                points = shapes.vector_points(path, bool(v.closed)) if path else []
                if len(points) == 1:
                    yield Shape(name, "point", coordinates.relative_point, np.divide(points[0], 100).tolist(), *details)
                elif len(points) >= Polygon.FEWEST:
                    yield Shape(name, "outline", shapes.polygon, points, *details)
                else:
                    file.not_imported("shape", *_NO_PATH, position)


def _first(names: Any) -> str:
    return str(names[0]) if isinstance(names, list) and names else ""


READER = Reader(recognises, read)


class Writer(BaseWriter):
    convention = (
        "Values are percent of the image's width (x, radiusX) and height (y, radiusY), counted from its top left "
        "corner. An ellipse's x and y are its centre."
    )
    readable_images = BROWSER_IMAGES
    steps = (
        "1. Start Label Studio with LABEL_STUDIO_LOCAL_FILES_SERVING_ENABLED=true, and with "
        "LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT set to the full path of the folder that holds tasks.json.\n"
        "2. Make a project, with config.xml as the code of its labelling interface.\n"
        "3. In the project's settings, under Cloud Storage, add a source storage of the type Local files. Its path is "
        "the full path of images/. Save it, but do not sync it: that would add each image again, without its labels.\n"
        "4. Import tasks.json.\n"
        "5. To bring edits back, export as JSON, put that file in place of tasks.json, and import this folder."
    )
    losses = f"A centre is a keypoint, unless it is its ellipse's.{EMPTY_POINTS_LOST}"

    def __init__(self, kind: Kind, attributes: Sequence[str]) -> None:
        super().__init__(kind, attributes)
        self._draft = Draft(b"[\n", b",\n")

    def place(self, frame: object, name: str) -> str:
        return f"images/{name.removeprefix('images/')}"  # Label Studio serves no file from the top of its root.

    def add(self, item: Item) -> Iterable[File]:
        data = {"image": f"/data/local-files/?d={quote(item.file)}"}
        if item.frame.subject:
            data["subject"] = item.frame.subject
        task: dict[str, Any] = {"id": self._draft.count + 1, "data": data, "annotations": [], "predictions": []}
        for eye in item.frame.labels:
            key = "predictions" if item.is_predicted(eye) else "annotations"
            (annotation,) = task[key] = task[key] or [{"result": []}]  # Both eyes share one.
            annotation["result"] += _regions(item, eye)
            if item.is_predicted(eye) and (confidence := item.confidences[eye]) is not None:
                annotation["score"] = min(annotation.get("score", 1), confidence)
        self._draft.add(to_json(task))
        return ()

    def finish(self) -> Iterable[File]:
        eyes, choices = EYES[self.kind], "".join(f'<Choice value="{state}"/>' for state in State)
        tools = {class_of(eye, "state"): ("Choices", choices) for eye in eyes}
        for part in ("ellipse", "contour", "centre", *NAMED_PARTS):
            name = part if part in NAMED_PARTS else "pupil"
            tools[part] = _TOOLS[PARTS[part]], "".join(f'<Label value="{class_of(eye, name)}"/>' for eye in eyes)
        lines = ["<View>", '<View style="display: flex; flex-wrap: wrap; column-gap: 2em">']
        for name, (tool, options) in tools.items():  # Three have a button "pupil", so each needs a heading.
            control = f'<{tool} name="{name}" toName="image" showInline="true">{options}</{tool}>'
            lines.append(f'<View><Header value="{name}" size="5"/>{control}</View>')
        lines += "</View>", '<Image name="image" value="$image" zoom="true"/>', "</View>\n"
        yield "config.xml", ["\n".join(lines).encode()]
        yield "tasks.json", self._draft.pieces(b"\n]\n")


def _regions(item: Item, eye: Eye) -> Iterator[dict[str, Any]]:
    frame, pupil = item.frame, item.frame.labels[eye].pupil
    percent = np.array([100 / frame.width, 100 / frame.height])
    common: dict[str, Any] = {"original_width": frame.width, "original_height": frame.height, "image_rotation": 0}
    if item.confidences.get(eye) is not None:
        common["score"] = item.confidences[eye]

    def region(name: str, tool: str, label: str, id_suffix: str = "", **geometry: Any) -> dict[str, Any]:
        head = {"id": f"{eye}-{name}{id_suffix}", "from_name": name, "to_name": "image", "type": tool}
        return head | common | {"value": {tool: [label]} | geometry}

    if pupil.state:
        yield region(class_of(eye, "state"), "choices", pupil.state)
    for part, label, shape in drawn_shapes(pupil, eye):
        if isinstance(shape, Ellipse):
            *lengths, angle = coordinates.corner_numbers(shape)
            (x, y), (rx, ry) = (np.reshape(lengths, (2, 2)) * percent).round(7).tolist()
            yield region(part, "ellipselabels", label, x=x, y=y, radiusX=rx, radiusY=ry, rotation=angle)
        elif isinstance(shape, Polygon):
            points = (coordinates.corner_points(shape) * percent).round(6).tolist()
            yield region(part, "polygonlabels", label, points=points, closed=True)
        else:
            for number, (x, y) in enumerate((coordinates.corner_points(shape) * percent).round(7).tolist()):
                yield region(part, "keypointlabels", label, f"-{number}" if number else "", x=x, y=y, width=0.3)
