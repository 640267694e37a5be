"""The two small encoder-decoders of the `fast` model on close-ups.

Both begin by folding 4 x 4 pixels into channels, and keep their weights where the maps are small. In 8-bit integers,
convolving a large image of few channels would take longer than all the rest.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from ml.models.fast.layout import CROP_CELLS, STATES
from ml.training.layers import INPUT_CHANNELS, convolution, in_float32

_FOLD = 4
_LEAST_LOGIT = -14  # A little further down, ONNX Runtime's sigmoid is 0, which has no logarithm.


class Hourglass(nn.Module):
    """Halves the image from each width to the next, and doubles it twice. Returns maps, and numbers for the whole."""

    def __init__(self, widths: tuple[int, ...], maps: int, numbers: int) -> None:
        super().__init__()
        self.stem = convolution(INPUT_CHANNELS * _FOLD**2, widths[0])
        self.down = nn.ModuleList(convolution(a, b, 2) for a, b in pairwise(widths))
        *_, shallow, middle, deep = widths
        self.mix = nn.ModuleList(convolution(width, width) for width in (shallow, middle, deep))
        self.context = convolution(deep, deep)
        self.narrow = nn.ModuleList(convolution(a, b, kernel=1) for a, b in ((deep, middle), (middle, shallow)))
        self.up = nn.ModuleList(convolution(width, width) for width in (middle, shallow))
        self.maps = nn.Linear(shallow, maps)
        self.numbers = nn.Sequential(nn.Linear(2 * deep, 64), nn.ReLU(), nn.Linear(64, numbers))

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        features = self.stem(_fold_and_standardise(pixels))
        unmixed = len(self.down) + 1 - len(self.mix)
        skips = []
        for level in range(len(self.down) + 1):
            if level:
                features = self.down[level - 1](features)
            if level >= unmixed:
                features = features + self.mix[level - unmixed](features)
                skips.append(features)
        features = skips.pop() + self.context(features)
        pooled = torch.cat([features.mean((2, 3)), features.amax((2, 3))], 1)
        for narrow, up in zip(self.narrow, self.up, strict=True):
            features = up(functional.interpolate(narrow(features), scale_factor=2.0) + skips.pop())
        maps = in_float32(self.maps, features.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
        return maps, in_float32(self.numbers, pooled)


class Detector(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.body = Hourglass((32, 64, 96, 128), maps=5, numbers=len(STATES) + 1)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return maps, the state logits, and the logit that an eye is in view.

        The maps are the logit of the pupil's cell, its offset in x and y in cells, and the log radius of the pupil and
        of the eye. A closed eye is marked at its middle.
        """
        maps, numbers = self.body(pixels)
        return maps, numbers[:, 1:], numbers[:, 0]


class Segmenter(nn.Module):
    """The visible pupil is the whole pupil times what no lid covers, so an ellipse or a contour trains both."""

    def __init__(self) -> None:
        super().__init__()
        self.body = Hourglass((48, 64, 96), maps=2 * 2**2, numbers=len(STATES) + 3)
        # Labs differ on whether a covered pupil's centre is that of the whole or of the visible part.
        self.toward_visible = nn.Parameter(torch.zeros(()))

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
        """Return the log coverage of the whole and of the visible pupil, the centre's offset from the whole's
        centroid, the state logits, and the logit that this crop's prediction is right."""
        maps, numbers = self.body(pixels)
        if not self.training:
            maps = maps.clamp(min=_LEAST_LOGIT)
        whole, uncovered = functional.logsigmoid(functional.pixel_shuffle(maps, 2)).unbind(1)
        visible = whole + uncovered
        offset = 10 * self.toward_visible * (centroid(visible) - centroid(whole))
        return whole, visible, offset + 0.02 * numbers[:, :2], numbers[:, 3:], numbers[:, 2]


def centroid(log_coverage: Tensor) -> Tensor:
    """Return the centroid in window units. Squaring the coverage keeps faint stray cells from pulling it."""
    cells = (torch.arange(CROP_CELLS, device=log_coverage.device) + 0.5) / CROP_CELLS - 0.5
    positions = torch.stack([cells.repeat(CROP_CELLS), cells.repeat_interleave(CROP_CELLS)], 1)
    with torch.autocast(log_coverage.device.type, enabled=False):
        return torch.softmax(2 * log_coverage.flatten(1), 1) @ positions


def _fold_and_standardise(pixels: Tensor) -> Tensor:
    """Make channels that ignore gain, offset and bit depth.

    The eighth root tells a pupil from a dark iris, as a logarithm would, in a quarter of the time.
    """
    *_, rows, columns = pixels.shape
    blocks = pixels.reshape(-1, rows // _FOLD, _FOLD, columns // _FOLD, _FOLD).transpose(2, 3).flatten(1)
    centred = blocks - blocks.mean(1, keepdim=True)
    linear = centred / (centred.abs().mean(1, keepdim=True) + 1e-6)
    shadows = (linear + (0.2 - linear.amin(1, keepdim=True))).sqrt().sqrt().sqrt()
    channels = linear, 16 * (shadows - shadows.mean(1, keepdim=True))
    cells = (-1, rows // _FOLD, columns // _FOLD, _FOLD**2)
    return torch.cat([channel.reshape(cells) for channel in channels], 3).clamp(-5, 5).permute(0, 3, 1, 2)
