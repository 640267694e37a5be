"""Trains the `fast` model."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import torch

from ml.course import Course, Recipe
from ml.fast import layout
from ml.fast.learner import FastLearner
from ml.pupil import Example, Kind
from ml.registry import STARTER
from ml.render.eyes import random_eye
from ml.training import fit
from ml.weights import restore, store

_REHEARSAL_FRAMES = 600
_STARTER_STEPS_PER_FRAME = 0.3  # each rendered frame is seen about ten times, never twice alike


def train(examples: Sequence[Example], folder: Path, course: Course) -> int:
    """Adapts the starter, which has seen no real subject, to the examples. Returns the steps taken."""
    learner = load(STARTER)
    # A few labels should nudge the starter, in a few steps; thousands can afford to overwrite it.
    rate, steps = min(3e-3, 1e-4 * math.sqrt(len(examples))), min(course.steps, 200 + 2 * len(examples))
    rehearsal = _Rendered(min(_REHEARSAL_FRAMES, 2 * steps))
    taken = fit(learner, examples, Recipe(rate), replace(course, steps=steps), rehearsal)
    store(learner, folder, layout.NETWORK_PIXELS)
    return taken


def train_starter(folder: Path, steps: int, progress: Callable[[float], None]) -> None:
    torch.manual_seed(0)
    learner, frames = FastLearner(), _Rendered(math.ceil(steps / _STARTER_STEPS_PER_FRAME))
    fit(learner, frames, Recipe(5e-3), Course(Kind.EYE, steps, progress=progress))
    store(learner, folder, layout.NETWORK_PIXELS)


def load(folder: Path) -> FastLearner:
    return restore(FastLearner(), folder)


class _Rendered(Sequence[Example]):
    """Drawn when first asked for, so that a short run pays only for the frames it sees."""

    def __init__(self, count: int) -> None:
        self._frames: list[Example | None] = [None] * count

    def __len__(self) -> int:
        return len(self._frames)

    def __getitem__(self, index: int) -> Example:  # type: ignore[override]
        frame = self._frames[index] = self._frames[index] or random_eye(index)
        return frame
