"""What is said about one eye, from a network's output to an export: a state and named parts.

Each part has a type of shape, which can move, check and serialise itself, so nothing else needs to tell them apart.
Coordinates are pixels of the upright frame: x right, y down, the top left pixel's centre at (0, 0).
"""

import cmath
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from enum import StrEnum
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple, Self, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic_core import core_schema, to_json

Array = NDArray[Any]

MAX_POINTS = 10_000
LEAST_RADIUS = 0.05  # pixels; a smaller one is computed with as this
_LEAST_AREA = math.pi * LEAST_RADIUS**2
DECIMALS = 3  # so that a computed shape reads well in a table
_SMALLEST_CROP = 32  # pixels; on a smaller frame, a model's proposal may lie this far out


class Point(NamedTuple):
    x: float
    y: float

    @classmethod
    def from_numbers(cls, numbers: Sequence[float]) -> Self:
        return cls(*numbers)

    def numbers(self) -> Sequence[float]:
        return self.x, self.y

    def moved(self, dx: float, dy: float) -> "Point":
        return Point(self.x + dx, self.y + dy)

    def resized(self, across: float, down: float) -> "Point":
        return Point((self.x + 0.5) * across - 0.5, (self.y + 0.5) * down - 0.5)

    def rounded(self) -> "Point":
        return Point(round(self.x, DECIMALS), round(self.y, DECIMALS))

    def distance(self, other: Self) -> float:
        return math.dist(self, other)

    def fault(self, name: str, width: int, height: int) -> str | None:
        """Say why it cannot be on such a frame. It may hang over the edge, but not lie a whole frame away."""
        limit = 1.5 * max(width, height, _SMALLEST_CROP)
        if abs(self.x - width / 2) <= limit and abs(self.y - height / 2) <= limit:
            return None
        return f"the {name} lies far outside the frame of {width} x {height} pixels"


@dataclass(frozen=True, slots=True)
class Ellipse:
    cx: float
    cy: float
    rx: float
    ry: float
    angle: float  # degrees, clockwise on screen

    @classmethod
    def from_numbers(cls, numbers: Sequence[float]) -> Self:
        return cls(*numbers)

    def numbers(self) -> Sequence[float]:
        return self.cx, self.cy, self.rx, self.ry, self.angle

    @property
    def centre(self) -> Point:
        return Point(self.cx, self.cy)

    @property
    def diameter(self) -> float:
        """The diameter of a circle of the same area."""
        return 2 * math.sqrt(max(self.rx, LEAST_RADIUS) * max(self.ry, LEAST_RADIUS))

    @property
    def stretch(self) -> complex:
        """How far from round it is, and in which direction. This is the same whichever radius comes first."""
        return cmath.rect((self.rx - self.ry) / 2, 2 * math.radians(self.angle))

    def moved(self, dx: float, dy: float) -> Self:
        return replace(self, cx=self.cx + dx, cy=self.cy + dy)

    def resized(self, across: float, down: float) -> "Ellipse":
        cos, sin = math.cos(math.radians(self.angle)), math.sin(math.radians(self.angle))
        axes, radii, _ = np.linalg.svd(np.diag([across, down]) @ [[cos, -sin], [sin, cos]] * (self.rx, self.ry))
        angle = math.degrees(math.atan2(axes[1, 0], axes[0, 0])) % 180
        return Ellipse.from_numbers([*self.centre.resized(across, down), *radii.tolist(), angle])

    def rounded(self) -> Self:
        return self.from_numbers([round(number, DECIMALS) for number in self.numbers()])

    def distance(self, other: Self) -> float:
        growth = (self.rx + self.ry - other.rx - other.ry) / 2
        return max(self.centre.distance(other.centre), abs(growth), abs(self.stretch - other.stretch))

    def fault(self, name: str, width: int, height: int) -> str | None:
        for axis, radius in (("rx", self.rx), ("ry", self.ry)):
            if not radius > 0:
                return f"{axis} is {radius:g}, but an ellipse's radius cannot be negative or zero"
            if radius > 2 * max(width, height, _SMALLEST_CROP):
                return f"{axis} is {radius:g}, far too large for a frame of {width} x {height} pixels"
        return self.centre.fault(name, width, height)

    def reach(self, points: ArrayLike) -> Any:
        """Measure how far out a point is, or each of an array: 0 at the centre, 1 on the edge."""
        offsets = np.subtract(points, self.centre)
        turned = (offsets[..., 0] + 1j * offsets[..., 1]) * np.exp(-1j * math.radians(self.angle))
        return np.hypot(turned.real / max(self.rx, LEAST_RADIUS), turned.imag / max(self.ry, LEAST_RADIUS))

    def outline(self, count: int = 90) -> Array:
        angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
        along = self.rx * np.cos(angles) + 1j * self.ry * np.sin(angles)
        points = complex(self.cx, self.cy) + along * np.exp(1j * math.radians(self.angle))
        return np.column_stack([points.real, points.imag])


