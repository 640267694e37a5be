"""How far a score would move with other subjects: 95% intervals from drawing whole subjects with replacement."""

from collections.abc import Mapping, Sequence

import numpy as np

from ml.metrics.scores import FrameScore, from_sums, sums
from ml.pupil import Array, State

Interval = tuple[float, float]

FEWEST_SUBJECTS = 3
_DRAWS = 1000
_LEVELS = 400  # at which the median is looked for
_SKETCHED = 32  # errors that stand for all of a subject's
_AREAS, _STATES = 0, slice(4, 4 + len(State))  # where `sums` counts the labels with an area, and those of each state


def intervals(subjects: Sequence[Sequence[FrameScore]]) -> dict[str, Interval]:
    """Return the interval of each metric that enough subjects support."""
    totals = np.array([sums(scores) for scores in subjects])
    weights = _draws(len(subjects))
    found = {metric: _interval(values) for metric, values in _resampled_metrics(totals, weights).items()}
    if "good" in found:
        errors = list(map(_errors, subjects))
        found["rpe_median"] = _interval(_medians(errors, totals[:, _AREAS], weights, _levels(errors)))
    return found


def differences(run: Mapping[str, Array], other: Mapping[str, Array]) -> dict[str, Interval]:
    """Return intervals of one run's metrics less another's, from each subject's `sums`. Both get the same draws."""
    subjects = sorted(run.keys() | other.keys())
    weights, zeros = _draws(len(subjects)), sums([])
    totals = [np.array([by_subject.get(subject, zeros) for subject in subjects]) for by_subject in (run, other)]
    first, second = (_resampled_metrics(run_totals, weights) for run_totals in totals)
    if (totals[0][:, _STATES].any(axis=0) != totals[1][:, _STATES].any(axis=0)).any():
        first.pop("state", None)
    return {metric: _interval(first[metric] - second[metric]) for metric in first if metric in second}


def sketch(scores: Sequence[FrameScore]) -> Array:
    """Return a subject's errors in order, or evenly spaced ones of them if they are many."""
    errors = _errors(scores)
    return errors if len(errors) <= _SKETCHED else np.quantile(errors, (np.arange(_SKETCHED) + 0.5) / _SKETCHED)


def median_difference(*runs: tuple[Mapping[str, Array], Mapping[str, Sequence[float]]]) -> dict[str, Interval]:
    """Return the interval of the difference of two runs' medians, from each subject's `sums` and `sketch`."""
    if any(len(sketches) < FEWEST_SUBJECTS for _, sketches in runs):
        return {}
    subjects = sorted({subject for totals, _ in runs for subject in totals})
    errors = [[np.array(sketches.get(subject, ())) for subject in subjects] for _, sketches in runs]
    counts = [np.array([totals[name][_AREAS] if name in totals else 0 for name in subjects]) for totals, _ in runs]
    weights, levels = _draws(len(subjects)), _levels([sketched for run in errors for sketched in run])
    first, second = (_medians(*run, weights, levels) for run in zip(errors, counts, strict=True))
    return {"rpe_median": _interval(first - second)}


def _resampled_metrics(totals: Array, weights: Array) -> dict[str, Array]:
    """Compute, for each draw, each metric that enough subjects support."""
    drawn, by_subject = from_sums(weights @ totals), from_sums(totals)
    # `state` is a mean over the states that occur, so a draw without one of them would measure something else.
    states = totals[:, _STATES][:, totals[:, _STATES].any(axis=0)]
    drawn["state"] = np.where((weights @ states).all(axis=1), drawn["state"], np.nan)
    if (np.count_nonzero(states, axis=0) < FEWEST_SUBJECTS).any():
        del drawn["state"]
    return {metric: values for metric, values in drawn.items() if _is_supported(by_subject[metric])}


def _errors(scores: Sequence[FrameScore]) -> Array:
    return np.sort([error for score in scores for error, _ in score.areas])


def _levels(errors: Sequence[Array]) -> Array:
    return np.asarray(np.quantile(np.concatenate(errors), np.linspace(0, 1, _LEVELS + 1)))


def _medians(errors: Sequence[Array], counts: Array, weights: Array, levels: Array) -> Array:
    """Compute the median error of each draw, in percent. A subject's sorted `errors` stand for `counts` of them."""
    shares = np.array([np.searchsorted(subject, levels, "right") / max(len(subject), 1) for subject in errors])
    below = weights @ (shares * counts[:, None])
    medians = 100 * levels[(below >= below[:, -1:] / 2 - 1e-9).argmax(axis=1)]
    return np.asarray(np.where(below[:, -1] > 0, medians, np.nan))


def _draws(subjects: int) -> Array:
    """Return how often each subject is taken, in each draw."""
    return np.random.default_rng(0).multinomial(subjects, np.full(subjects, 1 / subjects), _DRAWS).astype(float)


def _is_supported(by_subject: Array) -> bool:
    return bool(np.isfinite(by_subject).sum() >= FEWEST_SUBJECTS)


def _interval(values: Array) -> Interval:
    low, high = np.nanquantile(values, [0.025, 0.975]).tolist()
    return low, high
