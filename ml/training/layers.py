"""The pieces that the networks have in common."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from ml.pupil import Array

INPUT_CHANNELS = 2  # what `standardise` makes of a grey image


def standardise(pixels: Tensor) -> Tensor:
    """Make two channels that ignore gain, offset and bit depth. The logarithm tells a pupil from a dark iris."""
    centred = pixels - pixels.mean((2, 3), keepdim=True)
    linear = centred / (centred.abs().mean((2, 3), keepdim=True) + 1e-6)
    shadows = torch.log(linear - linear.amin((2, 3), keepdim=True) + 0.25)
    channels = linear.clamp(-4, 4), 2 * (shadows - shadows.mean((2, 3), keepdim=True))
    return torch.stack([channel[:, 0] for channel in channels], 3).permute(0, 3, 1, 2)  # channels last


def convolution(inputs: int, outputs: int, stride: int = 1, kernel: int = 3) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(True),
    )


class Residual(nn.Module):
    """The basic block of He et al. (2016): two convolutions beside a shortcut."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.body = nn.Sequential(convolution(inputs, outputs, stride), convolution(outputs, outputs)[:2])
        same = inputs == outputs and stride == 1
        self.shortcut = nn.Identity() if same else convolution(inputs, outputs, stride, kernel=1)[:2]

    def forward(self, features: Tensor) -> Tensor:
        return torch.relu_(self.body(features) + self.shortcut(features))


def in_float32(layer: nn.Module, features: Tensor) -> Tensor:
    """Run a network's last layer, in which half precision would round positions to a visible part of a pixel."""
    with torch.autocast(features.device.type, enabled=False):
        output: Tensor = layer(features.float())
    return output


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """Let a module predict in the middle of its training, without learning from it."""
    modes = {part: part.training for part in module.modules()}
    module.eval()
    with torch.no_grad():
        yield
    for part, mode in modes.items():
        part.training = mode


def to_tensor(values: Array, module: nn.Module) -> Tensor:
    """Return the values as float32, on the module's device."""
    return torch.as_tensor(values.astype(np.float32, copy=False), device=next(module.parameters()).device)
