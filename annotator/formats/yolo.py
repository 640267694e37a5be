"""YOLO as Ultralytics has it: boxes, polygons or keypoints, in shares of the image counted from its corner."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import yaml
from pydantic import Field

from annotator.errors import UserError, at
from annotator.formats.archives import NamedContent
from annotator.formats.coordinates import (
    CORNER,
    corner_box,
    corner_points,
    relative_ellipse,
    relative_point,
    relative_polygon,
)
from annotator.formats.json_items import Record
from annotator.formats.reading import ImageAnnotation, LabelFile, Reader, Shape, numbers, text_lines
from annotator.formats.writing import NAMED_PARTS_LOST, BaseWriter, File, Item, class_of
from annotator.label import LabelledFrame, Source
from ml.pupil import EYES, Array, Kind, Polygon, Pupil, spaced

_SETTINGS = ("data.yaml", "data.yml", "dataset.yaml", "classes.txt", "obj.names")
_NOT_LABELS = re.compile(r"(?i)(^|/)(classes|train|val|valid|test|readme[^/]*|license|notes)\.txt$")
_ROW = re.compile(rb"(?:\xef\xbb\xbf)?\s*\d+(\.0)?([ \t]+-?([012](\.\d+)?|\.\d+)(e-\d+)?){4,}\s*(\n|$)")
_FOLDERS = re.compile(r"^(?:.*/)?(?:labels|predictions|obj_\w+_data)/(?:(?:train|val|valid|test)/)?")
_HAS_NAMES = re.compile(rb"(?m)^\W*(names|kpt_shape)\W?\s*:")
_MAX_SETTINGS_BYTES = 100_000
_UNLABELLED = "unlabelled"  # Under images/, a frame without a row would be learned as one without a pupil.
_DIGITS = 7
_PERSON = ["nose", "left_eye", "right_eye", *["body"] * 14]  # COCO's keypoints
_FACE_BOX = 0.25  # of the distance between the eyes, around them
_POINT_BOX = 0.05  # of the image's longer side, around a centre of unknown size
_LOSSES = (
    " A closed or hidden eye has no row: frames.csv has the states. Frames that lack a shape which they should "
    f"have are under {_UNLABELLED}/, where a trainer does not look. Predictions are under predictions/, not "
    f"labels/.{NAMED_PARTS_LOST}"
)


class _Settings(Record):
    names: dict[int, str] | list[str] = Field(default_factory=list)
    kpt_shape: tuple[int, int] | None = None
    kpt_names: dict[int, list[str]] = Field(default_factory=dict)


def recognises(name: str, head: bytes) -> bool:
    return bool(_ROW.match(head)) and not _NOT_LABELS.search(name)


def read(file: LabelFile) -> Iterator[ImageAnnotation]:
    if _NOT_LABELS.search(file.name):
        return
    usual = file.archive.nearest(file.folder, _SETTINGS)
    settings = _settings(*usual) if usual else _agreed_settings(file.archive.above(file.folder, (".yaml", ".yml")))
    names = settings.names if isinstance(settings.names, dict) else dict(enumerate(settings.names))
    drawn: list[Shape] = []
    for position, words in text_lines(file):
        with at(position):
            first, *values = numbers(words)
            if not first.is_integer() or first < 0:
                raise UserError(f"its class is {words[0][:20]!r}, and should be a whole number")
            class_id = int(first)
            drawn += _shapes(names.get(class_id, str(class_id)), values, settings, class_id, position)
    stem = file.name.rpartition(".")[0]
    if "/predictions/" in f"/{stem}":
        drawn = [shape._replace(predicted=True) for shape in drawn]
    image = re.sub(r"^(.*/)?(?:labels|predictions)/", r"\1images/", stem)
    yield ImageAnnotation((f"{image}.*", f"{stem}.*", f"{_FOLDERS.sub('', stem)}.*"), shapes=drawn, optional=not drawn)


@lru_cache(64)
def _agreed_settings(files: tuple[NamedContent, ...]) -> _Settings:
    """Return the settings that these files share, since a dataset's YAML file may have any name."""
    found = {name: _settings(name, content) for name, content in files if _HAS_NAMES.search(content)}
    first = next(iter(found.values()), _Settings())
    if any(settings != first for settings in found.values()):
        raise UserError(f"{' and '.join(found)} name different classes or keypoints. Rename the right one to data.yaml")
    return first


@lru_cache(64)
def _settings(name: str, content: bytes) -> _Settings:
    with at(name):
        if len(content) > _MAX_SETTINGS_BYTES:
            raise UserError(f"it has over {_MAX_SETTINGS_BYTES:,} bytes")
        if not name.lower().endswith(("yaml", "yml")):
            return _Settings(names=content.decode("utf-8-sig", "replace").splitlines())
        try:
            return _Settings.read(yaml.safe_load(content) or {})
        except (yaml.YAMLError, RecursionError, ValueError) as error:
            raise UserError(f"it is not valid YAML ({error})") from error


