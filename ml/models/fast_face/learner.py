"""The losses of the `fast` model on faces. Each is taken only from the examples whose label has that part."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ml.data.augment import jittered_views, random_affine
from ml.geometry.masks import coverage
from ml.geometry.window import Window, to_cells
from ml.models.fast_face import layout
from ml.models.fast_face.network import Segmenter, centroid
from ml.pupil import Array, Example, Pupil
from ml.training.layers import to_tensor
from ml.training.loop import Learner

_UNLABELLED = -100  # what cross_entropy ignores
_GOOD_ON_FACES = 0.1  # of a crop's side, which is about a twentieth of the distance between the eyes


class SegmenterLearner(Learner[Example]):
    def __init__(self) -> None:
        super().__init__()
        self.segmenter = Segmenter()

    def _segmenter_loss(
        self, examples: Sequence[Example], crops: Sequence[Window], rng: np.random.Generator, scales: Array, good: Array
    ) -> Tensor:
        """Weigh a centre's error against its `scales`, and count it right within `good`; both in sides of its crop."""
        pixels = jittered_views((example.image for example in examples), crops, layout.CROP_PIXELS, rng)
        whole, visible, offset, states, right = self.segmenter(to_tensor(pixels, self))
        centres = _centres_in(examples, crops)
        located = np.isfinite(centres[:, 0])
        in_view = located & (np.abs(centres).max(axis=1) < 0.3)
        pupils = [example.pupil if seen else Pupil() for example, seen in zip(examples, in_view, strict=True)]
        loss = self._area_loss(whole, [p.ellipse.outline(48) if p.ellipse else None for p in pupils], crops)
        loss += self._area_loss(visible, [p.contour.points if p.contour else None for p in pupils], crops)

        error = ((centroid(whole) + offset - to_tensor(np.nan_to_num(centres), self)).square().sum(1) + 1e-6).sqrt()
        loss += 2 * self._mean(torch.log1p(4 * error / to_tensor(scales, self)), in_view)
        was_right = (error < to_tensor(good, self)).float()
        confidence_loss = functional.binary_cross_entropy_with_logits(right, was_right, reduction="none")
        loss += 0.3 * self._mean(confidence_loss, located)
        return loss + 0.5 * self._state_loss(states, examples)

    def _state_loss(self, logits: Tensor, examples: Sequence[Example]) -> Tensor:
        states = [layout.STATES.index(e.pupil.state) if e.pupil.state else _UNLABELLED for e in examples]
        truth = torch.as_tensor(states, device=logits.device)
        return functional.cross_entropy(logits, truth, reduction="none", label_smoothing=0.02).mean()

    def _mean(self, losses: Tensor, counted: Array) -> Tensor:
        """Average the `counted` losses, over at least a quarter of the batch so that a few do not weigh too much."""
        return (losses * to_tensor(counted, self)).sum() / max(int(counted.sum()), len(counted) // 4, 1)

    def _area_loss(self, log_coverage: Tensor, outlines: Sequence[Array | None], crops: Sequence[Window]) -> Tensor:
        targets = np.zeros(tuple(log_coverage.shape), np.float32)
        for target, outline, crop in zip(targets, outlines, crops, strict=True):
            if outline is not None:
                target[:] = coverage(to_cells(crop.from_frame(outline), layout.CROP_CELLS), layout.CROP_CELLS)
        truth = to_tensor(targets, self)
        log_rest = torch.log(1e-6 - torch.expm1(log_coverage))
        entropy = -(truth * log_coverage + (1 - truth) * log_rest).sum((1, 2)) / (truth.sum((1, 2)) + 10)
        return 1.5 * self._mean(entropy, np.array([outline is not None for outline in outlines]))


class FaceLearner(SegmenterLearner):
    """On a face the face detector has placed the eyes, so only the segmenter learns."""

    def forward(self, examples: Sequence[Example], rng: np.random.Generator, done: float) -> Tensor:
        crops = []
        for example in examples:
            crop = layout.face_crop(example.image, example.margin)
            x, y = example.pupil.place() or (crop.x, crop.y)
            crops.append(random_affine(replace(crop, x=x, y=y), rng, 0.07, 0.12))
        ones = np.ones(len(crops))
        return self._segmenter_loss(examples, crops, rng, 0.25 * ones, _GOOD_ON_FACES * ones)


def _centres_in(examples: Sequence[Example], windows: Sequence[Window]) -> Array:
    """Return the labels' centres in window units; NaN where the label does not tell."""
    centres = (np.array(example.pupil.place() or (np.nan, np.nan)) for example in examples)
    return np.array([window.from_frame(centre) for centre, window in zip(centres, windows, strict=True)])
