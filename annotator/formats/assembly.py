"""From the marks on one frame to a pupil for each eye."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from annotator.errors import UserError
from annotator.formats.classes import ClassMeaning, ClassMeanings, state_named
from annotator.formats.reading import Shape
from ml.geometry.ellipses import ring_ellipse
from ml.pupil import Eye, Pupil, State
from ml.shapes import Ellipse, Point, Polygon

_FAR = 1e9  # pixels; beyond it, arithmetic on a shape may overflow


@dataclass(frozen=True, slots=True)
class Assembled:
    pupil: Pupil
    predicted: bool
    confidence: float | None


@dataclass(slots=True)
class _Piece:
    mark: Shape
    part: str
    eye: Eye
    shape: Any
    state: State | None

    @property
    def place(self) -> Point:
        if isinstance(self.shape, Polygon):
            return Point(*self.shape.points.mean(axis=0).tolist())
        return self.shape.centre if isinstance(self.shape, Ellipse) else Point(*self.shape)


def assemble(marks: Sequence[Shape], meanings: ClassMeanings, width: int, height: int) -> dict[Eye, Assembled]:
    """Two pupils that name no side are a face's: the left one is on the image's right."""
    pieces = [
        _piece(mark, meaning, width, height) for mark in marks if (meaning := meanings.get((mark.name, mark.sort)))
    ]
    pieces = _largest_face([piece for piece in pieces if not piece.mark.predicted] or pieces)
    loose = [piece for piece in pieces if piece.part == "point" and piece.eye == Eye.ONLY]
    for piece in pieces:
        if piece.part == "point":
            piece.part = "rim" if len(loose) > 2 and piece.eye == Eye.ONLY else "centre"
    _give_sides([piece for piece in pieces if piece.eye == Eye.ONLY and piece.shape])
    eyes: defaultdict[Eye, list[_Piece]] = defaultdict(list)
    for piece in pieces:
        eyes[piece.eye].append(piece)
    if len(eyes) > 1 and not any(piece.shape for piece in eyes.get(Eye.ONLY, [])):
        shared = eyes.pop(Eye.ONLY, [])  # A tag on the whole face holds for both eyes.
        return {eye: _joined([*shared, *own]) for eye, own in eyes.items()}
    return {eye: _joined(own) for eye, own in eyes.items()}


def _piece(mark: Shape, meaning: ClassMeaning, width: int, height: int) -> _Piece:
    shape = mark.make(mark.data, width, height) if mark.make and meaning.part != "state" else None
    part = "ellipse" if meaning.part == "outline" and isinstance(shape, Ellipse) else meaning.part
    values = (shape.cx, shape.cy, shape.rx, shape.ry, shape.angle) if isinstance(shape, Ellipse) else shape
    if isinstance(values, tuple) and not sum(map(abs, values)) < _FAR:
        raise UserError(f"{mark.name!r} lies far outside the frame, or has a value that is not a number")
    return _Piece(mark, part, meaning.eye, shape, state_named(mark.state) or meaning.state)


def _largest_face(pieces: list[_Piece]) -> list[_Piece]:
    faces: defaultdict[object, list[Point]] = defaultdict(list)
    for piece in pieces:
        if piece.mark.group is not None and piece.eye != Eye.ONLY and piece.part == "point":
            faces[piece.mark.group].append(piece.place)
    if len(faces) < 2 or max(map(len, faces.values())) < 2:
        return pieces
    largest = max(faces, key=lambda face: math.dist(faces[face][0], faces[face][-1]))
    return [piece for piece in pieces if piece.mark.group in (None, largest)]


def _give_sides(pieces: list[_Piece]) -> None:
    for part in ("ellipse", "outline", "centre", "box"):
        if len(same := [piece for piece in pieces if piece.part == part]) == 2:
            right, left = sorted(piece.place for piece in same)
            radii = [extent.rx + extent.ry for piece in same if (extent := _extent(piece.shape))]
            if math.dist(right, left) <= max(4, sum(radii)):
                raise UserError("it has two pupils too near each other to be a face's. Keep one")
            for piece in pieces:
                piece.eye = Eye.LEFT if math.dist(piece.place, left) < math.dist(piece.place, right) else Eye.RIGHT
            return


def _extent(shape: Any) -> Ellipse | None:
    return shape.circle() if isinstance(shape, Polygon) else shape if isinstance(shape, Ellipse) else None


def _joined(pieces: Sequence[_Piece]) -> Assembled:
    shapes: dict[str, Any] = {}
    for piece in pieces:
        if (
            piece.shape
            and piece.part not in ("rim", "end")
            and shapes.setdefault(piece.part, piece.shape) != piece.shape
        ):
            count = sum(other.part == piece.part for other in pieces)
            raise UserError(f"it has {count} shapes named {piece.mark.name!r}, and a frame has one pupil or two")
    rim = [piece.shape for piece in pieces if piece.part == "rim"]
    ellipse = shapes.get("ellipse") or (ring_ellipse(np.array(rim)) if len(rim) >= 3 else None)
    ellipse = ellipse or (None if "outline" in shapes else shapes.get("box"))
    if len(states := {piece.state for piece in pieces if piece.state}) > 1:
        raise UserError(f"an eye is called both {' and '.join(sorted(states))}")
    ends = [piece.shape for piece in pieces if piece.part == "end"]
    middle = Point(*np.mean(ends, axis=0).tolist()) if len(ends) == 2 else None
    centre = shapes.get("centre") or (ellipse.centre if ellipse else middle)
    sure = [piece.mark.confidence for piece in pieces if piece.mark.confidence is not None]
    confidence = round(min(max(sum(sure) / len(sure), 0), 1), 4) if sure and math.isfinite(sum(sure)) else None
    pupil = Pupil(next(iter(states), None), centre, ellipse, shapes.get("outline")).rounded()
    return Assembled(pupil, pieces[0].mark.predicted, confidence)
