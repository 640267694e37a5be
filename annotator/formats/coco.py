"""COCO. Polygons and boxes count from the pixel's corner and keypoints from its centre; masks run down columns."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Annotated, Any

import numpy as np
from pydantic import Field, field_validator
from pydantic_core import to_json

from annotator.errors import UserError, at
from annotator.formats import coordinates, shape_check
from annotator.formats.boxes import box_of
from annotator.formats.classes import named_part
from annotator.formats.json_items import Record, items
from annotator.formats.reading import ImageAnnotation, LabelFile, Reader, Shape, known_size, numbers
from annotator.formats.writing import EMPTY_POINTS_LOST, BaseWriter, Draft, File, Item, class_of, named_shapes
from ml.pupil import EYES, NAMED_PARTS, Ellipse, Geometry, Kind, Point, Polygon, Pupil

_KEYS = re.compile(rb'"(categories|licenses|file_name|image_id)"\s*:')
_VISIBLE = 2  # a keypoint's third number
_SAME_PLACE = 0.01  # pixels
_POINT_BOX = 2  # pixels, the side of the box around a lone keypoint


class _Category(Record):
    id: str
    name: str
    keypoints: list[str] | None = None


class _Image(Record):
    id: str
    file_name: str
    width: int | None = None
    height: int | None = None
    states: dict[str, str] = Field(default_factory=dict)  # ours, by class, since an annotation needs a place
    predicted_states: dict[str, str] = Field(default_factory=dict)


class _Runs(Record):
    counts: list[int] | str
    size: tuple[int, int]


class _Annotation(Record):
    image_id: str
    category_id: str
    segmentation: list[list[float]] | _Runs | None = None
    keypoints: list[float] | None = None
    bbox: Annotated[list[float], Field(max_length=4)] | None = None
    score: float | None = None
    attributes: dict[str, Any] | None = None
    ellipse: tuple[float, float, float, float, float] | None = None  # ours
    ellipse_of: list[float] | None = None  # ours: the bounds of the outline that it was written with
    centroid: tuple[float, float] | None = None  # ours: a keypoint that is still here only follows from the outline
    predicted: bool = False  # ours

    @field_validator("segmentation", mode="before")
    @classmethod
    def _in_rings(cls, value: Any) -> Any:
        """Scripts often write a lone ring without the list around it."""
        return [value] if isinstance(value, list) and value and not isinstance(value[0], list) else value


def recognises(name: str, head: bytes) -> bool:
    return bool(_KEYS.search(head)) and not re.search(rb'"(from_name|imagePath)"\s*:', head)


def read(file: LabelFile) -> Iterator[ImageAnnotation]:
    categories = {}
    for number, item in enumerate(items(file, "categories.item"), 1):
        with at(f"category {number}"):
            category = _Category.read(item)
        categories[category.id] = category
    names: dict[str, str] = {}
    for number, item in enumerate(items(file, "images.item"), 1):
        with file.guard(position := f"image {number}"):
            image = _Image.read(item)
            if names.setdefault(image.id, image.file_name) != image.file_name:
                raise UserError(f"another image has the id {image.id} too")
            tags = [Shape(" ".join(pair), "state") for pair in image.states.items()]
            tags += [Shape(" ".join(pair), "state", predicted=True) for pair in image.predicted_states.items()]
            yield ImageAnnotation((image.file_name,), position, tags, size=known_size(image.width, image.height))
    if not names:
        raise UserError('it lists no "images". A file of results alone does not say which images its ids mean')
    number = 0
    for number, item in enumerate(items(file, "annotations.item"), 1):
        with file.guard(position := f"annotation {number}"):
            annotation = _Annotation.read(item)
            if annotation.image_id not in names:
                raise UserError(f'its image_id is {annotation.image_id}, and "images" has no such id')
            if annotation.category_id not in categories:
                ids = ", ".join(list(categories)[:20]) or "none"
                raise UserError(f'its category_id is {annotation.category_id}, and the ids in "categories" are: {ids}')
            _drop_derived(annotation, file, position)
            _drop_specks(annotation, file, position)
            if not (drawn := list(_shapes(annotation, categories[annotation.category_id], number))):
                remedy = "If the eye is closed there, label it so here"
                lacks = "none of its keypoints is marked as seen" if annotation.keypoints else "it has no shape"
                file.not_imported("shape", lacks, remedy, position)
            yield ImageAnnotation((names[annotation.image_id],), position, drawn)
    if not number:
        _check_has_none(file)


def _check_has_none(file: LabelFile) -> None:
    """Tell an empty list of annotations from one that is damaged or missing."""
    if (value := next(items(file, "annotations"), None)) is None:
        file.not_imported("file", 'it has images and no "annotations"', "If it should have labels, export it again")
    elif value != []:
        raise UserError('its "annotations" should be a list')


def _drop_derived(annotation: _Annotation, file: LabelFile, position: str) -> None:
    """Drop what we wrote beside an outline and that would not follow it, if another tool has moved that."""
    rings, centre = annotation.segmentation, annotation.centroid
    outline = rings[0] if isinstance(rings, list) and rings else []
    if annotation.ellipse and shape_check.has_left(annotation.ellipse_of, outline):
        file.not_imported("shape", *shape_check.STALE, position)
        centre, annotation.ellipse = coordinates.corner_point(annotation.ellipse), None
    if centre and len(keypoint := annotation.keypoints or []) == 3 and math.dist(centre, keypoint[:2]) < _SAME_PLACE:
        annotation.keypoints = [0, 0, 0]


def _drop_specks(annotation: _Annotation, file: LabelFile, position: str) -> None:
    """Drop the rings of a point or two that tracing a mask leaves beside its outline."""
    rings = annotation.segmentation
    if isinstance(rings, list) and (kept := [ring for ring in rings if len(ring) >= 2 * Polygon.FEWEST]):
        reason = "it is a piece of an outline with under three points"
        file.not_imported("shape", reason, "Nothing with an area is lost", position, len(rings) - len(kept))
        annotation.segmentation = kept


def _shapes(annotation: _Annotation, category: _Category, number: int) -> Iterator[Shape]:
    state = (annotation.attributes or {}).get("state")
    is_predicted = annotation.predicted or annotation.score is not None
    details = state if isinstance(state, str) else None, annotation.score, is_predicted
    if isinstance(segmentation := annotation.segmentation, _Runs):
        yield Shape(category.name, "outline", _mask, (segmentation.counts, segmentation.size), *details)
    elif segmentation and (box := _polygon_as_box(annotation, segmentation)):
        yield Shape(category.name, "box", _given, box, *details)
    elif segmentation and segmentation[0]:
        yield Shape(category.name, "outline", coordinates.corner_polygons, segmentation, *details)
    elif annotation.bbox and not annotation.keypoints:
        if len(annotation.bbox) != 4:
            raise UserError(f"bbox has {len(annotation.bbox)} numbers, and needs four")
        left, top, width, height = annotation.bbox
        corners = left, top, left + width, top + height, _rotation(annotation)
        yield Shape(category.name, "box", coordinates.corner_box, corners, *details)
    if annotation.ellipse:
        yield Shape(category.name, "ellipse", coordinates.corner_ellipse, annotation.ellipse, *details)
    if len(values := annotation.keypoints or []) % 3:
        raise UserError(f"keypoints has {len(values)} numbers, and needs three for each")
    for index, (x, y, visibility) in enumerate(zip(values[::3], values[1::3], values[2::3], strict=True)):
        name = category.keypoints[index] if category.keypoints and index < len(category.keypoints) else ""
        if not name or ("pupil" in category.name.lower() and not named_part(name, "point")):
            name = f"{category.name} {name.lower().replace('pupil', '') or index}"
        if visibility:
            yield Shape(name, "point", coordinates.centred_point, (x, y), *details, number)


def _rotation(annotation: _Annotation) -> float:
    """Return the degrees clockwise by which CVAT has turned a box about its middle. Its bbox is the box before that."""
    with at("attributes.rotation"):
        return numbers([str((annotation.attributes or {}).get("rotation") or 0)])[0]


def _polygon_as_box(annotation: _Annotation, rings: list[list[float]]) -> Ellipse | None:
    """Return the box that a converter has written as a polygon. Our own annotations, which have keypoints, are none."""
    if len(rings) != 1 or len(ring := rings[0]) not in (8, 10) or annotation.keypoints:
        return None
    box = box_of(zip(ring[::2], ring[1::2], strict=True))
    return replace(box, angle=_rotation(annotation)) if box and not box.angle else box


def _given(ellipse: Ellipse, *_: int) -> Ellipse:
    return ellipse


def _mask(data: tuple[list[int] | str, tuple[int, int]], width: int, height: int) -> Polygon | None:
    counts, size = data
    if size != (height, width):
        raise UserError(f"the mask has {size[1]} x {size[0]} pixels, and its image {width} x {height}")
    runs = _decompress(counts) if isinstance(counts, str) else counts
    return coordinates.traced(coordinates.run_lengths(runs, width * height).reshape(width, height).T)


def _decompress(text: str) -> list[int]:
    """Decode five bits from each character. From the fourth run on, each is its difference from the last but one.

    pycocotools does this too, but decodes damaged runs into memory that it has not cleared.
    """
    runs: list[int] = []
    value = shift = 0
    for code in (ord(character) - ord("0") for character in text):
        value |= (code & 31) << shift
        if (shift := shift + 5) > 60:
            raise UserError("the mask's counts are damaged")
        if not code & 32:  # The number ends here, and the bit below is its sign.
            runs.append(value - ((code & 16) << (shift - 4)) + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs


READER = Reader(recognises, read)


class Writer(BaseWriter):
    convention = (
        "Polygons and boxes count from the corner of the top left pixel, whose centre is (0.5, 0.5). "
        "Keypoints count from that centre, as (0, 0)."
    )
    losses = (
        "COCO has no ellipse and no state. The segmentation is the visible outline, or else 64 points on the ellipse. "
        'Beside an outline, the ellipse is in the field "ellipse": cx, cy, rx, ry and degrees clockwise. An eye '
        'without a place has no annotation; its image\'s field "states" says whether it is closed. A prediction has a '
        f'"score".{EMPTY_POINTS_LOST}'
    )

    def __init__(self, kind: Kind, attributes: Sequence[str]) -> None:
        super().__init__(kind, attributes)
        keypoints = {class_of(eye): "centre" for eye in EYES[kind]}
        keypoints |= {class_of(eye, part): class_of(eye, part) for part in NAMED_PARTS for eye in EYES[kind]}
        self._category_ids = {name: number for number, name in enumerate(keypoints, 1)}
        categories = [
            {"id": number, "name": name, "supercategory": "eye", "keypoints": [keypoints[name]], "skeleton": []}
            for name, number in self._category_ids.items()
        ]
        self._images = Draft(b'{"info":{},"licenses":[],"categories":%b,\n"images":[\n' % to_json(categories), b",\n")
        self._annotations = Draft(b'],\n"annotations":[\n', b",\n")

    def add(self, item: Item) -> Iterable[File]:
        frame, image_id = item.frame, self._images.count + 1
        image: dict[str, Any] = {"id": image_id, "file_name": item.file, "width": frame.width, "height": frame.height}
        for eye, pupil in frame.pupils.items():
            prediction = {"predicted": True, "score": item.confidences[eye]} if item.is_predicted(eye) else {}
            if pupil.state:
                image.setdefault("predicted_states" if prediction else "states", {})[class_of(eye)] = pupil.state
            for part, geometry in _geometries(pupil):
                ids = {"id": self._annotations.count + 1, "image_id": image_id}
                category = {"category_id": self._category_ids[class_of(eye, part)]}
                self._annotations.add(to_json(ids | category | geometry | prediction))
        self._images.add(to_json(image))
        return ()

    def finish(self) -> Iterable[File]:
        yield "annotations.json", chain(self._images.pieces(), self._annotations.pieces(b"]}\n"))


def _geometries(pupil: Pupil) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield the class and the geometry of each annotation. A category's keypoints are fixed, so points get one each."""
    if main := pupil.contour or pupil.ellipse or pupil.centre:
        geometry = _geometry(main, centre := pupil.centred().centre)
        if centre and not pupil.centre:
            geometry["centroid"] = centre
        if pupil.contour and pupil.ellipse:
            geometry["ellipse"] = coordinates.corner_numbers(pupil.ellipse)
            geometry["ellipse_of"] = shape_check.bounds(coordinates.corner_points(pupil.contour))
        yield "pupil", geometry
    for part, shape in named_shapes(pupil):
        if isinstance(shape, Ellipse | Polygon):
            yield part, _geometry(shape, None)
        else:
            points = map(Point._make, np.reshape(shape.numbers(), (-1, 2)).tolist())
            yield from ((part, _geometry(point, point)) for point in points)


def _geometry(shape: Geometry, keypoint: Point | None) -> dict[str, Any]:
    points, is_point = coordinates.corner_points(shape), isinstance(shape, Point)
    margin = _POINT_BOX / 2 if is_point else 0
    low, high = points.min(axis=0) - margin, points.max(axis=0) + margin
    extent = shape.circle() if isinstance(shape, Polygon) else shape
    return {
        "segmentation": [] if is_point else [points.round(4).ravel().tolist()],
        "bbox": np.array([low, high - low]).round(4).ravel().tolist(),
        "area": round(np.pi * extent.rx * extent.ry, 3) if isinstance(extent, Ellipse) else float(_POINT_BOX**2),
        "iscrowd": 0,
        "keypoints": [*keypoint, _VISIBLE] if keypoint else [0, 0, 0],
        "num_keypoints": 1 if keypoint else 0,
    }
