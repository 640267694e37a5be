"""The one training loop, shared by the worker, the command line, the pipeline and the starter."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from ml.pupil import Example

_WARM_UP = 0.05  # share of the run
_REHEARSED = 0.2  # share of each batch


@dataclass(frozen=True)
class Schedule:
    steps: int
    learning_rate: float
    batch_size: int = 32
    seed: int = 0
    deadline: float = math.inf  # on time.monotonic(); the schedule is squeezed to end by then


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def fit(
    learner: nn.Module,
    examples: Sequence[Example],
    schedule: Schedule,
    rehearsal: Sequence[Example] = (),
    progress: Callable[[float], None] = lambda _: None,
) -> int:
    """Trains a module that maps (examples, rng) to a loss, and returns the steps taken.

    Mixing in `rehearsal` keeps what the labels do not show, such as closed eyes, from being forgotten.
    """
    device, rng = best_device(), np.random.default_rng(schedule.seed)
    learner.to(device).to(memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    groups = [
        {"params": [p for p in learner.parameters() if p.ndim > 1], "weight_decay": 0.03},
        {"params": [p for p in learner.parameters() if p.ndim <= 1], "weight_decay": 0.0},
    ]
    optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)
    rehearsed = round(_REHEARSED * schedule.batch_size) if rehearsal else 0
    start, step, half_precision = time.monotonic(), 0, _has_bfloat16(device)
    allowed = max(schedule.deadline - start, 1e-9)
    while (done := max(step / schedule.steps, (time.monotonic() - start) / allowed)) < 1:
        progress(done)
        for group in optimiser.param_groups:
            group["lr"] = schedule.learning_rate * min(done / _WARM_UP + 0.02, 1, (1 - done) / 0.7)
        batch = [examples[i] for i in rng.integers(len(examples), size=schedule.batch_size - rehearsed).tolist()]
        batch += [rehearsal[int(rng.integers(len(rehearsal)))] for _ in range(rehearsed)]
        with torch.autocast(device.type, torch.bfloat16, enabled=half_precision):
            loss = learner(batch, rng)
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(learner.parameters(), 5.0, error_if_nonfinite=True, foreach=True)
        optimiser.step()
        step += 1
    learner.cpu().eval()
    return step


def _has_bfloat16(device: torch.device) -> bool:
    """Emulated, it is several times slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
