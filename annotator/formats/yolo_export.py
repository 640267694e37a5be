"""A dataset that Ultralytics trains on: polygons, keypoints or boxes."""

import posixpath
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import yaml

from annotator.formats.coordinates import CORNER, corner_box, corner_points
from annotator.formats.writing import NAMED_PARTS_LOST, BaseWriter, File, Item, class_of
from annotator.formats.yolo_rows import is_flat
from annotator.label import LabelledFrame, Source
from ml.pupil import EYES, Array, Kind, Polygon, Pupil, spaced

_STEPS = (
    "To train with Ultralytics, run: yolo {} train data=data.yaml model=yolo11n{}.pt, with the full path of data.yaml. "
    "Without a split, the validation frames are the training frames."
)
_UNLABELLED = "unlabelled"  # Under images/, a frame without a row would be learned as one without a pupil.
_DIGITS = 7
_FACE_BOX = 0.25  # of the distance between the eyes, around them
_POINT_BOX = 0.05  # of the image's longer side, around a centre of unknown size
_LOSSES = (
    " A closed or hidden eye has no row: frames.csv has the states. Frames that lack a shape which they should "
    f"have are under {_UNLABELLED}/, where a trainer does not look. Predictions are under predictions/, not "
    f"labels/.{NAMED_PARTS_LOST}"
)


class _LineWriter(BaseWriter):
    convention = "Values are shares of the image's width and height, counted from its top left corner."

    def rows(self, pupils: Sequence[Pupil], size: Array) -> list[bytes]:
        """Return the rows of a frame, given a pupil for each eye: an empty one if it has none to write."""
        raise NotImplementedError

    def can_hold(self, pupil: Pupil) -> bool:
        return not is_flat(pupil.contour.points) if pupil.contour else bool(pupil.ellipse)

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
    steps = _STEPS.format("detect", "")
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
    steps = _STEPS.format("pose", "-pose")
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

    steps = _STEPS.format("segment", "-seg")
    losses = (
        "A row is the visible outline, or else 64 points on the ellipse, cut to the image. A centre placed by itself "
        "is lost, and so is an ellipse beside an outline." + _LOSSES
    )

    def __new__(cls, kind: Kind, attributes: Sequence[str]) -> Any:
        return PoseWriter(kind, attributes) if kind == Kind.FACE else super().__new__(cls)

    def rows(self, pupils: Sequence[Pupil], size: Array) -> list[bytes]:
        outlines = (_clipped(outline / size) for outline in map(_outline, pupils) if outline is not None)
        return [b"0 " + spaced(outline, _DIGITS) for outline in outlines if not is_flat(outline.round(_DIGITS))]

    def kept(self, pupil: Pupil, width: int, height: int) -> Pupil:
        if not self.can_hold(pupil) or (outline := _outline(pupil)) is None:
            return Pupil()
        if (ring := _clipped(shares := outline / (width, height))) is shares:
            return Pupil(contour=pupil.contour) if pupil.contour else Pupil(ellipse=pupil.ellipse)
        return Pupil(contour=None if is_flat(ring) else Polygon.from_numbers(ring * (width, height) - CORNER))


def _outline(pupil: Pupil) -> Array | None:
    return corner_points(shape) if (shape := pupil.contour or pupil.ellipse) else None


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