def _shapes(name: str, values: list[float], settings: _Settings, class_id: int, position: str) -> Iterator[Shape]:
    """Yield a row's box, polygon or keypoints. A row that a model wrote may end with its confidence."""
    if len(values) < 4 or any(abs(value) > 2 for value in values):
        raise UserError("it needs a class and four numbers or more, each a share of the image from 0 to 1")
    count, width = settings.kpt_shape or (0, 3)  # keypoints, and numbers for each
    if not count and len(values) >= 7 and len(values) % 3 == 1 and set(values[6::3]) <= {0, 1, 2}:
        count = (len(values) - 4) // 3
    used = 4 + count * width if count else len(values) // 2 * 2
    if len(values) - used not in (0, 1) or width not in (2, 3) or count < 0:
        raise UserError(f"it has {len(values) + 1} numbers, and kpt_shape calls for {used + 1}")
    details = None, values[used] if values[used:] else None, len(values) > used
    if not count and used == 4:
        yield Shape(name, "box", relative_ellipse, (*values[:2], values[2] / 2, values[3] / 2, 0), *details)
    elif not count:
        if _is_flat(np.reshape(values[:used], (-1, 2))):
            raise UserError("as a polygon it has no area. If it is a box and keypoints, give kpt_shape in data.yaml")
        yield Shape(name, "outline", relative_polygon, values[:used], *details)
    titles = settings.kpt_names.get(class_id) or (_PERSON if count == len(_PERSON) else [])
    for number in range(count):
        x, y, *visibility = values[4 + number * width : 4 + (number + 1) * width]
        is_visible = visibility[0] > 0 if visibility else (x, y) != (0, 0)
        if is_visible and min(x, y) >= 0:
            default = f"{name} {number}" if count > 2 else name
            title = titles[number] if number < len(titles) else default
            yield Shape(title, "point", relative_point, (x, y), *details, position)


READER = Reader(recognises, read)


class _LineWriter(BaseWriter):
    convention = "Values are shares of the image's width and height, counted from its top left corner."

    def rows(self, pupils: Sequence[Pupil], size: Array) -> list[bytes]:
        """Return the rows of a frame, given a pupil for each eye: an empty one if it has none to write."""
        raise NotImplementedError

    def can_hold(self, pupil: Pupil) -> bool:
        return not _is_flat(pupil.contour.points) if pupil.contour else bool(pupil.ellipse)

    def place(self, frame: LabelledFrame, name: str) -> str:
        pupils = [label.pupil for label in frame.labels.values() if label.source != Source.PREDICTED]
        usable = [pupil for pupil in pupils if self.can_hold(pupil) or pupil.state in ("closed", "hidden")]
        folder = "images" if len(usable) == len(EYES[self.kind]) else f"{_UNLABELLED}/images"
        return f"{folder}/{name.removeprefix('images/')}"

    def add(self, item: Item) -> Iterable[File]:
        above, _, below = f"/{item.file}".rpartition("/images/")
        size = np.array([item.frame.width, item.frame.height])
        held = {eye: pupil for eye, pupil in item.frame.pupils.items() if self.can_hold(pupil)}
        for folder, predicted in (("labels", False), ("predictions", True)):
            pupils = {eye: pupil for eye, pupil in held.items() if item.is_predicted(eye) == predicted}
            rows = self.rows([pupils.get(eye) or Pupil() for eye in EYES[self.kind]], size)
            if rows or not (predicted or item.file.startswith(f"{_UNLABELLED}/")):
                yield f"{above}/{folder}/{posixpath.splitext(below)[0]}.txt"[1:], [row + b"\n" for row in rows]

    @classmethod
    def settings(cls, kind: Kind, splits: Sequence[str]) -> Iterable[File]:
        folders = {split: f"{split}/images" for split in splits} or {"train": "images"}
        settings = {"val": next(iter(folders.values()))} | folders | cls.classes(kind)
        yield "data.yaml", [yaml.safe_dump(settings, default_flow_style=None).encode()]

    @classmethod
    def classes(cls, kind: Kind) -> dict[str, Any]:
        return {"names": {number: class_of(eye) for number, eye in enumerate(EYES[kind])}}


class BoxWriter(_LineWriter):
    losses = "A row is the box around a pupil, cut to the image. Centres, outlines and angles are lost." + _LOSSES

    def rows(self, pupils: Sequence[Pupil], size: Array) -> list[bytes]:
        outlines = enumerate(map(_outline, pupils))
        return [b"%d %b" % (class_id, _box(outline, size)) for class_id, outline in outlines if outline is not None]

    def kept(self, pupil: Pupil, width: int, height: int) -> Pupil:
        if not self.can_hold(pupil) or (outline := _outline(pupil)) is None:
            return Pupil()
        corners = np.clip([outline.min(axis=0), outline.max(axis=0)], 0, (width, height))
        return Pupil(ellipse=corner_box(corners.ravel().tolist()))


