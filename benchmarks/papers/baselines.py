"""The networks of ResDenseDilateNet's table 1, each as its own paper draws it, from pixels to one logit a pixel."""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from ml.models.resdensedilate.network import pupil_logits
from ml.training.layers import INPUT_CHANNELS, convolution, in_float32, standardise


def _stack(*widths: int) -> nn.Sequential:
    return nn.Sequential(*(convolution(a, b) for a, b in pairwise(widths)))


def _resized(features: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(features, like.shape[2:], mode="bilinear")


class UNet(nn.Module):
    """Ronneberger et al. (2015), with padding and batch normalisation."""

    def __init__(self) -> None:
        super().__init__()
        widths = (64, 128, 256, 512, 1024)
        self.down = nn.ModuleList(_stack(a, b, b) for a, b in pairwise((INPUT_CHANNELS, *widths)))
        self.widen = nn.ModuleList(nn.ConvTranspose2d(a, b, 2, 2) for a, b in pairwise(reversed(widths)))
        self.up = nn.ModuleList(_stack(a, b, b) for a, b in pairwise(reversed(widths)))
        self.logits = pupil_logits(widths[0])

    def forward(self, pixels: Tensor) -> Tensor:
        skipped = [self.down[0](standardise(pixels))]
        for down in self.down[1:]:
            skipped.append(down(functional.max_pool2d(skipped[-1], 2)))
        features = skipped.pop()
        for widen, up in zip(self.widen, self.up, strict=True):
            features = up(torch.cat([widen(features), skipped.pop()], 1))
        return in_float32(self.logits, features)[:, 0]


class SegNet(nn.Module):
    """Badrinarayanan et al. (2017): VGG-16 and its mirror image, joined only by the poolings' indices."""

    def __init__(self) -> None:
        super().__init__()
        stages = [(64, 64, 64), (64, 128, 128), (128, 256, 256, 256), (256, 512, 512, 512), (512, 512, 512, 512)]
        self.down = nn.ModuleList(_stack(*stage) for stage in [(INPUT_CHANNELS, 64, 64), *stages[1:]])
        self.up = nn.ModuleList(_stack(*reversed(stage)) for stage in [*reversed(stages[1:]), (64, 64)])
        self.logits = pupil_logits(64, kernel=3)

    def forward(self, pixels: Tensor) -> Tensor:
        features = standardise(pixels)
        argmaxes = []
        for down in self.down:
            features, indices = functional.max_pool2d(down(features), 2, return_indices=True)
            argmaxes.append(indices)
        for up in self.up:
            unpooled = functional.max_unpool2d(features, argmaxes.pop(), (2, 2))
            features = up(unpooled.to(features.dtype))
        return in_float32(self.logits, features)[:, 0]


class _Bottleneck(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int, dilation: int) -> None:
        super().__init__()
        middle = nn.Conv2d(width, width, 3, stride, dilation, dilation, bias=False)
        first, last = convolution(inputs, width, kernel=1), convolution(width, 4 * width, kernel=1)[:2]
        self.body = nn.Sequential(first, middle, nn.BatchNorm2d(width), nn.ReLU(True), last)
        self.shortcut = nn.Identity() if inputs == 4 * width else convolution(inputs, 4 * width, stride, 1)[:2]

    def forward(self, features: Tensor) -> Tensor:
        return torch.relu_(self.body(features) + self.shortcut(features))


def _resnet50(strides: tuple[int, ...], dilations: tuple[int, ...]) -> nn.ModuleList:
    stages = nn.ModuleList()
    inputs = 64
    for width, count, stride, dilation in zip((64, 128, 256, 512), (3, 4, 6, 3), strides, dilations, strict=True):
        stem = [] if stages else [convolution(INPUT_CHANNELS, 64, 2, 7), nn.MaxPool2d(3, 2, 1)]
        rest = (_Bottleneck(4 * width, width, 1, dilation) for _ in range(count - 1))
        stages.append(nn.Sequential(*stem, _Bottleneck(inputs, width, stride, dilation), *rest))
        inputs = 4 * width
    return stages


class _PyramidPooling(nn.Module):
    def __init__(self, width: int, kernel: int) -> None:
        super().__init__()
        self.levels = nn.ModuleList(convolution(2048, width, kernel=1) for _ in range(4))
        self.merge = convolution(2048 + 4 * width, width, kernel=kernel)

    def forward(self, features: Tensor) -> Tensor:
        pooled = (functional.adaptive_avg_pool2d(features, bins) for bins in (1, 2, 3, 6))
        levels = [_resized(level(pool), features) for level, pool in zip(self.levels, pooled, strict=True)]
        merged: Tensor = self.merge(torch.cat([features, *levels], 1))
        return merged


class PSPNet(nn.Module):
    """Zhao et al. (2017), on a dilated ResNet-50, without the auxiliary loss."""

    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(*_resnet50((1, 2, 1, 1), (1, 1, 2, 4)), _PyramidPooling(512, 3), nn.Dropout2d(0.1))
        self.logits = pupil_logits(512)

    def forward(self, pixels: Tensor) -> Tensor:
        return _resized(in_float32(self.logits, self.body(standardise(pixels))), pixels)[:, 0]


class _FlowAlignment(nn.Module):
    """Enlarges coarse features along a flow field that it predicts from both levels."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.fine, self.coarse = (nn.Conv2d(width, width // 2, 1, bias=False) for _ in range(2))
        self.flow = nn.Conv2d(width, 2, 3, padding=1, bias=False)

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        flow = self.flow(torch.cat([_resized(self.coarse(coarse), fine), self.fine(fine)], 1)).float()
        side = fine.shape[-1]
        positions = (torch.arange(side, device=fine.device) + 0.5) * 2 / side - 1
        grid = torch.stack(torch.meshgrid(positions, positions, indexing="xy"), 2) + flow.permute(0, 2, 3, 1) / side
        return functional.grid_sample(coarse, grid, padding_mode="border", align_corners=False).to(fine.dtype)


class SFNet(nn.Module):
    """Li et al. (2020), "Semantic Flow for Fast and Accurate Scene Parsing", on ResNet-50."""

    def __init__(self, width: int = 256) -> None:
        super().__init__()
        self.stages, self.context = _resnet50((1, 2, 2, 2), (1, 1, 1, 1)), _PyramidPooling(width, 1)
        self.lateral = nn.ModuleList(convolution(inputs, width, kernel=1) for inputs in (1024, 512, 256))
        self.align = nn.ModuleList(_FlowAlignment(width) for _ in self.lateral)
        self.refine = nn.ModuleList(convolution(width, width) for _ in self.lateral)
        self.fuse, self.logits = convolution(4 * width, width), pupil_logits(width)

    def forward(self, pixels: Tensor) -> Tensor:
        skipped = [standardise(pixels)]
        for stage in self.stages:
            skipped.append(stage(skipped[-1]))
        levels = [features := self.context(skipped.pop())]
        for lateral, align, refine in zip(self.lateral, self.align, self.refine, strict=True):
            fine = lateral(skipped.pop())
            features = fine + align(features, fine)
            levels.append(refine(features))
        fused = self.fuse(torch.cat([_resized(level, features) for level in levels], 1))
        return _resized(in_float32(self.logits, fused), pixels)[:, 0]


BASELINES: dict[str, Callable[[], nn.Module]] = {"SegNet": SegNet, "U-Net": UNet, "PSPNet": PSPNet, "SFNet": SFNet}
