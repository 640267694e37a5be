"""The small encoder-decoder that segments an eye on a face."""

from torch import Tensor, nn

from ml.models.fast_face.layout import CROP_CELLS, STATES
from ml.training.hourglass import EncoderDecoder, PupilSegmenter
from ml.training.layers import INPUT_CHANNELS, in_float32, standardise


class Hourglass(EncoderDecoder):
    """Halves the image once per width and doubles it twice. Returns maps, and numbers for the whole image."""

    def __init__(self, widths: tuple[int, ...], maps: int, numbers: int) -> None:
        super().__init__((INPUT_CHANNELS, *widths))
        self.maps = nn.Conv2d(widths[-3], maps, 1)
        self.numbers = nn.Sequential(nn.Linear(2 * widths[-1], 48), nn.ReLU(), nn.Linear(48, numbers))

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        features, pooled = self.encode_and_decode(standardise(pixels))
        return in_float32(self.maps, features), in_float32(self.numbers, pooled)


class Segmenter(PupilSegmenter):
    def __init__(self) -> None:
        super().__init__(Hourglass((16, 32, 64), maps=2, numbers=len(STATES) + 3), CROP_CELLS)
