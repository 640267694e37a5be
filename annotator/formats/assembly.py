"""From the shapes that another tool has on one frame to a pupil for each eye."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from annotator.errors import UserError
from annotator.formats import rims
from annotator.formats.classes import ClassMeaning, ClassMeanings, Role, state_named
from annotator.formats.coordinates import CORNER, ELLIPSE_POINTS, MAX_COORDINATE, fitted_ellipse
from annotator.formats.not_imported import Count
from annotator.formats.reading import Shape
from ml.pupil import NAMED_PARTS, Ellipse, Eye, Geometry, Point, Points, Polygon, Pupil, State

_LEAST_EYE_DISTANCE = 4  # pixels
_ONE_PER_EYE = ("ellipse", "outline", "centre", "box")  # roles
# Each is a reason and its remedy.
HIDDEN_PREDICTION = "a label outweighs a prediction for the same frame", "To keep both, import its file by itself"
_OTHER_FACE = "only the largest face of a frame counts", "Cut the other faces out into images of their own"
_EMPTY_MASK = "the mask is empty", "If the eye is closed, say so in the labelling screen"
_REPEATED = "it repeats another at the same place", "Nothing is lost"
_LESS_SURE = "a model was surer of another pupil in that frame", "Correct the proposal here if it is the wrong one"
_SAID_BETTER = "another shape gives the same pupil more exactly", "If this one is right, remove the other"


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
    rim_points: int

    @property
    def centre(self) -> Point:
        if isinstance(self.geometry, Polygon):
            return Point(*self.geometry.points.mean(axis=0).tolist())
        return self.geometry.centre if isinstance(self.geometry, Ellipse) else Point(*self.geometry)

    @property
    def diameter(self) -> float:
        extent = self.geometry.circle() if isinstance(self.geometry, Polygon) else self.geometry
        return extent.rx + extent.ry if isinstance(extent, Ellipse) else 0


def assemble(
    shapes: Sequence[Shape], meanings: ClassMeanings, width: int, height: int, count: Count
) -> dict[Eye, AssembledPupil]:
    """Group the shapes by eye, and join each group. What is of a class that matters and is not used is counted."""
    pieces = [_piece(s, meaning, width, height) for s in shapes if (meaning := meanings.get((s.name, s.type)))]
    _check_in_pixels(pieces)
    labels = [piece for piece in pieces if not piece.source.predicted]
    pieces = _kept(pieces, labels or pieces, HIDDEN_PREDICTION, count)
    if has_several := sum(piece.geometry is not None for piece in pieces) > 1:  # Most frames have one shape.
        pieces = _kept(pieces, _without_repeats(pieces), _REPEATED, count)
        pieces = _kept(pieces, pieces if labels else _surest(pieces), _LESS_SURE, count)
        pieces = _kept(pieces, _largest_face(pieces), _OTHER_FACE, count)
    count("shape", *_EMPTY_MASK, sum(piece.role == "outline" and not piece.geometry for piece in pieces))
    faces = [piece.source.face for piece in pieces if piece.role == "point" and piece.eye == Eye.ONLY]
    is_ring = len(faces) > 2 and max(Counter(faces).values()) > 2
    for piece in pieces:
        if piece.role == "point":
            piece.role = "rim" if is_ring and piece.eye == Eye.ONLY else "centre"
    if has_several:
        pieces = _kept(pieces, _without_broken_rings(pieces), rims.TOO_FEW, count)
        _assign_sides([piece for piece in pieces if piece.eye == Eye.ONLY and piece.geometry])
    eyes: defaultdict[Eye, list[_Piece]] = defaultdict(list)
    for piece in pieces:
        eyes[piece.eye].append(piece)
    tags = []  # A tag on the whole face holds for both eyes.
    if len(eyes) > 1 and not any(piece.geometry for piece in eyes.get(Eye.ONLY, [])):
        tags = eyes.pop(Eye.ONLY, [])
    return {eye: _join([*tags, *group], (width, height), count) for eye, group in eyes.items()}


def _piece(shape: Shape, meaning: ClassMeaning, width: int, height: int) -> _Piece:
    geometry = shape.convert(shape.data, width, height) if shape.convert and meaning.role != "state" else None
    role = "ellipse" if meaning.role == "outline" and isinstance(geometry, Ellipse) else meaning.role
    if isinstance(geometry, Point | Ellipse) and not sum(map(abs, geometry.numbers())) < MAX_COORDINATE:
        raise UserError(f"{shape.name!r} lies far outside the frame, or has a value that is not a number")
    state = state_named(shape.state) or meaning.state
    return _Piece(shape, geometry, meaning.eye, role, meaning.part, state, meaning.rim_points)


def _check_in_pixels(pieces: list[_Piece]) -> None:
    """Refuse shapes that all lie in the first pixel. Zeros are no sign of that, since they stand for no point."""
    drawn = [piece.geometry for piece in pieces if piece.geometry]
    if all(map(_is_in_first_pixel, drawn)) and any(number % CORNER for shape in drawn for number in shape.numbers()):
        raise UserError(
            "its shapes lie in the first pixel, so they seem to be shares of the frame. "
            "This format counts in pixels: multiply them by the image's width and height"
        )


def _is_in_first_pixel(shape: Point | Ellipse | Polygon) -> bool:
    if isinstance(shape, Polygon):
        return bool(np.abs(shape.points).max() < 1)
    return max(map(abs, shape.numbers()[:4])) < 1  # An ellipse's fifth number is its angle.


def _kept(pieces: list[_Piece], kept: list[_Piece], why: tuple[str, str], count: Count) -> list[_Piece]:
    """Return those that are kept, and count the others."""
    if len(kept) < len(pieces):
        identities = set(map(id, kept))
        for piece in pieces:
            if id(piece) not in identities:
                count("point" if piece.source.type == "point" else "shape", *why, 1)
    return kept


def _without_repeats(pieces: list[_Piece]) -> list[_Piece]:
    """Drop copies of a pupil's shape, as from a row that is there twice."""
    if len({piece.source.name for piece in pieces}) == len(pieces):
        return pieces
    firsts: dict[object, _Piece] = {}
    for piece in pieces:
        is_pupil = piece.geometry and not piece.part
        firsts.setdefault(
            (piece.source.name, piece.role, piece.state, piece.geometry) if is_pupil else id(piece), piece
        )
    return list(firsts.values())


