"""What is asked of a training run, and how a model goes about it. Neither needs torch."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from ml.pupil import Kind


class NothingToLearnError(ValueError):
    """No label has the part that a model learns from."""


@dataclass(frozen=True)
class Course:
    kind: Kind
    steps: int
    seed: int = 0
    deadline: float = math.inf  # on time.monotonic(); the schedule is squeezed to end by then
    progress: Callable[[float], None] = lambda _: None


@dataclass(frozen=True)
class Recipe:
    learning_rate: float
    batch_size: int = 32
    optimiser: Literal["adamw", "adam", "sgd"] = "adamw"
    weight_decay: float = 0.03
    annealed: bool = True  # The rate warms up, then falls to nothing. Otherwise it stays as it is.
    clipped: bool = True  # No gradient is longer than a few units.