class PoseWriter(_LineWriter):
    losses = (
        "A row has a keypoint for each centre: on a face the subject's left eye, then the right. Outlines are lost, "
        "and a centre outside the image is marked as unseen."
        + _LOSSES.replace("closed or hidden eye", "pupil without a place")
    )

    def can_hold(self, pupil: Pupil) -> bool:
        return pupil.place() is not None

    def kept(self, pupil: Pupil, width: int, height: int) -> Pupil:
        centre = pupil.place()
        is_inside = centre and 0 <= centre.x + CORNER <= width and 0 <= centre.y + CORNER <= height
        return Pupil(centre=centre if is_inside else None)

    def rows(self, pupils: Sequence[Pupil], size: Array) -> list[bytes]:
        centres = [np.add(centre, CORNER) if (centre := pupil.place()) else None for pupil in pupils]
        if not (found := [centre for centre in centres if centre is not None]):
            return []
        around = _outline(pupils[0]) if len(pupils) == 1 else None
        if around is None:
            margin = _FACE_BOX * np.hypot(*(found[0] - found[-1])) or _POINT_BOX * size.max()
            around = np.concatenate([np.array(found) - margin, np.array(found) + margin])
        row = [b"0", _box(around, size)]
        for point in centres:
            is_inside = point is not None and (point >= 0).all() and (point <= size).all()
            row.append(spaced(point / size, _DIGITS) + b" 2" if is_inside else b"0 0 0")
        return [b" ".join(row)]

    @classmethod
    def classes(cls, kind: Kind) -> dict[str, Any]:
        count, titles = len(EYES[kind]), [class_of(eye) for eye in EYES[kind]]
        pose = {"kpt_shape": [count, 3], "flip_idx": list(range(count))[::-1], "kpt_names": {0: titles}}
        return {"names": {0: "pupil" if kind == Kind.EYE else "eyes"}} | pose


class Writer(_LineWriter):
    """Polygons. Faces seldom have any, so they get keypoints."""

    losses = (
        "A row is the visible outline, or else 64 points on the ellipse, cut to the image. A centre placed by itself "
        "is lost, and so is an ellipse beside an outline." + _LOSSES
    )

    def __new__(cls, kind: Kind, attributes: Sequence[str]) -> Any:
        return PoseWriter(kind, attributes) if kind == Kind.FACE else super().__new__(cls)

    def rows(self, pupils: Sequence[Pupil], size: Array) -> list[bytes]:
        outlines = (_clipped(outline / size) for outline in map(_outline, pupils) if outline is not None)
        return [b"0 " + spaced(outline, _DIGITS) for outline in outlines if not _is_flat(outline.round(_DIGITS))]

    def kept(self, pupil: Pupil, width: int, height: int) -> Pupil:
        if not self.can_hold(pupil) or (outline := _outline(pupil)) is None:
            return Pupil()
        if (ring := _clipped(shares := outline / (width, height))) is shares:
            return Pupil(contour=pupil.contour) if pupil.contour else Pupil(ellipse=pupil.ellipse)
        return Pupil(contour=None if _is_flat(ring) else Polygon.from_numbers(ring * (width, height) - CORNER))


def _outline(pupil: Pupil) -> Array | None:
    return corner_points(shape) if (shape := pupil.contour or pupil.ellipse) else None


def _is_flat(ring: Array) -> bool:
    """Tell whether all its points lie on one line."""
    if len(ring) < 3:
        return True
    x, y = (ring - ring[0]).T
    return bool(np.abs(x[:-1] * y[1:] - x[1:] * y[:-1]).max() < 1e-12)


def _box(points: Array, size: Array) -> bytes:
    low, high = np.clip([points.min(axis=0) / size, points.max(axis=0) / size], 0, 1)
    return spaced(np.array([(low + high) / 2, high - low]), _DIGITS)


def _clipped(ring: Array) -> Array:
    """Clip to the unit square (Sutherland and Hodgman): one value outside it and a trainer drops the image."""
    if ring.min() >= 0 and ring.max() <= 1:
        return ring
    for axis, limit, sign in ((0, 0, 1), (0, 1, -1), (1, 0, 1), (1, 1, -1)):
        following = np.roll(ring, -1, axis=0)
        here, there = sign * (ring[:, axis] - limit), sign * (following[:, axis] - limit)
        crosses = here * there < 0
        crossings = ring + (following - ring) * (here / np.where(crosses, here - there, 1))[:, None]
        ring = np.stack([ring, crossings], axis=1)[np.column_stack([here >= 0, crosses])]
    return np.clip(ring, 0, 1)
