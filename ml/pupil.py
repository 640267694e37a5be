"""What is said about one eye, from a network's output to an export: a state and named parts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from enum import StrEnum
from typing import Any, get_args

from ml.shapes import Array, Ellipse, Geometry, Point, Polygon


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

    def extent(self) -> Ellipse | None:
        """Return where the pupil is and how large, from whichever shape it has."""
        return self.ellipse or (self.contour.circle() if self.contour else None)

    def place(self) -> Point | None:
        """Return the centre. An outline without one is taken to be centred on its centroid."""
        return self.centre or (extent.centre if (extent := self.extent()) else None)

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


@dataclass(frozen=True, slots=True)
class Example:
    """A grey image of one eye, with what is known about it."""

    image: Array
    pupil: Pupil
    margin: int = 0  # pixels of face around the eye's region, so that a shifted view meets no telltale border
