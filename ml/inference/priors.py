"""What the known pupils of a rig that stands still say about its other frames."""

import math
import statistics
from collections.abc import Iterable
from dataclasses import dataclass

from ml.geometry.contrast import is_bright
from ml.geometry.levels import usable_levels
from ml.pupil import Array, Ellipse, Point, Pupil, State

_USUAL_DIAMETER = 0.06  # of the frame's side, for looking around a pupil whose size is not known
_ROAMING_DIAMETERS, _ROAMING_SIDES = 2, 0.08  # A pupil roams by so many diameters, and so much of the frame.
_DILATION = math.log(3)  # by which a pupil may grow or shrink
# A rig may have been moved, or its laser switched off. So a plain pupil that breaks a rule still beats a doubtful one.
_ELSEWHERE, _OTHER_SIZE, _OTHER_BRIGHTNESS = 0.2, 0.3, 0.25
_AGREES = 0.8  # the weight of a pupil that keeps to a rule


@dataclass(frozen=True, slots=True)
class Prior:
    """It holds for frames of one size. Lengths are in their pixels, and None means that no label tells."""

    width: int
    height: int
    centre: Point
    diameter: float | None = None
    is_bright: bool | None = None
    eye_radius: float | None = None
    is_from_labels: bool = True  # or else from confident predictions

    def suits(self, frame: Array) -> bool:
        return frame.shape == (self.height, self.width)

    @property
    def likely_diameter(self) -> float:
        return self.diameter or _USUAL_DIAMETER * max(self.width, self.height)

    def place_weight(self, point: Point) -> float:
        """Say how well an eye there fits: 1 where the known ones are, and less further off."""
        reach = _ROAMING_DIAMETERS * self.likely_diameter + _ROAMING_SIDES * max(self.width, self.height)
        return _falling(math.dist(point, self.centre) / reach, _ELSEWHERE)

    def is_near(self, point: Point) -> bool:
        return self.place_weight(point) >= _AGREES

    def is_like(self, frame: Array, pupil: Ellipse) -> bool:
        return self.shape_weight(frame, pupil) >= _AGREES

    def shape_weight(self, frame: Array, pupil: Ellipse) -> float:
        """Say how well the pupil's size and brightness fit: 1 if they are those of the known ones."""
        weight = _falling(math.log(pupil.diameter / self.diameter) / _DILATION, _OTHER_SIZE) if self.diameter else 1
        return weight if self.is_bright in (None, is_bright(frame, pupil)) else weight * _OTHER_BRIGHTNESS


def prior_from(known: Iterable[tuple[Array, Pupil]]) -> Prior | None:
    """Return what grey frames and their pupils tell, for the commonest size among them. None if none is placed."""
    placed = [
        (frame, pupil, place) for frame, pupil in known if pupil.state != State.CLOSED and (place := pupil.place())
    ]
    if not placed:
        return None
    height, width = statistics.mode(frame.shape for frame, _, _ in placed)
    alike = [(frame, pupil.extent(), place) for frame, pupil, place in placed if frame.shape == (height, width)]
    centre = Point(*map(statistics.median, zip(*(place for _, _, place in alike), strict=True)))
    if not (shapes := [(frame, extent) for frame, extent, _ in alike if extent]):
        return Prior(width, height, centre)
    brightnesses = {is_bright(usable_levels(frame), extent) for frame, extent in shapes}
    diameter = statistics.median(extent.diameter for _, extent in shapes)
    return Prior(width, height, centre, diameter, brightnesses.pop() if len(brightnesses) == 1 else None)


def _falling(distance: float, floor: float) -> float:
    """Return 1 up to a distance of about a half, and nearly `floor` from one and a half on."""
    return floor + (1 - floor) / (1 + distance**6)
