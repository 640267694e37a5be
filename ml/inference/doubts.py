"""The stretches of a recording that are worth a person's look."""

from typing import NamedTuple, Self

import numpy as np

from ml.geometry.runs import joined_runs
from ml.pupil import Array

_ONE_LOOK = 0.1  # seconds, within which doubtful frames are one stretch
_LONGEST_SETTLED = 5.0  # seconds, each way from an accepted proposal


class DoubtfulStretches(NamedTuple):
    starts: Array
    stops: Array
    worst: Array  # the most doubtful frame of each

    @classmethod
    def of(cls, times: Array, states: Array, doubt: Array, accepted: Array) -> Self:
        """Find those that no accepted proposal has settled. Only `states` has a column for each eye."""
        is_left = doubt > 0
        is_left[_settled(times, states, is_left, accepted)] = False
        starts, stops = joined_runs(is_left, times, _ONE_LOOK)
        doubt = np.where(is_left, doubt, 0)
        worst = [start + doubt[start:stop].argmax() for start, stop in zip(starts, stops, strict=True)]
        return cls(starts, stops, np.array(worst, int))


def _settled(times: Array, states: Array, is_doubtful: Array, accepted: Array) -> Array:
    """Return the doubtful frames that lie beside an accepted one, or in its stretch with the same state."""
    seen, doubtful = np.flatnonzero(accepted), np.flatnonzero(is_doubtful)
    if not len(seen):
        return seen
    starts, _ = joined_runs(is_doubtful | accepted, times, _ONE_LOOK)
    after = seen.searchsorted(doubtful)
    nearest = seen[np.clip([after - 1, after], 0, len(seen) - 1)]  # on either side
    apart = np.abs(times[nearest] - times[doubtful])
    in_stretch = starts.searchsorted(nearest, "right") == starts.searchsorted(doubtful, "right")
    is_alike = (states[nearest] == states[doubtful]).all(axis=-1) & (apart <= _LONGEST_SETTLED)
    return np.asarray(doubtful[(in_stretch & (is_alike | (apart <= _ONE_LOOK))).any(axis=0)])
