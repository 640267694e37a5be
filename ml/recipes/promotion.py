"""Whether a new model may replace the incumbent."""

import math
from collections.abc import Sequence

import numpy as np

_FEWEST_TO_TRIM = 5  # labels
_STANDARD_ERRORS, _MOST_NOISE = 1.5, 0.01  # by which the mean cost may be worse


def is_no_worse(candidate: Sequence[float], incumbent: Sequence[float]) -> bool:
    """Compare costs, but for the best and the worst label: one borderline frame could keep every new model out."""
    differences = np.sort(np.subtract(candidate, incumbent))
    kept = differences[1:-1] if len(differences) >= _FEWEST_TO_TRIM else differences
    return bool(kept.mean() <= min(_STANDARD_ERRORS * kept.std() / math.sqrt(len(kept)), _MOST_NOISE) + 1e-9)