@dataclass(frozen=True, slots=True)
class Points:
    """Any number of points, packed so that they are immutable and small enough to hold by the million."""

    FEWEST: ClassVar[int] = 0

    packed: bytes  # little-endian float64: x y x y ...

    @classmethod
    def from_numbers(cls, numbers: ArrayLike) -> Self:
        """Take x y x y ..., or an array of pairs."""
        return cls(np.asarray(numbers, "<f8").tobytes())

    def numbers(self) -> Sequence[float]:
        numbers: list[float] = self.points.ravel().tolist()
        return numbers

    @property
    def points(self) -> Array:
        return np.frombuffer(self.packed, "<f8").reshape(-1, 2)

    def moved(self, dx: float, dy: float) -> Self:
        return self.from_numbers(self.points + np.array([dx, dy]))

    def resized(self, across: float, down: float) -> Self:
        return self.from_numbers((self.points + 0.5) * (across, down) - 0.5)

    def rounded(self) -> Self:
        return self.from_numbers(self.points.round(DECIMALS))

    def distance(self, other: Self) -> float:
        if len(self.packed) != len(other.packed):
            return math.inf
        return float(np.abs(self.points - other.points).max(initial=0))

    def fault(self, name: str, width: int, height: int) -> str | None:
        if not self.FEWEST <= len(points := self.points) <= MAX_POINTS:
            return f"the {name} has {len(points)} points, and needs {self.FEWEST} to {MAX_POINTS:,}"
        middle = np.array([width / 2, height / 2])
        return Point(*(middle + np.abs(points - middle).max(axis=0, initial=0))).fault(name, width, height)

    @classmethod
    def __get_pydantic_core_schema__(cls, _: object, handler: Any) -> core_schema.CoreSchema:
        """Make it a list of pairs in JSON."""
        pairs = core_schema.list_schema(handler.generate_schema(tuple[float, float]), max_length=MAX_POINTS)
        to_pairs = core_schema.plain_serializer_function_ser_schema(lambda shape: shape.points.tolist())
        return core_schema.no_info_after_validator_function(cls.from_numbers, pairs, serialization=to_pairs)


@dataclass(frozen=True, slots=True)
class Polygon(Points):
    FEWEST: ClassVar[int] = 3

    def circle(self) -> Ellipse | None:
        """Return the circle of the same centroid and area, or None if it has no area."""
        return _circle_of(self.packed)


@lru_cache(4096)  # A label's outline is asked for it several times on its way into the database.
def _circle_of(packed: bytes) -> Ellipse | None:
    points = np.frombuffer(packed, "<c16")
    middle = complex(points.sum()) / len(points)
    start = points - middle
    end = np.concatenate([start[1:], start[:1]])
    wedges = (start.conj() * end).imag / 2  # the triangles around the middle
    # Where an outline crosses itself, the signed areas of its loops cancel, and may put the centroid anywhere.
    for areas in (wedges, np.abs(wedges)):
        if abs(area := float(areas.sum())) >= _LEAST_AREA:
            centroid = complex(areas @ (start + end)) / (3 * area)
            if _spans(start.real, centroid.real) and _spans(start.imag, centroid.imag):
                centre, radius = middle + centroid, math.sqrt(abs(area) / math.pi)
                return Ellipse(centre.real, centre.imag, radius, radius, 0)
    return None


def _spans(values: Array, value: float) -> bool:
    return bool(values.min() <= value <= values.max())


Geometry = Point | Ellipse | Points  # a shape of any type


class Kind(StrEnum):
    EYE = "eye"
    FACE = "face"


