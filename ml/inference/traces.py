"""Which measurements of a track can be used, what lies between them, and where a person should look."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ml.inference.blinks import in_blinks
from ml.inference.doubts import DoubtfulStretches
from ml.inference.tracks import CLOSED, HIDDEN, OPEN, UNSAID, diameters
from ml.pupil import Array

_LEAST_VISIBLE = 0.72  # of the pupil's area
_LEAST_CONFIDENCE, _UNSURE = 0.1, 0.5
_FASTEST_CHANGE = 1.0  # of the size, in a second
_NOISE, _NOISE_PIXELS = 0.025, 0.6  # by which two sound measurements may differ
_SAME_SIZE = 0.01  # beyond that noise
_SHORTEST_RUN, _SHORTEST_UNSURE_RUN = 0.12, 0.4  # seconds
_LONGEST_BRIDGE = 1.0  # seconds
DOUBTFUL = 0.7  # the confidence under which a proposal is worth a person's look


@dataclass(frozen=True, eq=False)
class Trace:
    """A recording's track, with labels in the place of proposals where `labelled` says so."""

    times: Array
    track: Array
    labelled: Array  # for each frame and eye, as are the next four
    accepted: Array  # The label is an untouched proposal.

    @classmethod
    def of_proposals(cls, times: Array, track: Array) -> Self:
        return cls(times, track, *np.zeros((2, *track.shape), bool))

    @cached_property
    def valid(self) -> Array:
        return np.asarray(self._plausible & (~self.blink[:, None] | self._drawn))

    @cached_property
    def diameter(self) -> Array:
        return np.where(self.valid, diameters(self.track), np.float32("nan"))

    @cached_property
    def diameter_filled(self) -> Array:
        return np.column_stack([bridged(self.times, of_one_eye) for of_one_eye in self.diameter.T])

    @cached_property
    def blink(self) -> Array:
        """For each frame."""
        return in_blinks(self.times, self.track["state"], self._plausible)

    @cached_property
    def doubt(self) -> Array:
        """For each frame: 0 where the model is sure or a person has spoken, and otherwise up to 1."""
        state, confidence = self.track["state"], np.nan_to_num(self.track["confidence"], nan=1)
        is_odd = ~self._plausible & ~self.blink[:, None] & (state != UNSAID)
        doubts = np.where(is_odd, 1 - confidence * DOUBTFUL, (1 - confidence) * (confidence < DOUBTFUL))
        return np.asarray(np.where(self.labelled, 0, doubts).max(axis=1))

    @cached_property
    def doubts(self) -> DoubtfulStretches:
        return self.doubts_after_accepting(np.zeros(len(self.times), bool))

    def doubts_after_accepting(self, frames: Array) -> DoubtfulStretches:
        """Return those that will be left once the frames of this mask are accepted."""
        return DoubtfulStretches.of(self.times, self.track["state"], self.doubt, self.accepted.any(axis=1) | frames)

    @property
    def _drawn(self) -> Array:
        """Only these overrule the checks: the outline of a half-covered pupil looks right, and gets accepted."""
        return np.asarray(self.labelled & ~self.accepted)

    @cached_property
    def _plausible(self) -> Array:
        eyes = zip(self.track.T, self._drawn.T, strict=True)
        return np.column_stack([validity(self.times, track, drawn) for track, drawn in eyes])


def validity(times: Array, track: Array, labelled: Array) -> Array:
    """Say which of one eye's measurements can be used.

    Each must be plain enough to measure, and belong to a run of frames in which the size changes as a pupil's can.
    A run counts if it has a label or the last valid size, or outlasts a slip. So both sides of a cut are kept.
    """
    state, confidence = track["state"], track["confidence"]
    is_seen = (state != CLOSED) & (state != HIDDEN) & ~np.isnan(track["x"])
    is_plain = is_seen & (labelled | ~(confidence < _LEAST_CONFIDENCE) & ~(track["visible"] < _LEAST_VISIBLE))
    # On a face there is only a centre. The longer axes are compared, since a turn of the eye shortens the other.
    sizes, longer = np.nan_to_num([diameters(track), 2 * np.maximum(track["rx"], track["ry"])], nan=1)
    goes_on = is_plain[:-1] & is_plain[1:] & _are_near(longer[:-1], longer[1:], _FASTEST_CHANGE * np.diff(times))
    starts = np.flatnonzero(is_plain & ~np.insert(goes_on, 0, False))
    stops = np.flatnonzero(is_plain & ~np.append(goes_on, False)) + 1
    is_sure, valid, last_size = ~(confidence < _UNSURE) & (state == OPEN), np.zeros(len(track), bool), None
    for start, stop in zip(starts.tolist(), stops.tolist(), strict=True):
        soon, late = times.searchsorted(times[start] + np.array([_SHORTEST_RUN, _SHORTEST_UNSURE_RUN])).tolist()
        sure = np.flatnonzero(is_sure[start : min(stop, late)])
        settled = max(soon, start + int(sure[0]) + 1) if len(sure) else late  # From there on it has lasted.
        first = sizes[start : min(stop, settled)]
        usual = np.sort(first)[len(first) // 2]
        if (settled <= stop and settled < len(times)) or labelled[start:stop].any():
            counts = True
        elif last_size:
            counts = bool(_are_near(last_size, usual))
        else:  # With nothing to compare it to, the model is taken at its word.
            counts = len(sure) > 0 and not (stop < len(times) and is_plain[stop])
        if counts:
            valid[start:stop], last_size = True, sizes[stop - 1]
            # A pupil that is coming out from under the lid seems to grow, far faster than it can.
            valid[start : start + len(first)] = (first > usual) | _are_near(first, usual)
    return np.asarray(valid | (labelled & is_seen))


def bridged(times: Array, values: Array) -> Array:
    """Return the values, with straight lines across the short gaps, which are NaN."""
    if len(known := np.flatnonzero(~np.isnan(values))) < 2:
        return values
    after = times[known].searchsorted(times).clip(1, len(known) - 1)
    is_short = (np.diff(times[known]) <= _LONGEST_BRIDGE)[after - 1]
    lines = np.interp(times, times[known], values[known], np.nan, np.nan).astype(values.dtype)
    return np.where(is_short, lines, values)


def _are_near(one: Array, other: Array, change: Array | float = _SAME_SIZE) -> Array:
    return np.asarray(np.abs(np.log(other / one)) <= np.maximum(_NOISE, _NOISE_PIXELS / one) + change)
