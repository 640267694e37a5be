"""Saves a `fast` model with, for close-ups, its networks in 8-bit integers."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from torch import nn

from ml.geometry.window import Window, cut_all
from ml.models.fast import layout
from ml.pupil import Example, Kind
from ml.training.checkpoints import store
from ml.training.quantisation import quantise

_TYPICAL_EXAMPLES = 32


def store_model(learner: nn.Module, folder: Path, kind: Kind, *sources: Sequence[Example]) -> None:
    """The first examples of each source show what range each layer's integers must span."""
    store(learner, folder, layout.NETWORKS[kind])
    if kind == Kind.FACE:
        return
    typical = [example for source in sources for example in islice(source, _TYPICAL_EXAMPLES)]
    frames = [(example.image, Window.around(example.image)) for example in typical]
    quantise(folder, "detector", cut_all(frames, layout.FRAME_PIXELS))
    extents = [example.pupil.extent() for example in typical]
    crops = [
        (image, layout.crop_window(*extent.centre, extent.diameter / 2) if extent else whole)
        for (image, whole), extent in zip(frames, extents, strict=True)
    ]
    quantise(folder, "segmenter", cut_all(crops, layout.CROP_PIXELS))
