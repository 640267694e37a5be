"""The settings of a training run and of its optimiser. Neither needs torch."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field

from ml.pupil import Kind

STARTERS = Path(__file__).parent / "starter"  # a folder for each kind of dataset
FACE_DETECTOR = "finder"  # its folder among the starters
_RESUMED_RATE = 0.4  # of the learning rate


class NothingToLearnError(ValueError):
    """No label has what a model learns from. The message follows "it cannot be trained:"."""


class UnreadableFrameError(Exception):
    """A sample's `read` raises it to be left out of training."""


@dataclass(frozen=True)
class TrainConfig:
    kind: Kind
    steps: int
    seed: int = 0
    deadline: float = math.inf  # on time.monotonic(); the schedule is squeezed to end by then
    progress: Callable[[float], None] = lambda _: None
    threads: int = 1  # the most that it may take, while cores are free
    base: Path | None = None  # a `fast` model to begin from, in place of the starter
    is_trial: bool = False  # The model is only validated, so it need not be made quick.

    def phase(self, start: float, stop: float, reserve: float = 0) -> Self:
        """Return a phase that begins now, with its share of the steps and of the time left, less `reserve` seconds."""
        now, share = time.monotonic(), stop - start
        return replace(
            self,
            steps=max(1, math.ceil(stop * self.steps) - math.ceil(start * self.steps)),
            deadline=now + (self.deadline - now) * share / (1 - start) - reserve,
            progress=lambda done: self.progress(start + share * done),
        )


@dataclass(frozen=True)
class OptimizerConfig:
    learning_rate: float
    batch_size: int = 32
    optimiser: Literal["adamw", "adam", "sgd", "muon"] = "adamw"
    weight_decay: float = 0.03
    annealed: bool = True  # The rate warms up, then falls to nothing. Otherwise it stays as it is.
    clipped: bool = True  # No gradient is longer than a few units.
    replay_share: Annotated[float, Field(alias="rehearsed")] = 0.2  # of each batch, if there is anything to replay

    def resumed(self) -> Self:
        """Return the gentler settings for a model that has been trained with these already."""
        return replace(self, learning_rate=_RESUMED_RATE * self.learning_rate)
