"""From the shapes that another tool has on one frame to a pupil for each eye."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from annotator.errors import UserError
from annotator.formats.classes import ClassMeaning, ClassMeanings, Role, state_named
from annotator.formats.coordinates import ELLIPSE_POINTS, MAX_COORDINATE, fitted_ellipse
from annotator.formats.reading import Shape
from ml.geometry.ellipses import ring_ellipse
from ml.pupil import NAMED_PARTS, Ellipse, Eye, Geometry, Point, Points, Polygon, Pupil, State

_LEAST_EYE_DISTANCE = 4  # pixels
_ONE_PER_EYE = ("ellipse", "outline", "centre", "box")  # roles


class AssembledPupil(NamedTuple):
    pupil: Pupil
    predicted: bool
    confidence: float | None


@dataclass(slots=True)
class _Piece:
    """A shape in our own coordinates, with what it stands for."""

    source: Shape
    geometry: Any
    eye: Eye
    role: Role
    part: str | None
    state: State | None

    @property
    def centre(self) -> Point:
        if isinstance(self.geometry, Polygon):
            return Point(*self.geometry.points.mean(axis=0).tolist())
        return self.geometry.centre if isinstance(self.geometry, Ellipse) else Point(*self.geometry)

    @property
    def diameter(self) -> float:
        extent = self.geometry.circle() if isinstance(self.geometry, Polygon) else self.geometry
        return extent.rx + extent.ry if isinstance(extent, Ellipse) else 0


def assemble(shapes: Sequence[Shape], meanings: ClassMeanings, width: int, height: int) -> dict[Eye, AssembledPupil]:
    """Group the shapes by eye, and join each group. Predictions count only on a frame without labels."""
    pieces = [_piece(s, meaning, width, height) for s in shapes if (meaning := meanings.get((s.name, s.type)))]
    pieces = _largest_face([piece for piece in pieces if not piece.source.predicted] or pieces)
    is_ring = sum(piece.role == "point" and piece.eye == Eye.ONLY for piece in pieces) > 2
    for piece in pieces:
        if piece.role == "point":
            piece.role = "rim" if is_ring and piece.eye == Eye.ONLY else "centre"
    _assign_sides([piece for piece in pieces if piece.eye == Eye.ONLY and piece.geometry])
    eyes: defaultdict[Eye, list[_Piece]] = defaultdict(list)
    for piece in pieces:
        eyes[piece.eye].append(piece)
    tags = []  # A tag on the whole face holds for both eyes.
    if len(eyes) > 1 and not any(piece.geometry for piece in eyes.get(Eye.ONLY, [])):
        tags = eyes.pop(Eye.ONLY, [])
    return {eye: _join([*tags, *group]) for eye, group in eyes.items()}


def _piece(shape: Shape, meaning: ClassMeaning, width: int, height: int) -> _Piece:
    geometry = shape.convert(shape.data, width, height) if shape.convert and meaning.role != "state" else None
    role = "ellipse" if meaning.role == "outline" and isinstance(geometry, Ellipse) else meaning.role
    if isinstance(geometry, Point | Ellipse) and not sum(map(abs, geometry.numbers())) < MAX_COORDINATE:
        raise UserError(f"{shape.name!r} lies far outside the frame, or has a value that is not a number")
    return _Piece(shape, geometry, meaning.eye, role, meaning.part, state_named(shape.state) or meaning.state)


def _largest_face(pieces: list[_Piece]) -> list[_Piece]:
    faces: defaultdict[object, list[Point]] = defaultdict(list)
    for piece in pieces:
        if piece.source.face is not None and piece.eye != Eye.ONLY and piece.role == "point":
            faces[piece.source.face].append(piece.centre)
    if len(faces) < 2 or max(map(len, faces.values())) < 2:
        return pieces
    largest = max(faces, key=lambda face: math.dist(faces[face][0], faces[face][-1]))
    return [piece for piece in pieces if piece.source.face in (None, largest)]


def _assign_sides(pieces: list[_Piece]) -> None:
    """Take two pupils that name no side for a face's: the left one is on the image's right."""
    for role in _ONE_PER_EYE:
        if len(pair := [piece for piece in pieces if piece.role == role]) == 2:
            right, left = sorted(piece.centre for piece in pair)
            if math.dist(right, left) <= max(_LEAST_EYE_DISTANCE, sum(piece.diameter for piece in pair)):
                raise UserError("it has two pupils too near each other to be a face's. Keep one")
            for piece in pieces:
                piece.eye = Eye.LEFT if math.dist(piece.centre, left) < math.dist(piece.centre, right) else Eye.RIGHT
            return


def _join(pieces: Sequence[_Piece]) -> AssembledPupil:
    single: dict[Role, Any] = {}
    for piece in pieces:
        is_single = piece.geometry and piece.role in _ONE_PER_EYE
        if is_single and single.setdefault(piece.role, piece.geometry) != piece.geometry:
            count = sum(other.role == piece.role for other in pieces)
            raise UserError(f"it has {count} shapes named {piece.source.name!r}, and a frame has one pupil or two")
    rim = [piece.geometry for piece in pieces if piece.role == "rim"]
    ellipse = single.get("ellipse") or (ring_ellipse(np.array(rim)) if len(rim) >= 3 else None)
    if not ellipse and "outline" not in single:
        ellipse = single.get("box")
    if len(states := {piece.state for piece in pieces if piece.state}) > 1:
        raise UserError(f"an eye is called both {' and '.join(sorted(states))}")
    ends = [piece.geometry for piece in pieces if piece.role == "end"]
    middle = Point(*np.mean(ends, axis=0).tolist()) if len(ends) == 2 else None
    centre = single.get("centre") or (ellipse.centre if ellipse else middle)
    named: dict[str, Any] = {part: _named_part(part, pieces) for part in NAMED_PARTS}
    pupil = Pupil(next(iter(states), None), centre, ellipse, single.get("outline"), **named).rounded()
    scores = [piece.source.confidence for piece in pieces if piece.source.confidence is not None]
    confidence = round(min(max(sum(scores) / len(scores), 0), 1), 4) if scores and math.isfinite(sum(scores)) else None
    return AssembledPupil(pupil, pieces[0].source.predicted, confidence)


def _named_part(part: str, pieces: Sequence[_Piece]) -> Geometry | None:
    """Join the pieces of a named part into a shape of its type."""
    if not (shapes := [piece.geometry for piece in pieces if piece.part == part and piece.geometry]):
        return None
    if NAMED_PARTS[part] is Points:
        return Points.from_numbers(shapes)
    if len(set(shapes)) > 1:
        raise UserError(f"an eye has {len(shapes)} shapes named {part!r}. Keep one")
    shape: Geometry = shapes[0]
    if NAMED_PARTS[part] is Polygon and isinstance(shape, Ellipse):
        return Polygon.from_numbers(shape.outline(ELLIPSE_POINTS))
    if NAMED_PARTS[part] is Ellipse and isinstance(shape, Polygon):
        if not (ellipse := fitted_ellipse(shape)):
            raise UserError(f"the outline of {part!r} has no area, so no ellipse fits it")
        return ellipse
    return shape
