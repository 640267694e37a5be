"""Blinks, from the states of a recording's frames."""

from ml.geometry.runs import count_in_runs, joined_runs, mask_of
from ml.inference.tracks import CLOSED, UNSAID
from ml.pupil import Array

_FLICKER = 0.05  # seconds; an eye that seems open for no longer has not opened
_LONGEST_BLINK = 1.0  # seconds
_LEAST_CLOSED = 0.25  # of a longer stretch, or else the eye is only lost


def in_blinks(times: Array, states: Array, valid: Array) -> Array:
    """Say of each frame whether it is part of a blink. `states` and `valid` have a column for each eye.

    A blink is a stretch in which no pupil can be measured, and an eye is closed at some point. So it takes in the lid's
    way down and up.
    """
    starts, stops = joined_runs(~valid.any(axis=1) & (states != UNSAID).any(axis=1), times, _FLICKER)
    closed = count_in_runs((states == CLOSED).any(axis=1), starts, stops)
    is_short = times[stops - 1] - times[starts] <= _LONGEST_BLINK
    is_blink = (closed > 0) & (is_short | (closed >= _LEAST_CLOSED * (stops - starts)))
    return mask_of(starts[is_blink], stops[is_blink], len(times))
