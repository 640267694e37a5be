"""How far a score would move with other subjects: 95% intervals from drawing whole subjects with replacement."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import chain

import numpy as np

from ml.metrics.scores import COUNT_OF, LABELLED_STATES, FrameScore, counts_in, errors_of, from_sums, size_bias, sums
from ml.pupil import Array

Interval = tuple[float, float]
Sketches = Mapping[str, Mapping[str, Sequence[float]]]  # by metric and subject

FEWEST_SUBJECTS = 3
_DRAWS = 1000
_LEVELS = 400  # at which the median is looked for
_SKETCHED = 32  # errors that stand for all of a subject's


def intervals(subjects: Sequence[Sequence[FrameScore]]) -> dict[str, Interval]:
    """Return the interval of each metric that enough subjects support."""
    totals = np.array([sums(scores) for scores in subjects])
    weights = _draws(len(subjects))
    found = {metric: _interval(values) for metric, values in _resampled_metrics(totals, weights).items()}
    by_subject = _errors_by_subject(subjects)
    for metric in dict.fromkeys(chain.from_iterable(by_subject)):
        errors = [own.get(metric, np.empty(0)) for own in by_subject]
        counts = np.array(list(map(len, errors)))
        if np.count_nonzero(counts) >= FEWEST_SUBJECTS:
            found[metric] = _interval(_medians(errors, counts, weights, _levels(errors)))
    return found


def differences(run: Mapping[str, Array], other: Mapping[str, Array]) -> dict[str, Interval]:
    """Return intervals of one run's metrics less another's, from each subject's `sums`. Both get the same draws."""
    subjects = sorted(run.keys() | other.keys())
    weights, zeros = _draws(len(subjects)), sums([])
    totals = [np.array([by_subject.get(subject, zeros) for subject in subjects]) for by_subject in (run, other)]
    first, second = (_resampled_metrics(run_totals, weights) for run_totals in totals)
    if (totals[0][:, LABELLED_STATES].any(axis=0) != totals[1][:, LABELLED_STATES].any(axis=0)).any():
        first.pop("state", None)
    return {metric: _interval(first[metric] - second[metric]) for metric in first if metric in second}


def sketches(subjects: Mapping[str, Sequence[FrameScore]]) -> dict[str, dict[str, Array]]:
    """Return, for each median, each subject's errors in order, or evenly spaced ones of them if they are many."""
    found = defaultdict[str, dict[str, Array]](dict)
    spaced = (np.arange(_SKETCHED) + 0.5) / _SKETCHED
    for subject, by_metric in zip(subjects, _errors_by_subject(subjects.values()), strict=True):
        for metric, errors in by_metric.items():
            found[metric][subject] = errors if len(errors) <= _SKETCHED else np.quantile(errors, spaced)
    return dict(found)


def median_differences(*runs: tuple[Mapping[str, Array], Sketches]) -> dict[str, Interval]:
    """Return intervals of one run's medians less another's, from each subject's `sums` and from the `sketches`."""
    subjects = sorted({subject for totals, _ in runs for subject in totals})
    weights, found = _draws(len(subjects)), {}
    for metric in runs[0][1]:
        if any(len(sketched.get(metric, ())) < FEWEST_SUBJECTS for _, sketched in runs):
            continue
        errors = [[np.array(sketched[metric].get(subject, ())) for subject in subjects] for _, sketched in runs]
        counts = [_counts(metric, totals, subjects) for totals, _ in runs]
        levels = _levels([own for run in errors for own in run])
        first, second = (_medians(*run, weights, levels) for run in zip(errors, counts, strict=True))
        found[metric] = _interval(first - second)
    return found


def _counts(metric: str, totals: Mapping[str, Array], subjects: Sequence[str]) -> Array:
    """Return how many of each subject's labels the metric rests on."""
    return np.array([counts_in(totals[name]).get(COUNT_OF[metric], 0) if name in totals else 0 for name in subjects])


def _resampled_metrics(totals: Array, weights: Array) -> dict[str, Array]:
    """Compute, for each draw, each metric that enough subjects support."""
    drawn, by_subject = from_sums(weights @ totals), from_sums(totals)
    # `state` is a mean over the states that occur, so a draw without one of them would measure something else.
    states = totals[:, LABELLED_STATES][:, totals[:, LABELLED_STATES].any(axis=0)]
    drawn["state"] = np.where((weights @ states).all(axis=1), drawn["state"], np.nan)
    if (np.count_nonzero(states, axis=0) < FEWEST_SUBJECTS).any():
        del drawn["state"]
    return {metric: values for metric, values in drawn.items() if _is_supported(by_subject[metric])}


def _errors_by_subject(subjects: Collection[Sequence[FrameScore]]) -> list[dict[str, Array]]:
    """Return each subject's `errors_of`. The bias in size is that of them all, and is not drawn anew."""
    bias = size_bias(chain.from_iterable(subjects))
    return [errors_of(scores, bias) for scores in subjects]


def _levels(errors: Sequence[Array]) -> Array:
    return np.asarray(np.quantile(np.concatenate(errors), np.linspace(0, 1, _LEVELS + 1)))


def _medians(errors: Sequence[Array], counts: Array, weights: Array, levels: Array) -> Array:
    """Compute the median error of each draw. A subject's sorted `errors` stand for `counts` of them."""
    shares = np.array([np.searchsorted(subject, levels, "right") / max(len(subject), 1) for subject in errors])
    below = weights @ (shares * counts[:, None])
    medians = levels[(below >= below[:, -1:] / 2 - 1e-9).argmax(axis=1)]
    return np.asarray(np.where(below[:, -1] > 0, medians, np.nan))


def _draws(subjects: int) -> Array:
    """Return how often each subject is taken, in each draw."""
    return np.random.default_rng(0).multinomial(subjects, np.full(subjects, 1 / subjects), _DRAWS).astype(float)


def _is_supported(by_subject: Array) -> bool:
    return bool(np.isfinite(by_subject).sum() >= FEWEST_SUBJECTS)


def _interval(values: Array) -> Interval:
    low, high = np.nanquantile(values, [0.025, 0.975]).tolist()
    return low, high
