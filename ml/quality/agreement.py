"""Each labeller's bias and error, from pairs of labels that two of them gave the same eye."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ml.pupil import Pupil
from ml.shapes import Array


class Opinion(NamedTuple):
    who: str
    pupil: Pupil
    guess: Pupil | None  # the model's, shown or not


@dataclass(frozen=True)
class Bias:
    """In pixels; None where no pair tells."""

    shared: int
    x: float | None
    y: float | None
    diameter: float | None
    error: float | None  # the centre's usual miss, the bias apart
    same_state: float | None


def biases(pairs: Sequence[tuple[Opinion, Opinion]]) -> dict[str, Bias]:
    """Pairs tell only differences, so the middle labeller counts as unbiased. Between two, the model decides."""
    people = sorted({each.who for pair in pairs for each in pair})
    signs = np.array([[(a.who == name) - (b.who == name) for name in people] for a, b in pairs]).reshape(
        len(pairs), len(people)
    )
    gaps = np.array([_values(a.pupil) - _values(b.pupil) for a, b in pairs]).reshape(-1, 3)
    everyone = [each for pair in pairs for each in pair]
    owners = np.array([people.index(each.who) for each in everyone], int)
    to_model = np.array([_values(each.guess or Pupil()) - _values(each.pupil) for each in everyone]).reshape(-1, 3)
    found = np.column_stack([_offsets(signs, gaps[:, axis], to_model[:, axis], owners) for axis in range(3)])
    misses = np.hypot(*(gaps - signs @ np.nan_to_num(found))[:, :2].T)
    errors = _own_errors(signs, misses)
    states = np.array(
        [a.pupil.state == b.pupil.state if a.pupil.state and b.pupil.state else math.nan for a, b in pairs], float
    )
    result = {}
    for place, name in enumerate(people):
        own = signs[:, place] != 0
        said = states[own & np.isfinite(states)]
        values = (*found[place].tolist(), float(errors[place]), float(said.mean()) if len(said) else math.nan)
        result[name] = Bias(int(own.sum()), *(None if math.isnan(value) else value for value in values))
    return result


def kappa(pairs: Counter[tuple[Any, Any]]) -> float | None:
    """Agreement beyond chance, with the two sides' habits pooled (Scott, 1955)."""
    used = Counter(value for pair in pairs.elements() for value in pair)
    chance = sum((count / used.total()) ** 2 for count in used.values())
    same = sum(count for (a, b), count in pairs.items() if a == b)
    return (same / pairs.total() - chance) / (1 - chance) if len(used) > 1 else None


def _values(pupil: Pupil) -> Array:
    extent = pupil.extent()
    return np.array(
        [*(pupil.place() or (math.nan, math.nan)), 2 * math.sqrt(extent.rx * extent.ry) if extent else math.nan]
    )


def _offsets(signs: Array, gaps: Array, to_model: Array, owners: Array) -> Array:
    known = np.isfinite(gaps)
    signs, gaps = signs[known], gaps[known]
    is_told, weights = signs.any(axis=0), np.ones(len(gaps))
    if not is_told.any():
        return np.full(signs.shape[1], math.nan)
    for _ in range(8):  # A slip of the hand is no bias, so far-off pairs count for less (Huber).
        offsets = np.linalg.lstsq(signs * weights[:, None], gaps * weights)[0]
        left = np.abs(gaps - signs @ offsets)
        weights = np.sqrt(np.minimum(1, (2.5 * np.median(left) + 1e-6) / np.maximum(left, 1e-9)))
    model = (to_model + offsets[owners])[np.isfinite(to_model)]
    voters = np.sort(offsets[is_told])
    middle = voters[(len(voters) - 1) // 2 : len(voters) // 2 + 1]
    zero = middle[np.abs(middle - np.median(model)).argmin()] if len(model) else middle.mean()
    return np.where(is_told, offsets - zero, math.nan)


def _own_errors(signs: Array, misses: Array) -> Array:
    """Two people's squared errors add up in their pair. With only two labellers, each gets half."""
    kinds, which = np.unique(np.abs(signs[np.isfinite(misses)]), axis=0, return_inverse=True)
    if not len(kinds):
        return np.full(signs.shape[1], math.nan)
    misses, weights = misses[np.isfinite(misses)], np.sqrt(np.bincount(which))
    squares = np.array([np.median(misses[which == kind]) ** 2 for kind in range(len(kinds))])
    own = np.linalg.lstsq(kinds * weights[:, None], squares * weights)[0]
    return np.where(kinds.any(axis=0), np.sqrt(np.maximum(own, 0)), math.nan)
