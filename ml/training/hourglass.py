"""What the `fast` model's networks share, on close-ups and on faces."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from ml.training.layers import convolution

_LEAST_LOGIT = -14  # A little further down, ONNX Runtime's sigmoid is 0, which has no logarithm.


class EncoderDecoder(nn.Module):
    """Halves its maps from each width to the next, and doubles them twice."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.down = nn.ModuleList(convolution(a, b, 2) for a, b in pairwise(widths))
        *_, shallow, middle, deep = widths
        self.mix = nn.ModuleList(convolution(width, width) for width in (shallow, middle, deep))
        self.context = convolution(deep, deep)
        self.narrow = nn.ModuleList(convolution(a, b, kernel=1) for a, b in ((deep, middle), (middle, shallow)))
        self.up = nn.ModuleList(convolution(width, width) for width in (middle, shallow))

    def encode_and_decode(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Return the decoded maps, and the deepest ones pooled."""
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
        return features, pooled


class PupilSegmenter(nn.Module):
    """The visible pupil is the whole pupil times what no lid covers, so an ellipse or a contour trains both.

    The body gives those two maps, and numbers: the centre's offset, the logit of being right, and the state logits.
    """

    def __init__(self, body: nn.Module, cells: int) -> None:
        super().__init__()
        self.body, self.cells = body, cells
        # Labs differ on whether a covered pupil's centre is that of the whole or of the visible part.
        self.toward_visible = nn.Parameter(torch.zeros(()))

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
        """Return the log coverage of the whole and of the visible pupil, the centre's offset from the whole's
        centroid, the state logits, and the logit that this crop's prediction is right."""
        maps, numbers = self.body(pixels)
        whole, uncovered = functional.logsigmoid(maps if self.training else maps.clamp(min=_LEAST_LOGIT)).unbind(1)
        visible = whole + uncovered
        offset = 10 * self.toward_visible * (self.centroid(visible) - self.centroid(whole))
        return whole, visible, offset + 0.02 * numbers[:, :2], numbers[:, 3:], numbers[:, 2]

    def centroid(self, log_coverage: Tensor) -> Tensor:
        """Return the centroid in window units. Squaring the coverage keeps faint stray cells from pulling it."""
        along = (torch.arange(self.cells, device=log_coverage.device) + 0.5) / self.cells - 0.5
        positions = torch.stack([along.repeat(self.cells), along.repeat_interleave(self.cells)], 1)
        with torch.autocast(log_coverage.device.type, enabled=False):
            return torch.softmax(2 * log_coverage.flatten(1), 1) @ positions
