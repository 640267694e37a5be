"""Trains the `fast` model and writes it as weights, to train on from, and as ONNX, to run without torch."""

import math
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file
from safetensors.torch import save as serialise

from ml.fast import layout
from ml.fast.learner import FastLearner
from ml.pupil import Example
from ml.render.eyes import random_eye
from ml.training import Schedule, fit

_REHEARSAL_FRAMES = 600
_STARTER_STEPS_PER_FRAME = 0.3  # each rendered frame is seen about ten times, never twice alike


def train(
    examples: Sequence[Example],
    folder: Path,
    steps: int,
    seed: int = 0,
    deadline: float = math.inf,
    progress: Callable[[float], None] = lambda _: None,
) -> int:
    """Adapts the starter, which has seen no real subject, to the examples. Returns the steps taken."""
    learner = load(layout.STARTER)
    # A few labels should nudge the starter; thousands can afford to overwrite it.
    rate = min(3e-3, 1e-4 * math.sqrt(len(examples)))
    rehearsal = _Rendered(min(_REHEARSAL_FRAMES, 2 * steps))
    taken = fit(learner, examples, Schedule(steps, rate, seed=seed, deadline=deadline), rehearsal, progress)
    save(learner, folder)
    return taken


def train_starter(folder: Path, steps: int, progress: Callable[[float], None]) -> None:
    torch.manual_seed(0)
    learner = FastLearner()
    fit(learner, _Rendered(math.ceil(steps / _STARTER_STEPS_PER_FRAME)), Schedule(steps, 5e-3), progress=progress)
    save(learner, folder)


def load(folder: Path) -> FastLearner:
    learner = FastLearner()
    learner.load_state_dict(load_file(folder / layout.WEIGHTS_FILE))
    return learner.eval()


def save(learner: FastLearner, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    weights = {name: w.half() if w.ndim > 1 else w for name, w in learner.state_dict().items()}
    (folder / layout.WEIGHTS_FILE).write_bytes(serialise({name: w.contiguous() for name, w in weights.items()}))
    saved = load(folder)  # so that both files hold the same, rounded, weights
    for name, size in layout.NETWORK_PIXELS.items():
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            # The tracing exporter takes a fraction of a second; its successor, ten.
            torch.onnx.export(
                saved.get_submodule(name),
                (torch.rand(2, 1, size, size),),
                folder / f"{name}.onnx",
                input_names=["pixels"],
                dynamic_axes={"pixels": {0: "batch"}},
                dynamo=False,
            )


class _Rendered(Sequence[Example]):
    """Drawn when first asked for, so that a short run pays only for the frames it sees."""

    def __init__(self, count: int) -> None:
        self._frames: list[Example | None] = [None] * count

    def __len__(self) -> int:
        return len(self._frames)

    def __getitem__(self, index: int) -> Example:  # type: ignore[override]
        frame = self._frames[index] = self._frames[index] or random_eye(index)
        return frame
