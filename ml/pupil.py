"""What is said about one eye, from a network's output to an export.

Coordinates are pixels of the upright frame: x right, y down, the top left pixel's centre at (0, 0).
"""

import math
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic_core import to_json

if TYPE_CHECKING:
    pass

Array = NDArray[Any]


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


class Point(NamedTuple):
    x: float
    y: float


@dataclass(frozen=True, slots=True)
class Ellipse:
    cx: float
    cy: float
    rx: float
    ry: float
    angle: float  # degrees, clockwise on screen

    @classmethod
    def through(cls, points: Array) -> Self | None:
        """The best fit to five points or more; None if they make no ellipse."""
        import cv2  # Tables and records use this module too, and need not wait for OpenCV.

        origin = points.mean(axis=0)
        (x, y), (width, height), angle = cv2.fitEllipseDirect((points - origin).astype(np.float32))
        if not (min(width, height) > 0.1 and math.isfinite(x + y + width + height + angle)):
            return None
        return cls(x + float(origin[0]), y + float(origin[1]), width / 2, height / 2, angle % 180)

    @property
    def centre(self) -> Point:
        return Point(self.cx, self.cy)

    def reach(self, points: ArrayLike) -> Any:
        """For a point or an array of them: 0 at the centre, 1 on the edge."""
        offsets = np.subtract(points, self.centre)
        turned = (offsets[..., 0] + 1j * offsets[..., 1]) * np.exp(-1j * math.radians(self.angle))
        return np.hypot(turned.real / self.rx, turned.imag / self.ry)

    def outline(self, count: int = 90) -> Array:
        turn = np.linspace(0, 2 * np.pi, count, endpoint=False)
        along = self.rx * np.cos(turn) + 1j * self.ry * np.sin(turn)
        points = complex(self.cx, self.cy) + along * np.exp(1j * math.radians(self.angle))
        return np.column_stack([points.real, points.imag])


@dataclass(frozen=True, slots=True)
class Contour:
    """A closed polygon, packed so that it is immutable and small enough to hold by the million."""

    packed: bytes  # little-endian float64: x y x y ...

    @classmethod
    def through(cls, points: ArrayLike) -> Self:
        return cls(np.asarray(points, "<f8").tobytes())

    @property
    def points(self) -> Array:
        return np.frombuffer(self.packed, "<f8").reshape(-1, 2)

    def circle(self) -> Ellipse | None:
        """The circle of the same centroid and area; None without an area."""
        start = self.points
        end = np.roll(start, -1, axis=0)
        wedges = start[:, 0] * end[:, 1] - end[:, 0] * start[:, 1]
        if abs(area := float(wedges.sum()) / 2) < 1e-9:
            return None
        x, y = (wedges @ (start + end) / (6 * area)).tolist()
        radius = math.sqrt(abs(area) / math.pi)
        return Ellipse(x, y, radius, radius, 0)


@dataclass(frozen=True, slots=True)
class Pupil:
    """Every part is optional: None means "not said"."""

    state: State | None = None
    centre: Point | None = None
    ellipse: Ellipse | None = None
    contour: Contour | None = None

    @property
    def is_empty(self) -> bool:
        return self == Pupil()

    def extent(self) -> Ellipse | None:
        """Where the pupil is and how large, from whichever shape it has."""
        return self.ellipse or (self.contour.circle() if self.contour else None)

    def place(self) -> Point | None:
        """The centre. An outline without one is taken to be centred on its centroid."""
        return self.centre or (extent.centre if (extent := self.extent()) else None)

    def outline(self) -> Array | None:
        """The visible outline where there is one, otherwise the ellipse's."""
        if self.contour:
            return self.contour.points
        return self.ellipse.outline() if self.ellipse else None

    def moved(self, dx: float, dy: float) -> Self:
        centre, ellipse, contour = self.centre, self.ellipse, self.contour
        return replace(
            self,
            centre=centre and Point(centre.x + dx, centre.y + dy),
            ellipse=ellipse and replace(ellipse, cx=ellipse.cx + dx, cy=ellipse.cy + dy),
            contour=contour and Contour.through(contour.points + np.array([dx, dy])),
        )

    def resized(self, across: float, down: float) -> Self:
        """For the same picture at another size."""
        scale, centre, contour = np.array([across, down]), self.centre, self.contour
        return (
            replace(
                self,
                centre=centre and Point(*((np.array(centre) + 0.5) * scale - 0.5).tolist()),
                ellipse=self.ellipse and Ellipse.through((self.ellipse.outline() + 0.5) * scale - 0.5),
                contour=contour and Contour.through((contour.points + 0.5) * scale - 0.5),
            )
            if (across, down) != (1, 1)
            else self
        )

    def rounded(self) -> Self:
        """To a thousandth of a pixel, so that a computed shape reads well in a table."""
        centre, e, contour = self.centre, self.ellipse, self.contour
        return replace(
            self,
            centre=centre and Point(*(round(value, 3) for value in centre)),
            ellipse=e and Ellipse(*(round(value, 3) for value in (e.cx, e.cy, e.rx, e.ry, e.angle))),
            contour=contour and Contour.through(contour.points.round(3)),
        )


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


def spaced(values: Array, digits: int | None = None) -> bytes:
    """Many times faster than formatting each."""
    return to_json((values if digits is None else values.round(digits)).ravel().tolist())[1:-1].replace(b",", b" ")
