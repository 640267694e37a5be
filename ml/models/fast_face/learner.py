"""The loss of the `fast` model on faces. Each term is taken only from the examples whose label has that part."""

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
from ml.pupil import Array, Example, Pupil, State
from ml.training.layers import to_tensor
from ml.training.loop import Learner

_UNLABELLED = -100  # what cross_entropy ignores
# Lengths are in sides of a crop, which is about half the distance between the eyes.
_GOOD = 0.09
_OUTLIER = 0.06  # Beyond this error, a label pulls less and less.
_IN_VIEW = 0.35
_SHIFTS, _SHIFT_CHANCES = (0.065, 0.14), (0.88, 0.12)  # as the face detector errs usually, and now and then
_ZOOM = 0.12


class FaceLearner(Learner[Example]):
    def __init__(self) -> None:
        super().__init__()
        self.segmenter = Segmenter()

    def forward(self, examples: Sequence[Example], rng: np.random.Generator, done: float) -> Tensor:
        crops = [_random_crop(example, rng) for example in examples]
        pixels = jittered_views((example.image for example in examples), crops, layout.CROP_PIXELS, rng)
        whole, visible, offset, states, right = self.segmenter(to_tensor(pixels, self))
        places = (np.array(example.pupil.place() or (np.nan, np.nan)) for example in examples)
        centres = np.array([crop.from_frame(place) for place, crop in zip(places, crops, strict=True)])
        in_view = np.abs(centres).max(axis=1) < _IN_VIEW
        pupils = [example.pupil if seen else Pupil() for example, seen in zip(examples, in_view, strict=True)]
        loss = self._area_loss(whole, [p.ellipse.outline(48) if p.ellipse else None for p in pupils], crops)
        loss += self._area_loss(visible, [p.contour.points if p.contour else None for p in pupils], crops)

        error = ((centroid(whole) + offset - to_tensor(np.nan_to_num(centres), self)).square().sum(1) + 1e-6).sqrt()
        loss += 2 * self._mean(torch.log1p(error / _OUTLIER), in_view)
        # Where no eye is to be seen, no centre is right.
        located = np.isfinite(centres[:, 0])
        judged = located | np.array([example.pupil.state == State.HIDDEN for example in examples])
        was_right = (error < _GOOD) * to_tensor(located, self)
        confidence_loss = functional.binary_cross_entropy_with_logits(right, was_right, reduction="none")
        loss += 0.3 * self._mean(confidence_loss, judged)

        labelled = [layout.STATES.index(e.pupil.state) if e.pupil.state else _UNLABELLED for e in examples]
        truth = torch.as_tensor(labelled, device=states.device)
        return loss + 0.5 * functional.cross_entropy(states, truth, reduction="none", label_smoothing=0.02).mean()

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


def _random_crop(example: Example, rng: np.random.Generator) -> Window:
    crop = layout.face_crop(example.image, example.margin)
    x, y = example.pupil.place() or (crop.x, crop.y)
    return random_affine(replace(crop, x=x, y=y), rng, rng.choice(_SHIFTS, p=_SHIFT_CHANCES), _ZOOM)
