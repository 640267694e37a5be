"""Which labels a new model is not shown, and how it and its incumbent do on them."""

import math
from collections.abc import Sequence

import numpy as np

_FEWEST_FRAMES = 5
_MOST_NOISE = 0.01


def is_no_worse(own: Sequence[float], incumbent: Sequence[float]) -> bool:
    """The best and the worst label are left out, or one borderline frame could keep every new model out."""
    differences = np.sort(np.subtract(own, incumbent))
    kept = differences[1:-1] if len(differences) >= _FEWEST_FRAMES else differences
    return bool(kept.mean() <= min(1.5 * kept.std() / math.sqrt(len(kept)), _MOST_NOISE) + 1e-9)
