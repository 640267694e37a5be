"""ResNet-18, a dense dilated convolutions merging module (DDCM) on each of its stages, and a light decoder."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from ml.training.layers import INPUT_CHANNELS, Residual, convolution, in_float32, standardise

_WIDTHS = (64, 128, 256, 512)
_RATES = (1, 2, 4)  # as in the paper's figure 2
_LAST_WIDTH = 32
_BACKGROUND_LOGIT = -3.0  # Most of a frame is not pupil.


def pupil_logits(inputs: int, kernel: int = 1) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, 1, kernel, padding=kernel // 2)
    nn.init.constant_(layer.get_parameter("bias"), _BACKGROUND_LOGIT)
    return layer


class Dilated(nn.Conv2d):
    """The dilated convolution of section 2.1."""

    def __init__(self, inputs: int, outputs: int, rate: int) -> None:
        super().__init__(inputs, outputs, 3, padding=rate, dilation=rate, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        if max(features.shape[2:]) <= self.dilation[0]:  # All but the middle tap would fall on padding.
            return functional.conv2d(features, self.weight[:, :, 1:2, 1:2])
        return super().forward(features)


class DenseDilated(nn.Module):
    """Section 2.2: each dilated convolution sees the input and all earlier outputs, and a last one merges them."""

    def __init__(self, width: int) -> None:
        super().__init__()
        growth = width // 2
        self.dilated = nn.ModuleList(
            nn.Sequential(Dilated(width + layer * growth, growth, rate), nn.BatchNorm2d(growth), nn.ReLU(True))
            for layer, rate in enumerate(_RATES)
        )
        self.merge = convolution(width + len(_RATES) * growth, width, kernel=1)

    def forward(self, features: Tensor) -> Tensor:
        for layer in self.dilated:
            features = torch.cat([features, layer(features)], 1)
        merged: Tensor = self.merge(features)
        return merged


class ResDenseDilateNet(nn.Module):
    """Gives the logit of the pupil at every pixel. The input's side is a multiple of 32."""

    def __init__(self, dense_dilated: bool = True) -> None:
        super().__init__()
        self.stem = convolution(INPUT_CHANNELS, _WIDTHS[0], stride=2, kernel=7)
        self.stages = nn.ModuleList(
            nn.Sequential(Residual(a, b, b // a), Residual(b, b)) for a, b in pairwise((_WIDTHS[0], *_WIDTHS))
        )
        self.contexts = nn.ModuleList(DenseDilated(width) if dense_dilated else nn.Identity() for width in _WIDTHS)
        widths = (*reversed(_WIDTHS), _LAST_WIDTH)
        self.detail = convolution(_WIDTHS[0], _LAST_WIDTH, kernel=1)
        self.narrow = nn.ModuleList(convolution(a, b, kernel=1) for a, b in pairwise(widths))
        self.blend = nn.ModuleList(convolution(width, width) for width in widths[1:])
        self.logits = pupil_logits(_LAST_WIDTH)

    def forward(self, pixels: Tensor) -> Tensor:
        features = self.stem(standardise(pixels))
        skipped = [self.detail(features)]
        features = functional.max_pool2d(features, 3, 2, 1)
        for stage, context in zip(self.stages, self.contexts, strict=True):
            features = stage(features)
            skipped.append(context(features))
        features = skipped.pop()
        for narrow, blend in zip(self.narrow, self.blend, strict=True):
            features = blend(functional.interpolate(narrow(features), scale_factor=2.0) + skipped.pop())
        return functional.interpolate(in_float32(self.logits, features), scale_factor=2.0, mode="bilinear")[:, 0]
