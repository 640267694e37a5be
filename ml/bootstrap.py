"""How far a score would move with other subjects: 95% intervals from drawing whole subjects with replacement."""

from collections.abc import Mapping, Sequence

import numpy as np

from ml.metrics import Outcome, from_sums, sums
from ml.pupil import Array

Interval = tuple[float, float]

FEWEST_SUBJECTS = 3
_DRAWS = 1000
_LEVELS = 400  # at which the median is looked for


def intervals(subjects: Sequence[Sequence[Outcome]]) -> dict[str, Interval]:
    """For each metric that enough subjects support."""
    totals, weights = np.array([sums(outcomes) for outcomes in subjects]), _draws(len(subjects))
    drawn, each = from_sums(weights @ totals), from_sums(totals)
    found = {metric: _middle(values) for metric, values in drawn.items() if _is_supported(each[metric])}
    if "good" in found:
        errors = [np.sort([error for outcome in outcomes for error, _ in outcome.areas]) for outcomes in subjects]
        levels = np.quantile(np.concatenate(errors), np.linspace(0, 1, _LEVELS + 1))
        below = weights @ np.array([np.searchsorted(own, levels, "right") for own in errors])
        below = below[below[:, -1] > 0]
        found["rpe_median"] = _middle(100 * levels[(below >= below[:, -1:] / 2).argmax(axis=1)])
    return found


def differences(own: Mapping[str, Array], other: Mapping[str, Array]) -> dict[str, Interval]:
    """Of one run's scores less another's, from each subject's `sums`. Both get the same draws of subjects."""
    subjects = sorted(own.keys() | other.keys())
    weights, nothing = _draws(len(subjects)), sums([])
    totals = [np.array([run.get(subject, nothing) for subject in subjects]) for run in (own, other)]
    first, second = (from_sums(weights @ each) for each in totals)
    alone = list(map(from_sums, totals))
    return {
        metric: _middle(first[metric] - second[metric])
        for metric in first
        if all(_is_supported(run[metric]) for run in alone)
    }


def _draws(subjects: int) -> Array:
    """How often each subject is taken, in each draw."""
    return np.random.default_rng(0).multinomial(subjects, np.full(subjects, 1 / subjects), _DRAWS).astype(float)


def _is_supported(by_subject: Array) -> bool:
    return bool(np.isfinite(by_subject).sum() >= FEWEST_SUBJECTS)


def _middle(values: Array) -> Interval:
    low, high = np.nanquantile(values, [0.025, 0.975]).tolist()
    return low, high
