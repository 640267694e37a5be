"""What is asked of a training run, and how a model goes about it. Neither needs torch."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self

from ml.pupil import Kind

STARTERS = Path(__file__).parent / "starter"  # a folder for each kind of dataset, and one for the eye finder


class NothingToLearnError(ValueError):
    """No label has what a model learns from. The message goes on from "it cannot be trained:"."""


@dataclass(frozen=True)
class TrainConfig:
    kind: Kind
    steps: int
    seed: int = 0
    deadline: float = math.inf  # on time.monotonic(); the schedule is squeezed to end by then
    progress: Callable[[float], None] = lambda _: None

    def part(self, start: float, stop: float, reserve: float = 0) -> Self:
        """A stretch of this config, begun now: its share of the steps, and of the time left less `reserve` seconds."""
        now, share = time.monotonic(), stop - start
        return replace(
            self,
            steps=math.ceil(share * self.steps),
            deadline=now + (self.deadline - now) * share / (1 - start) - reserve,
            progress=lambda done: self.progress(start + share * done),
        )


@dataclass(frozen=True)
class OptimizerConfig:
    learning_rate: float
    batch_size: int = 32
    optimiser: Literal["adamw", "adam", "sgd"] = "adamw"
    weight_decay: float = 0.03
    annealed: bool = True  # The rate warms up, then falls to nothing. Otherwise it stays as it is.
    clipped: bool = True  # No gradient is longer than a few units.
    rehearsed: float = 0.2  # share of each batch, where there is something to rehearse

    def going_on(self) -> Self:
        """For a model that has been through this recipe once."""
        return replace(self, learning_rate=0.4 * self.learning_rate)
