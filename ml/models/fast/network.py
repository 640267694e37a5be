"""The two small encoder-decoders of the `fast` model on close-ups.

Both begin by folding 4 x 4 pixels into channels, and keep their weights where the maps are small. In 8-bit integers,
convolving a large image of few channels would take longer than all the rest.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ml.models.fast.layout import CROP_CELLS, STATES
from ml.training.hourglass import EncoderDecoder, PupilSegmenter
from ml.training.layers import INPUT_CHANNELS, convolution, in_float32

_FOLD = 4


class Hourglass(EncoderDecoder):
    """Returns maps, with `upscale` times as many cells along each side as its decoder's, and numbers for the whole."""

    def __init__(self, widths: tuple[int, ...], maps: int, numbers: int, upscale: int = 1) -> None:
        super().__init__(widths)
        self.stem = convolution(INPUT_CHANNELS * _FOLD**2, widths[0])
        self.maps = nn.Linear(widths[-3], maps * upscale**2)
        self.upscale = nn.PixelShuffle(upscale) if upscale > 1 else nn.Identity()
        self.numbers = nn.Sequential(nn.Linear(2 * widths[-1], 64), nn.ReLU(), nn.Linear(64, numbers))

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        features, pooled = self.encode_and_decode(self.stem(_fold_and_standardise(pixels)))
        maps = in_float32(self.maps, features.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
        return self.upscale(maps), in_float32(self.numbers, pooled)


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

    def shift_states(self, logits: Sequence[float]) -> None:
        """Add to each state's logit for good."""
        self.body.get_parameter("numbers.2.bias").data[1:] += torch.tensor(logits)


class Segmenter(PupilSegmenter):
    def __init__(self) -> None:
        super().__init__(Hourglass((48, 64, 96), maps=2, numbers=len(STATES) + 3, upscale=2), CROP_CELLS)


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
