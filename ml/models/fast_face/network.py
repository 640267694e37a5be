"""The small encoder-decoder that segments an eye on a face."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from ml.models.fast_face.layout import CROP_CELLS, STATES
from ml.training.layers import INPUT_CHANNELS, convolution, in_float32, standardise


class Hourglass(nn.Module):
    """Halves the image once per width and doubles it twice. Returns maps, and numbers for the whole image."""

    def __init__(self, widths: tuple[int, ...], maps: int, numbers: int) -> None:
        super().__init__()
        self.down = nn.ModuleList(convolution(a, b, 2) for a, b in pairwise((INPUT_CHANNELS, *widths)))
        *_, shallow, middle, deep = widths
        self.mix = nn.ModuleList(convolution(width, width) for width in (shallow, middle, deep))
        self.context = convolution(deep, deep)
        self.narrow = nn.ModuleList(convolution(a, b, kernel=1) for a, b in ((deep, middle), (middle, shallow)))
        self.up = nn.ModuleList(convolution(width, width) for width in (middle, shallow))
        self.maps = nn.Conv2d(shallow, maps, 1)
        self.numbers = nn.Sequential(nn.Linear(2 * deep, 48), nn.ReLU(), nn.Linear(48, numbers))

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        features = standardise(pixels)
        unmixed = len(self.down) - len(self.mix)
        skips = []
        for level, down in enumerate(self.down):
            features = down(features)
            if level >= unmixed:
                features = features + self.mix[level - unmixed](features)
                skips.append(features)
        features = skips.pop() + self.context(features)
        pooled = torch.cat([features.mean((2, 3)), features.amax((2, 3))], 1)
        for narrow, up in zip(self.narrow, self.up, strict=True):
            features = up(functional.interpolate(narrow(features), scale_factor=2.0) + skips.pop())
        return in_float32(self.maps, features), in_float32(self.numbers, pooled)


class Segmenter(nn.Module):
    """The visible pupil is the whole pupil times what no lid covers, so an ellipse or a contour trains both."""

    def __init__(self) -> None:
        super().__init__()
        self.body = Hourglass((16, 32, 64), maps=2, numbers=len(STATES) + 3)
        # Labs differ on whether a covered pupil's centre is that of the whole or of the visible part.
        self.toward_visible = nn.Parameter(torch.zeros(()))

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
        """Return the log coverage of the whole and of the visible pupil, the centre's offset from the whole's
        centroid, the state logits, and the logit that this crop's prediction is right."""
        maps, numbers = self.body(pixels)
        whole, uncovered = functional.logsigmoid(maps).unbind(1)
        visible = whole + uncovered
        offset = 10 * self.toward_visible * (centroid(visible) - centroid(whole))
        return whole, visible, offset + 0.02 * numbers[:, :2], numbers[:, 3:], numbers[:, 2]


def centroid(log_coverage: Tensor) -> Tensor:
    """Return the centroid in window units. Squaring the coverage keeps faint stray cells from pulling it."""
    weights = torch.softmax(2 * log_coverage.flatten(1), 1).reshape(-1, CROP_CELLS, CROP_CELLS)
    positions = (torch.arange(CROP_CELLS, device=weights.device) + 0.5) / CROP_CELLS - 0.5
    return torch.stack([(weights.sum(1) * positions).sum(1), (weights.sum(2) * positions).sum(1)], 1)
