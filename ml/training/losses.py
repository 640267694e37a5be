"""Losses for labels that may be partial: each is taken only from the examples that have its part."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ml.geometry.masks import coverage
from ml.geometry.window import Window, to_cells
from ml.pupil import Array, Example, Pupil, State

_UNLABELLED = -100  # what cross_entropy ignores
_ELLIPSE_POINTS = 48


def counted_mean(losses: Tensor, counted: Array) -> Tensor:
    """Average the `counted` losses, over at least a quarter of the batch so that a few do not weigh too much."""
    return (losses * torch.as_tensor(counted, device=losses.device)).sum() / max(
        int(counted.sum()), len(counted) // 4, 1
    )


def yes_or_no_loss(logits: Tensor, truth: Tensor, counted: Array) -> Tensor:
    return counted_mean(functional.binary_cross_entropy_with_logits(logits, truth, reduction="none"), counted)


def state_loss(logits: Tensor, examples: Sequence[Example], smoothing: float) -> Tensor:
    states = [list(State).index(example.pupil.state) if example.pupil.state else _UNLABELLED for example in examples]
    truth = torch.as_tensor(states, device=logits.device)
    return functional.cross_entropy(logits, truth, reduction="none", label_smoothing=smoothing).mean()


def area_losses(
    whole: Tensor, visible: Tensor, pupils: Sequence[Pupil], crops: Sequence[Window], slack: float
) -> Tensor:
    """Return the cross-entropy of both maps of log coverage, per cell of the pupil and `slack` cells more."""
    ellipses = [pupil.ellipse.outline(_ELLIPSE_POINTS) if pupil.ellipse else None for pupil in pupils]
    contours = [pupil.contour.points if pupil.contour else None for pupil in pupils]
    return _area_loss(whole, ellipses, crops, slack) + _area_loss(visible, contours, crops, slack)


def _area_loss(log_coverage: Tensor, outlines: Sequence[Array | None], crops: Sequence[Window], slack: float) -> Tensor:
    targets = np.zeros(tuple(log_coverage.shape), np.float32)
    for target, outline, crop in zip(targets, outlines, crops, strict=True):
        if outline is not None:
            target[:] = coverage(to_cells(crop.from_frame(outline), len(target)), len(target))
    truth = torch.as_tensor(targets, device=log_coverage.device)
    log_rest = torch.log(1e-6 - torch.expm1(log_coverage))
    entropy = -(truth * log_coverage + (1 - truth) * log_rest).sum((1, 2)) / (truth.sum((1, 2)) + slack)
    return counted_mean(entropy, np.array([outline is not None for outline in outlines]))
