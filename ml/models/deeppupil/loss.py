"""The loss of the paper's section 3.3. Centres are (x, y) in pixels of the heatmap."""

import torch
from torch import Tensor

from ml.models.deeppupil.settings import BETA

SIGMA = 7.0
ALPHA = 0.3


def gaussian_heatmaps(centres: Tensor, like: Tensor) -> Tensor:
    """Return the targets (equation 2)."""
    xs, ys = _axes(like)
    squared = (xs - centres[:, 0, None, None]) ** 2 + (ys[:, None] - centres[:, 1, None, None]) ** 2
    return torch.exp(-squared / (2 * SIGMA**2))


def soft_argmax(heatmaps: Tensor) -> Tensor:
    """Return each heatmap's centre (equations 6 and 7)."""
    xs, ys = _axes(heatmaps)
    chances = torch.softmax(BETA * heatmaps.flatten(1), 1).view_as(heatmaps)
    return torch.stack([(chances.sum(1) * xs).sum(1), (chances.sum(2) * ys).sum(1)], 1)


def joint_loss(heatmaps: Tensor, centres: Tensor) -> Tensor:
    """Compute equations 3, 9, 5 and 10, in that order."""
    heatmap_error = (gaussian_heatmaps(centres, heatmaps) - heatmaps).square().sum((1, 2))
    centre_error = (centres - soft_argmax(heatmaps)).square().sum(1)
    return (ALPHA * heatmap_error + (1 - ALPHA) * centre_error).mean()


def _axes(heatmaps: Tensor) -> tuple[Tensor, Tensor]:
    _, rows, columns = heatmaps.shape
    return torch.arange(columns).to(heatmaps), torch.arange(rows).to(heatmaps)
