"""Which of one eye's measurements along a recording can be used, and what lies between them.

Both hold back only a moment of the recording, however long it is.
"""

import math
import statistics
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import repeat
from typing import NamedTuple

from ml.pupil import Pupil, State

_LEAST_VISIBLE = 0.72  # of the pupil's area
_LEAST_CONFIDENCE, _DOUBTFUL = 0.1, 0.5
_FASTEST_CHANGE = 1.0  # of the size, in a second
_NOISE, _NOISE_PIXELS = 0.025, 0.6  # by which two sound measurements may differ
_SAME_SIZE = 0.01  # beyond that noise
_SHORTEST_RUN, _SHORTEST_DOUBTFUL_RUN = 0.12, 0.4  # seconds
_LONGEST_BRIDGE = 1.0  # seconds
_MOST_HELD = 20_000  # frames, in case the clock stands nearly still


class _Size(NamedTuple):
    """On a face there is only a centre, and both lengths are 1."""

    time: float
    diameter: float
    longer_axis: float

    def can_become(self, later: "_Size") -> bool:
        """Compare the longer axes, since a turn of the eye shortens the other at once."""
        return _are_near(self.longer_axis, later.longer_axis, _FASTEST_CHANGE * (later.time - self.time))


@dataclass
class _NewRun:
    """The first frames after a gap or a leap, which wait to see whether their size lasts."""

    sizes: list[_Size] = field(default_factory=list)
    is_doubtful: bool = True

    def add(self, size: _Size, confidence: float) -> None:
        self.sizes.append(size)
        self.is_doubtful &= confidence < _DOUBTFUL

    def has_lasted(self, time: float) -> bool:
        needed = _SHORTEST_DOUBTFUL_RUN if self.is_doubtful else _SHORTEST_RUN
        return time - self.sizes[0].time >= needed or len(self.sizes) > _MOST_HELD

    def has_size_of(self, earlier: _Size | None) -> bool:
        """With nothing to compare it to, the model is taken at its word."""
        return _are_near(earlier.diameter, self.usual_diameter()) if earlier else not self.is_doubtful

    def usual_diameter(self) -> float:
        return statistics.median_high(size.diameter for size in self.sizes)

    def verdicts(self, counts: bool) -> list[bool]:
        """A pupil that is coming out from under the lid seems to grow, far faster than it can."""
        usual = self.usual_diameter()
        return [counts and (size.diameter > usual or _are_near(size.diameter, usual)) for size in self.sizes]


def validity(frames: Iterable[tuple[float, Pupil, float]]) -> Iterator[bool]:
    """Take each frame's time, pupil and confidence, and say whether it can be used.

    It must be plain enough to measure, and belong to a run of frames in which the size changes as a pupil's can. A run
    counts if it has the last valid size, or lasts longer than a slip does. So both sides of a cut are kept.
    """
    last_valid: _Size | None = None
    run, is_following = _NewRun(), False
    for time, pupil, confidence in frames:
        size = _size_of(time, pupil) if confidence >= _LEAST_CONFIDENCE else None
        if run.sizes and ((has_lasted := run.has_lasted(time)) or not (size and run.sizes[-1].can_become(size))):
            is_following = has_lasted or (run.has_size_of(last_valid) and bool(last_valid or not size))
            yield from run.verdicts(is_following)
            last_valid, run = run.sizes[-1] if is_following else last_valid, _NewRun()
        is_following = bool(is_following and size and last_valid and last_valid.can_become(size))
        if size and not is_following:
            run.add(size, confidence)
        else:
            last_valid = size or last_valid
            yield is_following
    if run.sizes:
        yield from run.verdicts(run.has_size_of(last_valid))


def bridged(frames: Iterable[tuple[float, float | None]]) -> Iterator[float | None]:
    """Take each frame's time and value, and yield the values, with straight lines across the short gaps."""
    before: tuple[float, float] | None = None
    gap: list[float] = []
    for time, value in frames:
        if before and (time - before[0] > _LONGEST_BRIDGE or len(gap) > _MOST_HELD):
            before = None
        if before and value is None:
            gap.append(time)
            continue
        for missing in gap:
            if before and value is not None:
                yield before[1] + (value - before[1]) * (missing - before[0]) / (time - before[0] or 1)
            else:
                yield None
        yield value
        gap, before = [], None if value is None else (time, value)
    yield from repeat(None, len(gap))


def _size_of(time: float, pupil: Pupil) -> _Size | None:
    """Return None for a pupil that is not seen, or that the lid hides too far to measure."""
    if pupil.state != State.OPEN or not pupil.place():
        return None
    if not (whole := pupil.extent()):
        return _Size(time, 1, 1)
    visible = pupil.contour.circle() if pupil.contour else whole
    if not visible or visible.diameter**2 < _LEAST_VISIBLE * whole.diameter**2:
        return None
    return _Size(time, whole.diameter, 2 * max(whole.rx, whole.ry))


def _are_near(one: float, other: float, change: float = _SAME_SIZE) -> bool:
    return abs(math.log(other / one)) <= max(_NOISE, _NOISE_PIXELS / one) + change
