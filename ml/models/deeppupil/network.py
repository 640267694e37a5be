"""The network of the paper's section 3.2."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from ml.training.layers import INPUT_CHANNELS, Residual, convolution, in_float32, standardise

_FIRST_WIDTH = 32
_DROPOUT = 0.4


class DeepPupilNet(nn.Module):
    """A stage is a residual block with its pooling, a transposed convolution, and the skip connection between."""

    def __init__(self, stages: int) -> None:
        super().__init__()
        widths = [_FIRST_WIDTH * 2**stage for stage in range(stages)]
        self.encoder = nn.ModuleList(Residual(a, b) for a, b in pairwise([INPUT_CHANNELS, *widths]))
        self.deepest = nn.Sequential(nn.Dropout(_DROPOUT), Residual(widths[-1], 2 * widths[-1]), nn.Dropout(_DROPOUT))
        self.skips = nn.ModuleList(convolution(width, width) for width in widths)
        self.decoder = nn.ModuleList(_doubling(2 * a, b) for a, b in pairwise([widths[-1], *reversed(widths)]))
        self.merge = convolution(2 * _FIRST_WIDTH, _FIRST_WIDTH)
        self.heatmap = nn.Conv2d(_FIRST_WIDTH, 1, 1)
        for parameter in self.heatmap.parameters():  # A flat first heatmap gives the soft argmax no false peak.
            nn.init.zeros_(parameter)

    def forward(self, pixels: Tensor) -> Tensor:
        features = standardise(pixels)
        skipped = []
        for block, skip in zip(self.encoder, self.skips, strict=True):
            features = block(features)
            skipped.append(skip(features))
            features = functional.max_pool2d(features, 2)
        features = self.deepest(features)
        for doubling in self.decoder:
            features = torch.cat([doubling(features), skipped.pop()], 1)
        return in_float32(self.heatmap, self.merge(features))[:, 0]


def _doubling(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.ConvTranspose2d(inputs, outputs, 2, 2, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(True))
