"""The optimisers that a recipe can name."""

from collections.abc import Sequence
from typing import Any, cast

import torch
from torch import Tensor
from torch.optim.adam import adam

from ml.config import OptimizerConfig
from ml.training.muon import MuonAndAdamW

_BETAS = {"adam": (0.9, 0.999), "adamw": (0.9, 0.98)}
_EPSILON = 1e-8
_MOMENTUM = 0.9


def make_optimiser(weights: Sequence[Tensor], recipe: OptimizerConfig) -> torch.optim.Optimizer:
    groups: list[dict[str, Any]] = [
        {"params": [w for w in weights if w.ndim > 1], "lr": recipe.learning_rate, "weight_decay": recipe.weight_decay},
        {"params": [w for w in weights if w.ndim <= 1], "lr": recipe.learning_rate, "weight_decay": 0.0},
    ]
    if recipe.optimiser == "muon":
        return MuonAndAdamW(weights, recipe.learning_rate, recipe.weight_decay)
    if recipe.optimiser == "sgd":  # Fused, it keeps an uninitialised momentum when the scaler skips its first step.
        return torch.optim.SGD(groups, momentum=_MOMENTUM, foreach=True)
    return cast(torch.optim.Optimizer, _Adam(groups, _BETAS[recipe.optimiser], decoupled=recipe.optimiser == "adamw"))


class _Adam:
    """Torch's fused Adam, with as much of an `Optimizer` as the loop and the gradient scaler use.

    Making a real one imports torch's compiler, which takes as long as twenty steps of `fast`.
    """

    def __init__(self, groups: list[dict[str, Any]], betas: tuple[float, float], decoupled: bool) -> None:
        self.param_groups, self._betas, self._decoupled = groups, betas, decoupled
        weights = [weight for group in groups for weight in group["params"]]
        self._means = {weight: torch.zeros_like(weight) for weight in weights}
        self._squares = {weight: torch.zeros_like(weight) for weight in weights}
        self._steps = {weight: torch.zeros((), device=weight.device) for weight in weights}

    def step(self) -> None:
        for group in self.param_groups:
            weights = [weight for weight in group["params"] if weight.grad is not None]
            adam(
                params=weights,
                grads=[weight.grad for weight in weights],
                exp_avgs=[self._means[weight] for weight in weights],
                exp_avg_sqs=[self._squares[weight] for weight in weights],
                max_exp_avg_sqs=[],
                state_steps=[self._steps[weight] for weight in weights],
                fused=True,
                decoupled_weight_decay=self._decoupled,
                amsgrad=False,
                beta1=self._betas[0],
                beta2=self._betas[1],
                lr=group["lr"],
                weight_decay=group["weight_decay"],
                eps=_EPSILON,
                maximize=False,
            )
