"""The one training loop, shared by every model, and by the worker, the command line and the pipeline."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Generic, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from ml.config import NothingToLearnError, OptimizerConfig, TrainConfig

Item = TypeVar("Item")

_LONGEST_GRADIENT = 5.0
_WARM_UP = 0.05  # share of the run


class Learner(nn.Module, Generic[Item]):
    """A model's networks, with the way they learn."""

    def forward(self, examples: Sequence[Item], rng: np.random.Generator, done: float) -> Tensor:
        """The loss of one batch, when a share `done` of the run lies behind."""
        raise NotImplementedError

    def learns_from(self, example: Item) -> bool:
        return True


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def half_precision(device: torch.device) -> torch.dtype | None:
    """Emulated, bfloat16 is several times slower than float32. GPUs that lack it have float16."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else None


def fit(
    learner: Learner[Item],
    examples: Sequence[Item],
    recipe: OptimizerConfig,
    config: TrainConfig,
    replay: Sequence[Item] = (),
) -> int:
    """Returns the steps taken.

    Mixing in `replay` keeps what the labels do not show, such as closed eyes, from being forgotten.
    """
    device, rng = best_device(), np.random.default_rng(config.seed)
    learner.to(device).to(memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    weights = {parameter: _as_stored(parameter.detach()) for parameter in learner.parameters()}
    optimiser, half = _optimiser(list(weights.values()), recipe), half_precision(device)
    scaler = torch.amp.GradScaler(device.type, enabled=half == torch.float16)
    rehearsed = round(recipe.rehearsed * recipe.batch_size) if replay else 0
    labelled, remembered = (_epochs(source, learner.learns_from, rng) for source in (examples, replay))
    start, step = time.monotonic(), 0
    allowed = max(config.deadline - start, 1e-9)
    # A step is not begun if one of the usual length would end past the deadline.
    while (done := max(step / config.steps, (time.monotonic() - start) * (1 + 1 / max(step, 1)) / allowed)) < 1:
        config.progress(done)
        for group in optimiser.param_groups if recipe.annealed else ():
            group["lr"] = recipe.learning_rate * min(done / _WARM_UP + 0.02, 1, (1 - done) / 0.7)
        batch = [*islice(labelled, recipe.batch_size - rehearsed), *islice(remembered, rehearsed)]
        with torch.autocast(device.type, half, enabled=half is not None):
            loss = learner(batch, rng, done)
        learner.zero_grad()
        scaler.scale(loss).backward()
        for parameter, weight in weights.items():
            weight.grad = None if parameter.grad is None else _as_stored(parameter.grad)
        scaler.unscale_(optimiser)
        # The scaler finds its scale by overflowing, and skips those steps.
        strict, longest = not scaler.is_enabled(), _LONGEST_GRADIENT if recipe.clipped else math.inf
        nn.utils.clip_grad_norm_(learner.parameters(), longest, error_if_nonfinite=strict, foreach=True)
        scaler.step(optimiser)
        scaler.update()
        step += 1
    learner.cpu().eval()
    return step


def _as_stored(weight: Tensor) -> Tensor:
    """A view in the order of memory. Given channels-last weights, a fused optimiser spends 90% of its time copying."""
    return weight.permute(0, 2, 3, 1) if weight.ndim == 4 else weight


def _optimiser(weights: list[Tensor], recipe: OptimizerConfig) -> torch.optim.Optimizer:
    groups = [
        {"params": [w for w in weights if w.ndim > 1], "weight_decay": recipe.weight_decay},
        {"params": [w for w in weights if w.ndim <= 1], "weight_decay": 0.0},
    ]
    match recipe.optimiser:
        case "adamw":
            return torch.optim.AdamW(groups, recipe.learning_rate, betas=(0.9, 0.98), fused=True)
        case "adam":
            return torch.optim.Adam(groups, recipe.learning_rate, fused=True)
        case "sgd":  # Fused, it keeps an uninitialised momentum when the scaler skips its first step.
            return torch.optim.SGD(groups, recipe.learning_rate, momentum=0.9, foreach=True)


def _epochs(examples: Sequence[Item], wanted: Callable[[Item], bool], rng: np.random.Generator) -> Iterator[Item]:
    """The wanted examples, over and over, in a new order each time. None is decoded before its turn."""
    indices = list(range(len(examples)))
    while indices:
        shuffled, indices = rng.permutation(indices).tolist(), []
        for index in shuffled:
            if wanted(example := examples[index]):
                indices.append(index)
                yield example
    raise NothingToLearnError("it learns where pupils are, and no label has a centre or an outline. Place some first.")
