"""Muon (Jordan et al., 2024) for a network's matrices, and AdamW for the rest, as one optimiser."""

from collections.abc import Sequence

import torch
from torch import Tensor

_NARROWEST = 16  # A matrix with fewer rows is an output layer, whose rows have scales of their own.


class MuonAndAdamW(torch.optim.Optimizer):
    def __init__(self, weights: Sequence[Tensor], learning_rate: float, weight_decay: float) -> None:
        hidden = [weight for weight in weights if weight.ndim == 2 and len(weight) >= _NARROWEST]
        others = [weight for weight in weights if weight.ndim != 2 or len(weight) < _NARROWEST]
        self._parts: tuple[torch.optim.Optimizer, ...] = (
            torch.optim.Muon(hidden, learning_rate, weight_decay, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(others, learning_rate, betas=(0.9, 0.98), weight_decay=0, fused=True),
        )
        super().__init__([group for part in self._parts for group in part.param_groups], {})

    def step(self) -> None:  # type: ignore[override]
        for part in self._parts:
            part.step()
