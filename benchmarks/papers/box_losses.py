"""The alternatives to the Contour Centering Loss, on boxes of (left, top, right, bottom)."""

import math

import torch
from torch import Tensor

_TINY = 1e-6


class _Pair:
    def __init__(self, predicted: Tensor, true: Tensor) -> None:
        self.size, self.true_size = predicted[:, 2:] - predicted[:, :2] + _TINY, true[:, 2:] - true[:, :2] + _TINY
        shared = (predicted[:, 2:].minimum(true[:, 2:]) - predicted[:, :2].maximum(true[:, :2])).clamp(min=0).prod(1)
        self.iou = shared / (self.size.prod(1) + self.true_size.prod(1) - shared)
        self.hull = predicted[:, 2:].maximum(true[:, 2:]) - predicted[:, :2].minimum(true[:, :2]) + _TINY
        self.offset = (predicted[:, :2] + predicted[:, 2:] - true[:, :2] - true[:, 2:]) / 2
        self.distance = self.offset.square().sum(1) / self.hull.square().sum(1)


def ciou(predicted: Tensor, true: Tensor) -> Tensor:
    """Zheng et al. (2020), "Distance-IoU Loss"."""
    pair = _Pair(predicted, true)
    aspect = (2 / math.pi * (torch.atan2(*pair.true_size.T) - torch.atan2(*pair.size.T))).square()
    return 1 - pair.iou + pair.distance + (aspect / (1 - pair.iou + aspect + _TINY)).detach() * aspect


def eiou(predicted: Tensor, true: Tensor) -> Tensor:
    """Zhang et al. (2022), "Focal and Efficient IOU Loss"."""
    pair = _Pair(predicted, true)
    return 1 - pair.iou + pair.distance + ((pair.size - pair.true_size) / pair.hull).square().sum(1)


def siou(predicted: Tensor, true: Tensor) -> Tensor:
    """Gevorgyan (2022), "SIoU Loss". Its angle cost is the sine of twice the offset's angle."""
    pair = _Pair(predicted, true)
    angle = 2 * pair.offset.abs().prod(1) / (pair.offset.square().sum(1) + _TINY)
    distance = (1 - torch.exp((angle[:, None] - 2) * (pair.offset / pair.hull).square())).sum(1)
    shape = ((1 - torch.exp(-(pair.size - pair.true_size).abs() / pair.size.maximum(pair.true_size))) ** 4).sum(1)
    return 1 - pair.iou + (distance + shape) / 2


BOX_LOSSES = {"CIoU": ciou, "SIoU": siou, "EIoU": eiou}
