"""Each labeller's bias and error, from pairs of labels that two of them gave the same eye."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from ml.pupil import Array, Pupil

_REWEIGHTINGS = 8


class Opinion(NamedTuple):
    labeller: str
    pupil: Pupil
    prediction: Pupil | None  # the model's, shown or not


@dataclass(frozen=True)
class Bias:
    """In pixels; None where no pair tells."""

    shared: int
    x: float | None
    y: float | None
    diameter: float | None
    error: float | None  # the centre's usual error, the bias apart
    same_state: float | None


def biases(pairs: Sequence[tuple[Opinion, Opinion]]) -> dict[str, Bias]:
    """Estimate each labeller's bias.

    Pairs tell only differences, so the middle labeller counts as unbiased. Between two, the model decides.
    """
    opinions = [opinion for pair in pairs for opinion in pair]
    people = sorted({opinion.labeller for opinion in opinions})
    owners = np.array([people.index(opinion.labeller) for opinion in opinions], int)
    signs = np.eye(len(people))[owners[::2]] - np.eye(len(people))[owners[1::2]]  # a row for each pair
    labelled = np.array([_measures(opinion.pupil) for opinion in opinions]).reshape(-1, 3)
    to_model = np.array([_measures(opinion.prediction or Pupil()) for opinion in opinions]).reshape(-1, 3) - labelled
    gaps = labelled[::2] - labelled[1::2]
    offsets = np.column_stack([_offsets(signs, gaps[:, axis], to_model[:, axis], owners) for axis in range(3)])
    errors = _individual_errors(signs, np.hypot(*(gaps - signs @ np.nan_to_num(offsets))[:, :2].T))
    states = [(first.pupil.state, second.pupil.state) for first, second in pairs]
    result = {}
    for index, name in enumerate(people):
        shared = list(compress(states, signs[:, index]))
        agreed = [first == second for first, second in shared if first and second]
        values = (*offsets[index].tolist(), float(errors[index]), fmean(agreed) if agreed else math.nan)
        result[name] = Bias(len(shared), *(None if math.isnan(value) else value for value in values))
    return result


def kappa(pairs: Counter[tuple[Any, Any]]) -> float | None:
    """Return the agreement beyond chance, with the two sides' frequencies pooled (Scott, 1955)."""
    used = Counter(value for pair in pairs.elements() for value in pair)
    chance = sum((count / used.total()) ** 2 for count in used.values())
    same = sum(count for (a, b), count in pairs.items() if a == b)
    return (same / pairs.total() - chance) / (1 - chance) if len(used) > 1 else None


def _measures(pupil: Pupil) -> Array:
    extent = pupil.extent()
    x, y = pupil.place() or (math.nan, math.nan)
    return np.array([x, y, extent.diameter if extent else math.nan])


def _offsets(signs: Array, gaps: Array, to_model: Array, owners: Array) -> Array:
    known = np.isfinite(gaps)
    signs, gaps = signs[known], gaps[known]
    is_compared = signs.any(axis=0)
    if not is_compared.any():
        return np.full(signs.shape[1], math.nan)
    weights = np.ones(len(gaps))
    for _ in range(_REWEIGHTINGS):  # A slip of the hand is no bias, so far-off pairs count for less (Huber).
        offsets = np.linalg.lstsq(signs * weights[:, None], gaps * weights)[0]
        residuals = np.abs(gaps - signs @ offsets)
        weights = np.sqrt(np.minimum(1, (2.5 * np.median(residuals) + 1e-6) / np.maximum(residuals, 1e-9)))
    model = (to_model + offsets[owners])[np.isfinite(to_model)]
    ordered = np.sort(offsets[is_compared])
    middle = ordered[(len(ordered) - 1) // 2 : len(ordered) // 2 + 1]
    zero = middle[np.abs(middle - np.median(model)).argmin()] if len(model) else middle.mean()
    return np.where(is_compared, offsets - zero, math.nan)


def _individual_errors(signs: Array, distances: Array) -> Array:
    """Split the pairs' squared errors between their members. With only two labellers, each gets half."""
    teams, which = np.unique(np.abs(signs[np.isfinite(distances)]), axis=0, return_inverse=True)
    if not len(teams):
        return np.full(signs.shape[1], math.nan)
    distances = distances[np.isfinite(distances)]
    weights = np.sqrt(np.bincount(which))
    squares = np.array([np.median(distances[which == team]) ** 2 for team in range(len(teams))])
    variances = np.linalg.lstsq(teams * weights[:, None], squares * weights)[0]
    return np.where(teams.any(axis=0), np.sqrt(np.maximum(variances, 0)), math.nan)