def _surest(pieces: list[_Piece]) -> list[_Piece]:
    """Of a model's detections of one type, keep the two surest that lie apart, as a face's pupils do."""
    kept: defaultdict[Role, list[_Piece]] = defaultdict(list)
    dropped = set()
    for piece in sorted(pieces, key=lambda piece: -(piece.source.confidence or 0)):
        is_whole = piece.role in _ONE_PER_EYE or (piece.role == "point" and piece.source.face is not None)
        if is_whole and piece.geometry and piece.eye == Eye.ONLY:
            surer = kept[piece.role]
            if len(surer) == 2 or any(_are_near([(p.centre, p.diameter) for p in (piece, other)]) for other in surer):
                dropped.add(id(piece))
            else:
                surer.append(piece)
    return [piece for piece in pieces if id(piece) not in dropped]


def _are_near(pair: Sequence[tuple[Point, float]]) -> bool:
    """Tell whether two centres, with their diameters, are too near each other to be a face's."""
    (one, one_diameter), (other, other_diameter) = pair
    return math.dist(one, other) <= max(_LEAST_EYE_DISTANCE, one_diameter + other_diameter)


def _by_face(pieces: Iterable[_Piece]) -> dict[object, list[_Piece]]:
    faces = defaultdict(list)
    for piece in pieces:
        if piece.source.face is not None:
            faces[piece.source.face].append(piece)
    return faces


def _largest_face(pieces: list[_Piece]) -> list[_Piece]:
    """Where several people have sides, keep the one whose eyes are furthest apart."""
    faces = _by_face(piece for piece in pieces if piece.eye != Eye.ONLY and piece.source.type == "point")
    if len(faces) < 2 or not any(len({piece.eye for piece in face}) > 1 for face in faces.values()):
        return pieces
    largest = max(faces, key=lambda face: _spread(faces[face]))
    return [piece for piece in pieces if piece.source.face in (None, largest)]


