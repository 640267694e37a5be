"""Runs of consecutive frames, as arrays of their starts and their stops."""

import numpy as np

from ml.pupil import Array


def runs_of(mask: Array) -> tuple[Array, Array]:
    """Return where each run of true values starts, and where it stops, which is one after its last."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return edges[::2], edges[1::2]


def joined_runs(mask: Array, times: Array, seconds: float) -> tuple[Array, Array]:
    """Return the runs, of which those that are no further apart than this are one."""
    starts, stops = runs_of(mask)
    joins = np.flatnonzero(times[starts[1:]] - times[stops[:-1] - 1] <= seconds)
    return np.delete(starts, joins + 1), np.delete(stops, joins)


def count_in_runs(mask: Array, starts: Array, stops: Array) -> Array:
    before = np.concatenate([[0], np.cumsum(mask, dtype=np.int32)])
    return np.asarray(before[stops] - before[starts])


def mask_of(starts: Array, stops: Array, length: int) -> Array:
    """Return the mask of runs that do not overlap."""
    steps = np.zeros(length + 1, np.int8)
    steps[starts] += 1
    steps[stops] -= 1
    return np.cumsum(steps[:-1], dtype=np.int8).astype(bool)
