"""The loss of the `fast` model on faces. Each term is taken only from the examples whose label has that part."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ml.data.augment import jittered_views, random_affine
from ml.geometry.window import Window
from ml.models.fast_face import layout
from ml.models.fast_face.network import Segmenter
from ml.pupil import Example, Pupil, State
from ml.training.layers import to_tensor
from ml.training.loop import Learner
from ml.training.losses import area_losses, counted_mean, state_loss, yes_or_no_loss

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
        loss = 1.5 * area_losses(whole, visible, pupils, crops, slack=10)

        found = self.segmenter.centroid(whole) + offset
        error = ((found - to_tensor(np.nan_to_num(centres), self)).square().sum(1) + 1e-6).sqrt()
        loss += 2 * counted_mean(torch.log1p(error / _OUTLIER), in_view)
        # Where no eye is to be seen, no centre is right.
        located = np.isfinite(centres[:, 0])
        judged = located | np.array([example.pupil.state == State.HIDDEN for example in examples])
        was_right = (error < _GOOD) * to_tensor(located, self)
        return (
            loss + 0.3 * yes_or_no_loss(right, was_right, judged) + 0.5 * state_loss(states, examples, smoothing=0.02)
        )


def _random_crop(example: Example, rng: np.random.Generator) -> Window:
    crop = layout.face_crop(example.image, example.margin)
    x, y = example.pupil.place() or (crop.x, crop.y)
    return random_affine(replace(crop, x=x, y=y), rng, rng.choice(_SHIFTS, p=_SHIFT_CHANCES), _ZOOM)
