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
from ml.training.optimisers import make_optimiser
from ml.training.threads import ThreadTuner

Item = TypeVar("Item")

_LONGEST_GRADIENT = 5.0
_WARM_UP, _COOL_DOWN = 0.05, 0.7  # shares of the run, in which the learning rate rises and falls
_FIRST_RATE = 0.02  # of the full learning rate


class Learner(nn.Module, Generic[Item]):
    """A model's networks, with their loss."""

    def forward(self, examples: Sequence[Item], rng: np.random.Generator, done: float) -> Tensor:
        """Return the loss of one batch. `done` is the share of the run that lies behind."""
        raise NotImplementedError

    def learns_from(self, example: Item) -> bool:
        return True


def half_precision(device: torch.device) -> torch.dtype | None:
    """Choose the type for mixed precision. Emulated, bfloat16 is several times slower than float32."""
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
    """Train the learner, and return the steps taken.

    Mixing in `replay` keeps what the labels do not show, such as closed eyes, from being forgotten.
    """
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    learner.to(device).to(memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    weights = {parameter: _in_memory_order(parameter.detach()) for parameter in learner.parameters()}
    optimiser = make_optimiser(list(weights.values()), recipe)
    half = half_precision(device)
    scaler = torch.amp.GradScaler(device.type, enabled=half == torch.float16)
    longest = _LONGEST_GRADIENT if recipe.clipped else math.inf
    rng = np.random.default_rng(config.seed)
    replay_count = round(recipe.replay_share * recipe.batch_size) if replay else 0
    labelled, replayed = (_epochs(source, learner.learns_from, rng) for source in (examples, replay))
    start, step = time.monotonic(), 0
    allowed = max(config.deadline - start, 1e-9)
    with ThreadTuner(config.threads) as threads:
        # A step is not begun if one of the usual length would end past the deadline.
        while (done := max(step / config.steps, (time.monotonic() - start) * (1 + 1 / max(step, 1)) / allowed)) < 1:
            config.progress(done)
            if recipe.annealed:
                rate = recipe.learning_rate * min(done / _WARM_UP + _FIRST_RATE, 1, (1 - done) / _COOL_DOWN)
                for group in optimiser.param_groups:
                    group["lr"] = rate
            batch = [*islice(labelled, recipe.batch_size - replay_count), *islice(replayed, replay_count)]
            with torch.autocast(device.type, half, enabled=half is not None):
                loss = learner(batch, rng, done)
            for parameter in weights:
                parameter.grad = None
            scaler.scale(loss).backward()
            for parameter, weight in weights.items():
                weight.grad = None if parameter.grad is None else _in_memory_order(parameter.grad)
            scaler.unscale_(optimiser)
            # The scaler finds its scale by overflowing, and skips those steps.
            must_be_finite = not scaler.is_enabled()
            nn.utils.clip_grad_norm_(list(weights), longest, error_if_nonfinite=must_be_finite, foreach=True)
            scaler.step(optimiser)
            scaler.update()
            step += 1
            threads.after_step()
    learner.cpu().eval()
    return step


def _in_memory_order(weight: Tensor) -> Tensor:
    """Return a contiguous matrix. Given channels-last weights, a fused optimiser spends 90% of its time copying."""
    return weight.permute(0, 2, 3, 1).flatten(1) if weight.ndim == 4 else weight


def _epochs(examples: Sequence[Item], wanted: Callable[[Item], bool], rng: np.random.Generator) -> Iterator[Item]:
    """Yield the wanted examples for ever, in a new order each epoch. None is decoded before it is needed."""
    indices = list(range(len(examples)))
    while indices:
        shuffled = rng.permutation(indices).tolist()
        indices = []
        for index in shuffled:
            if wanted(example := examples[index]):
                indices.append(index)
                yield example
    raise NothingToLearnError("it learns where pupils are, and no label has a centre or an outline. Place some first.")
