"""How the outliner learns: each loss is taken only from the examples whose label has that part."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ml.data.augment import jittered_views
from ml.geometry.masks import coverage
from ml.geometry.window import Window, to_cells
from ml.models.fast import layout
from ml.models.fast.network import Segmenter, centroid
from ml.pupil import Example, Pupil
from ml.shapes import Array
from ml.training.layers import floats
from ml.training.loop import Learner

_UNSAID = -100  # what cross_entropy ignores


class SegmenterLearner(Learner[Example]):
    def __init__(self) -> None:
        super().__init__()
        self.outliner = Segmenter()

    def outlining_loss(
        self, examples: Sequence[Example], crops: Sequence[Window], rng: np.random.Generator, scales: Array, good: Array
    ) -> Tensor:
        """A centre's miss is weighed against its `scales`, and is right within `good`; both in sides of its crop."""
        whole, visible, lean, states, right = self.outliner(self.pixels(examples, crops, layout.CROP_PIXELS, rng))
        centres = centres_in(examples, crops)
        located = np.isfinite(centres[:, 0])
        in_view = located & (np.abs(centres).max(axis=1) < 0.3)
        pupils = [example.pupil if seen else Pupil() for example, seen in zip(examples, in_view, strict=True)]
        loss = self._area_loss(whole, [p.ellipse.outline(48) if p.ellipse else None for p in pupils], crops)
        loss += self._area_loss(visible, [p.contour.points if p.contour else None for p in pupils], crops)

        miss = ((centroid(whole) + lean - floats(np.nan_to_num(centres), self)).square().sum(1) + 1e-6).sqrt()
        loss += 2 * self.mean(torch.log1p(4 * miss / floats(scales, self)), in_view)
        was_right = (miss < floats(good, self)).float()
        loss += 0.3 * self.mean(
            functional.binary_cross_entropy_with_logits(right, was_right, reduction="none"), located
        )
        return loss + 0.5 * self.state_loss(states, examples)

    def state_loss(self, logits: Tensor, examples: Sequence[Example]) -> Tensor:
        states = [layout.STATES.index(e.pupil.state) if e.pupil.state else _UNSAID for e in examples]
        truth = torch.as_tensor(states, device=logits.device)
        return functional.cross_entropy(logits, truth, reduction="none", label_smoothing=0.02).mean()

    def pixels(
        self, examples: Sequence[Example], windows: Sequence[Window], size: int, rng: np.random.Generator
    ) -> Tensor:
        return floats(jittered_views((example.image for example in examples), windows, size, rng), self)

    def mean(self, losses: Tensor, counted: Array) -> Tensor:
        return (losses * floats(counted, self)).sum() / max(int(counted.sum()), len(counted) // 4, 1)

    def _area_loss(self, log_coverage: Tensor, outlines: Sequence[Array | None], crops: Sequence[Window]) -> Tensor:
        targets = np.zeros(tuple(log_coverage.shape), np.float32)
        for target, outline, crop in zip(targets, outlines, crops, strict=True):
            if outline is not None:
                target[:] = coverage(to_cells(crop.from_frame(outline), layout.CROP_CELLS), layout.CROP_CELLS)
        truth = floats(targets, self)
        log_rest = torch.log(1e-6 - torch.expm1(log_coverage))
        entropy = -(truth * log_coverage + (1 - truth) * log_rest).sum((1, 2)) / (truth.sum((1, 2)) + 10)
        return 1.5 * self.mean(entropy, np.array([outline is not None for outline in outlines]))


def centres_in(examples: Sequence[Example], windows: Sequence[Window]) -> Array:
    """In window units; NaN where the label does not tell."""
    places = (np.array(example.pupil.place() or (np.nan, np.nan)) for example in examples)
    return np.array([window.from_frame(place) for place, window in zip(places, windows, strict=True)])