class Eye(StrEnum):
    """The subject's own left and right. A close-up has only the one eye."""

    ONLY = "only"
    LEFT = "left"
    RIGHT = "right"


EYES = {Kind.EYE: (Eye.ONLY,), Kind.FACE: (Eye.LEFT, Eye.RIGHT)}


class State(StrEnum):
    OPEN = "open"
    CLOSED = "closed"
    HIDDEN = "hidden"


@dataclass(frozen=True, slots=True)
class Pupil:
    """The fields after `state` are the table of parts. Each is optional: None means "not said".

    A part that is added here is stored, served, versioned and exported, since all of those go by `PARTS`.
    """

    __pydantic_config__ = {"extra": "forbid", "allow_inf_nan": False}

    state: State | None = None
    centre: Point | None = None
    ellipse: Ellipse | None = None  # the whole pupil, parts under a lid included
    contour: Polygon | None = None  # the visible outline

    @property
    def is_empty(self) -> bool:
        return self == _EMPTY

    def parts(self) -> dict[str, Any]:
        """Return the shape of each part that is said, by the part's name."""
        return {name: shape for name in PARTS if (shape := getattr(self, name)) is not None}

    def named_parts(self) -> dict[str, Any]:
        return {name: shape for name in NAMED_PARTS if (shape := getattr(self, name)) is not None}

    def extent(self) -> Ellipse | None:
        """Return where the pupil is and how large, from whichever shape it has."""
        return self.ellipse or (self.contour.circle() if self.contour else None)

    def place(self) -> Point | None:
        """Return the centre. An outline without one is taken to be centred on its centroid."""
        return self.centre or (extent.centre if (extent := self.extent()) else None)

    def centred(self) -> "Pupil":
        """Return it with its centre said, for a file. It is not stored so, since it has to follow the outline."""
        return self if self.centre or not (place := self.place()) else replace(self, centre=place.rounded())

    def outline(self, count: int = 90) -> Array | None:
        """Return the visible outline where there is one, otherwise `count` points on the ellipse."""
        if self.contour:
            return self.contour.points
        return self.ellipse.outline(count) if self.ellipse else None

    def moved(self, dx: float, dy: float) -> "Pupil":
        return self._map(lambda shape: shape.moved(dx, dy))

    def resized(self, across: float, down: float) -> "Pupil":
        """Return it for the same picture at another size."""
        return self if across == down == 1 else self._map(lambda shape: shape.resized(across, down))

    def rounded(self) -> "Pupil":
        return self._map(lambda shape: shape.rounded())

    def _map(self, change: Callable[[Geometry], Any]) -> "Pupil":
        return Pupil(self.state, **{name: change(shape) for name, shape in self.parts().items()})


PARTS: dict[str, type[Geometry]] = {field.name: get_args(field.type)[0] for field in fields(Pupil)[1:]}
# Files and the database have fixed places for the first three parts, and hold any other under its name.
NAMED_PARTS = {name: shape for name, shape in PARTS.items() if name not in ("centre", "ellipse", "contour")}
_EMPTY = Pupil()


def parts_from(numbers: Mapping[str, Sequence[float]] | None) -> dict[str, Any]:
    """Return the shapes whose `numbers` are given by the part's name."""
    return {name: PARTS[name].from_numbers(own) for name, own in numbers.items()} if numbers else {}


@dataclass(frozen=True, slots=True)
class Prediction:
    pupil: Pupil
    confidence: float | None  # the chance that a person would accept it as it is
    state_chance: float | None = None  # that its state is right, whatever its shape
    eye_radius: float | None = field(default=None, compare=False)  # half the eye's width, if the model tells


@dataclass(frozen=True, slots=True)
class Example:
    """A grey image of one eye, with what is known about it."""

    image: Array
    pupil: Pupil
    margin: int = 0  # pixels of face around the eye's region, so that a shifted view meets no telltale border
    eye: Ellipse | None = None  # the circle through the eye's corners, which only a rendered example knows
    shows_eye: bool = True  # False for a rendered view without one


def spaced(values: Array, digits: int | None = None) -> bytes:
    """Write numbers with spaces between them, many times faster than by formatting each."""
    return to_json((values if digits is None else values.round(digits)).ravel().tolist())[1:-1].replace(b",", b" ")