def _spread(points: list[_Piece]) -> float:
    return float(np.hypot(*np.ptp([piece.centre for piece in points], axis=0)))


def _rings(pieces: Iterable[_Piece]) -> list[list[_Piece]]:
    """Return the rim of each individual, if there are several."""
    rings = list(_by_face(piece for piece in pieces if piece.role == "rim").values())
    return rings if len(rings) > 1 and max(map(len, rings)) > 1 else []


def _without_broken_rings(pieces: list[_Piece]) -> list[_Piece]:
    rings = _rings(piece for piece in pieces if piece.eye == Eye.ONLY)
    broken = {id(piece) for ring in rings if len(ring) < 3 for piece in ring}
    return [piece for piece in pieces if id(piece) not in broken] if broken else pieces


def _assign_sides(pieces: list[_Piece]) -> None:
    """Take two pupils that name no side for a face's: the left one is on the image's right."""
    if len(pair := _two_pupils(pieces)) == 2:
        right, left = sorted(centre for centre, _ in pair)
        if _are_near(pair):
            raise UserError("it has two pupils too near each other to be a face's. Keep one")
        for piece in pieces:
            piece.eye = Eye.LEFT if math.dist(piece.centre, left) < math.dist(piece.centre, right) else Eye.RIGHT


def _two_pupils(pieces: list[_Piece]) -> list[tuple[Point, float]]:
    """Return the centre and diameter of each, if there are two."""
    if len(pieces) < 2:
        return []
    if len(rings := _rings(pieces)) == 2:
        return [(Point(*np.mean([piece.centre for piece in ring], axis=0)), _spread(ring) / 2) for ring in rings]
    for role in _ONE_PER_EYE:
        if len(pair := [piece for piece in pieces if piece.role == role]) == 2:
            return [(piece.centre, piece.diameter) for piece in pair]
    return []


def _join(pieces: list[_Piece], size: tuple[int, int], count: Count) -> AssembledPupil:
    single: dict[Role, Any] = {}
    for piece in pieces:
        is_single = piece.geometry and piece.role in _ONE_PER_EYE
        if is_single and single.setdefault(piece.role, piece.geometry) != piece.geometry:
            number = sum(other.role == piece.role for other in pieces)
            raise UserError(f"it has {number} shapes named {piece.source.name!r}, and a frame has one pupil or two")
    ellipse, centre = single.get("ellipse"), single.get("centre")
    if rim := [piece for piece in pieces if piece.role == "rim" or (piece.role == "end" and centre)]:
        if rings := _rings(rim):
            raise UserError(f"it has the rims of {len(rings)} individuals, and a frame has one pupil or two")
        if rim[0].rim_points > 2 and len({piece.source.name for piece in rim}) < len(rim):
            ((name, _),) = Counter(piece.source.name for piece in rim).most_common(1)
            raise UserError(f"its point {name!r} is given twice, differently. Keep one, or import each file by itself")
        if ellipse:
            count("point", *_SAID_BETTER, len(rim))
        else:
            points = np.array([piece.geometry for piece in rim])
            ellipse, centre = rims.fit(points, rim[0].rim_points, centre, size, count)
    if not ellipse and "outline" not in single:
        ellipse = single.get("box")
    elif "box" in single:
        count("shape", *_SAID_BETTER, 1)
    if len(states := {piece.state for piece in pieces if piece.state}) > 1:
        raise UserError(f"an eye is called both {' and '.join(sorted(states))}")
    ends = [piece.geometry for piece in pieces if piece.role == "end" and "centre" not in single]
    centre = centre or (ellipse.centre if ellipse else None)
    if len(ends) == 2 and not centre:
        centre = Point(*np.mean(ends, axis=0).tolist())
    elif ends:
        count("point", *(_SAID_BETTER if centre else rims.TOO_FEW), len(ends))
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
