"""Whether a new model may replace the incumbent."""

import math
from collections.abc import Sequence
from statistics import fmean

import numpy as np

_STANDARD_ERRORS, _MOST_NOISE = 1.5, 0.01  # by which the mean cost may be worse
_NOISE_IN_ALL = 0.25  # the same for the sum of the costs, which allows more where labels are few
_USELESS_COST = 0.75  # in the mean; a prediction that is only just `good` costs about 0.4
# Cross-validation's models have half of the labels and a quarter of the steps, so they understate the new model.
_FOLD_HANDICAP = 0.02  # in the mean cost
_LABELS_PER_SLIP = 20


def is_no_worse(candidate: Sequence[float], incumbent: Sequence[float], is_cross_validated: bool = False) -> bool:
    """Compare costs. The worst label counts as the next worst: one borderline frame could keep every new model out."""
    differences, count = np.sort(np.subtract(candidate, incumbent)), len(candidate)
    slips, handicap = (1 + count // _LABELS_PER_SLIP, _FOLD_HANDICAP) if is_cross_validated else (1, 0)
    differences = np.minimum(differences, differences[max(count - slips - 1, 0)])
    noise = min(_STANDARD_ERRORS * differences.std() / math.sqrt(count), max(_MOST_NOISE, _NOISE_IN_ALL / count))
    return bool(differences.mean() <= handicap + noise + 1e-9)


def has_learned_nothing(candidate: Sequence[float], incumbent: Sequence[float]) -> bool:
    """Return whether both models fail on the labels alike, as they do on wrong ones.

    Such a tie says nothing for the new model, which may have lost what the incumbent could do on other frames.
    """
    return fmean(candidate) >= _USELESS_COST and sum(incumbent) - sum(candidate) < _NOISE_IN_ALL * math.sqrt(
        len(candidate)
    )
