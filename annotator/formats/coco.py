"""COCO. Polygons and boxes count from the pixel's corner and keypoints from its centre; masks run down columns."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Annotated, Any

import numpy as np
from pydantic import Field
from pydantic_core import to_json

from annotator.errors import UserError, at
from annotator.formats import shapes
from annotator.formats.json_items import Loose, checked, items
from annotator.formats.reading import ImageAnnotation, LabelFile, Shape
from annotator.formats.writing import BaseWriter, Draft, File, Item, class_of, corner_numbers, corner_outline
from ml.pupil import EYES, Kind
from ml.shapes import Ellipse, Polygon

_KEYS = re.compile(rb'"(categories|licenses|file_name|image_id)"\s*:')


class _Category(Loose):
    id: str
    name: str
    keypoints: list[str] | None = None


class _Image(Loose):
    id: str
    file_name: str
    width: int | None = None
    height: int | None = None
    states: dict[str, str] = Field(default_factory=dict)  # ours, by class, since an annotation needs a place
    predicted_states: dict[str, str] = Field(default_factory=dict)


class _Runs(Loose):
    counts: list[int] | str
    size: tuple[int, int]


class _Annotation(Loose):
    image_id: str
    category_id: str
    segmentation: list[list[float]] | _Runs | None = None
    keypoints: list[float] | None = None
    bbox: Annotated[list[float], Field(max_length=4)] | None = None
    score: float | None = None
    attributes: dict[str, Any] | None = None
    ellipse: tuple[float, float, float, float, float] | None = None  # ours
    predicted: bool = False  # ours


def recognises(name: str, head: bytes) -> bool:
    return bool(_KEYS.search(head)) and not re.search(rb'"(from_name|imagePath)"\s*:', head)


def read(file: LabelFile) -> Iterator[ImageAnnotation]:
    categories = {}
    for number, item in enumerate(items(file, "categories.item"), 1):
        with at(f"category {number}"):
            category = checked(_Category, item)
        categories[category.id] = category
    names: dict[str, str] = {}
    for number, item in enumerate(items(file, "images.item"), 1):
        with file.guard(place := f"image {number}"):
            image = checked(_Image, item)
            if names.setdefault(image.id, image.file_name) != image.file_name:
                raise UserError(f"another image has the id {image.id} too")
            both = ((False, image.states), (True, image.predicted_states))
            marks = [
                Shape(f"{name} {s}", "state", predicted=guessed) for guessed, each in both for name, s in each.items()
            ]
            yield ImageAnnotation(
                (image.file_name,),
                place,
                marks,
                size=(image.width, image.height) if image.width and image.height else None,
            )
    if not names:
        raise UserError('it lists no "images". A file of results alone does not say which images its ids mean')
    for number, item in enumerate(items(file, "annotations.item"), 1):
        with file.guard(place := f"annotation {number}"):
            annotation = checked(_Annotation, item)
            if annotation.image_id not in names:
                raise UserError(f'its image_id is {annotation.image_id}, and "images" has no such id')
            if annotation.category_id not in categories:
                raise UserError(
                    f'its category_id is {annotation.category_id}, and the ids in "categories" are: '
                    f"{', '.join(list(categories)[:20]) or 'none'}"
                )
            yield ImageAnnotation(
                (names[annotation.image_id],),
                place,
                list(_marks(annotation, categories[annotation.category_id], number)),
            )


def _marks(annotation: _Annotation, category: _Category, number: int) -> Iterator[Shape]:
    state = (annotation.attributes or {}).get("state")
    said = (
        state if isinstance(state, str) else None,
        annotation.score,
        annotation.predicted or annotation.score is not None,
    )
    if isinstance(runs := annotation.segmentation, _Runs):
        yield Shape(category.name, "outline", _mask, (runs.counts, runs.size), *said)
    elif runs and runs[0]:
        yield Shape(category.name, "outline", shapes.corner_polygons, runs, *said)
    elif annotation.bbox and len(annotation.bbox) == 4 and not annotation.keypoints:
        left, top, width, height = annotation.bbox
        yield Shape(
            category.name, "box", shapes.corner_ellipse, shapes.inscribed(left, top, left + width, top + height), *said
        )
    if annotation.ellipse:
        yield Shape(category.name, "ellipse", shapes.corner_ellipse, annotation.ellipse, *said)
    if len(values := annotation.keypoints or []) % 3:
        raise UserError(f"keypoints has {len(values)} numbers, and needs three for each")
    for place in range(len(values) // 3):
        name = category.keypoints[place] if place < len(category.keypoints or ()) and category.keypoints else ""
        if "pupil" in category.name.lower() or not name:
            name = f"{category.name} {name.lower().replace('pupil', '') or place}"
        if values[3 * place + 2]:
            yield Shape(name, "point", shapes.centred_point, values[3 * place : 3 * place + 2], *said, number)


def _mask(data: tuple[list[int] | str, tuple[int, int]], width: int, height: int) -> Polygon | None:
    counts, size = data
    if size != (height, width):
        raise UserError(f"the mask has {size[1]} x {size[0]} pixels, and its image {width} x {height}")
    runs = _unpacked(counts) if isinstance(counts, str) else counts
    return shapes.traced(shapes.run_lengths(runs, width * height).reshape(width, height).T)


def _unpacked(text: str) -> list[int]:
    """Five bits to a character; from the fourth run on, each is stored as its difference from the last but one.

    pycocotools does this too, but decodes damaged runs into memory that it has not cleared.
    """
    runs: list[int] = []
    value = shift = 0
    for code in (ord(character) - 48 for character in text):
        value, shift = value | (code & 31) << shift, shift + 5
        if shift > 60:
            raise UserError("the mask's counts are damaged")
        if not code & 32:
            runs.append(value - ((code & 16) << (shift - 4)) + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs


class Writer(BaseWriter):
    convention = (
        "Polygons and boxes count from the corner of the top left pixel, whose centre is (0.5, 0.5). "
        "Keypoints count from that centre, as (0, 0)."
    )
    losses = (
        "COCO has no ellipse and no state. The segmentation is the visible outline, or else 64 points on the ellipse. "
        'Beside an outline, the ellipse is in the field "ellipse": cx, cy, rx, ry and degrees clockwise. '
        "An eye without "
        'a place has no annotation; its image\'s field "states" says whether it is closed. A prediction has a "score".'
    )

    def __init__(self, kind: Kind, attributes: Sequence[str]) -> None:
        super().__init__(kind, attributes)
        categories = [
            {"id": number, "name": class_of(eye), "supercategory": "eye", "keypoints": ["centre"], "skeleton": []}
            for number, eye in enumerate(EYES[kind], 1)
        ]
        self._images = Draft(b'{"info":{},"licenses":[],"categories":%b,\n"images":[\n' % to_json(categories), b",\n")
        self._annotations, self._written = Draft(b'],\n"annotations":[\n', b",\n"), 0

    def add(self, item: Item) -> Iterable[File]:
        frame, self.count = item.frame, self.count + 1
        image: dict[str, Any] = {"id": self.count, "file_name": item.file, "width": frame.width, "height": frame.height}
        for eye, pupil in frame.pupils.items():
            guessed = item.is_predicted(eye)
            if pupil.state:
                image.setdefault("predicted_states" if guessed else "states", {})[class_of(eye)] = pupil.state
            outline = corner_outline(pupil)
            if outline is None and not pupil.centre:
                continue
            corners = np.array([pupil.centre]) + shapes.CORNER + [[-1], [1]] if outline is None else outline
            low, high, extent = (
                corners.min(axis=0),
                corners.max(axis=0),
                pupil.contour.circle() if pupil.contour else pupil.ellipse,
            )
            self._written += 1
            annotation = {
                "id": self._written,
                "image_id": self.count,
                "category_id": EYES[self.kind].index(eye) + 1,
                "segmentation": [] if outline is None else [outline.round(4).ravel().tolist()],
                "bbox": np.array([low, high - low]).round(4).ravel().tolist(),
                "area": _area(extent),
                "iscrowd": 0,
                "keypoints": [*pupil.centre, 2] if pupil.centre else [0, 0, 0],
                "num_keypoints": int(bool(pupil.centre)),
            }
            if pupil.contour and pupil.ellipse:
                annotation["ellipse"] = corner_numbers(pupil)
            if guessed:
                annotation |= {"predicted": True, "score": item.confidences[eye]}
            self._annotations.add_json(annotation)
        self._images.add_json(image)
        return ()

    def finish(self) -> Iterable[File]:
        yield "annotations.json", chain(self._images.pieces(), self._annotations.pieces(b"]}\n"))


def _area(extent: Ellipse | None) -> float:
    return round(np.pi * extent.rx * extent.ry, 3) if extent else 4.0
