"""How ResDenseDilateNet learns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor, nn

from ml.data.augment import photometric_jitter, random_affine, random_affine_view
from ml.geometry.masks import coverage
from ml.geometry.window import Window, to_cells
from ml.models.resdensedilate.loss import contour_centring_loss, mask_loss
from ml.models.resdensedilate.network import ResDenseDilateNet
from ml.models.resdensedilate.settings import Settings, close_up
from ml.pupil import Example
from ml.shapes import Array, Ellipse, Point, Polygon
from ml.training.layers import floats
from ml.training.loop import Learner

_CLOSE_UP_SHARE = 0.55
_DISC_RADIUS = 0.08  # of an eye's region: the mask that stands for a label of a centre alone


@dataclass(frozen=True)
class Batch:
    """Places are in pixels of the input."""

    examples: Sequence[Example]
    windows: Sequence[Window]
    centres: Tensor
    diameters: Tensor


class MaskLearner(Learner[Example]):
    """Any network from pixels to logits can take the paper's place, which is how it is compared with others."""

    def __init__(self, settings: Settings, network: nn.Module | None = None) -> None:
        super().__init__()
        self.settings, self.network = settings, network or ResDenseDilateNet()

    def learns_from(self, example: Example) -> bool:
        return bool(example.pupil.extent() if self.settings.outlines else example.pupil.centre)

    def forward(self, examples: Sequence[Example], rng: np.random.Generator, done: float) -> Tensor:
        size, windows, inputs, masks, places = self.settings.pixels, [], [], [], []
        for example in examples:
            outline = self._outline(example)
            circle = Polygon.from_numbers(outline).circle() or Ellipse(*Point(*outline[0]), 1, 1, 0)
            if self.settings.close_up and rng.random() < _CLOSE_UP_SHARE:
                window = random_affine(close_up(*circle.centre, 2 * circle.rx), rng, 0.05, 0.24)
            else:
                window = random_affine_view(example, rng)
            windows.append(window)
            inputs.append(photometric_jitter(window.cut(example.image, size), rng))
            masks.append(coverage(to_cells(window.from_frame(outline), size), size))
            centre = to_cells(window.from_frame(np.array(example.pupil.place())), size)
            places.append([*centre, 2 * circle.rx * size / window.side / math.sqrt(abs(window.stretch))])
        logits = self.network(floats(np.stack(inputs)[:, None], self))
        loss, truth = mask_loss(logits, floats(np.stack(masks), self)), floats(np.array(places), self)
        if done >= self.settings.centring_from:
            loss = loss + self.placing_loss(logits, Batch(examples, windows, truth[:, :2], truth[:, 2]))
        return loss

    def placing_loss(self, logits: Tensor, batch: Batch) -> Tensor:
        return self.settings.centring_weight * contour_centring_loss(logits, batch.centres, batch.diameters)

    def _outline(self, example: Example) -> Array:
        if self.settings.outlines and (outline := example.pupil.outline()) is not None:
            return outline
        assert example.pupil.centre
        radius = _DISC_RADIUS * (max(example.image.shape) - 2 * example.margin)
        return Ellipse(*example.pupil.centre, radius, radius, 0).outline()
