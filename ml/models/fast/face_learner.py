"""How the `fast` model learns the eyes of faces. The finder has placed them, so there is only the outliner."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from torch import Tensor

from ml.data.augment import random_affine
from ml.models.fast import layout
from ml.models.fast.segmenter_learner import SegmenterLearner
from ml.pupil import Example

_GOOD = 0.1  # of a crop's side, which is about a twentieth of the distance between the eyes


class FaceLearner(SegmenterLearner):
    def forward(self, examples: Sequence[Example], rng: np.random.Generator, done: float) -> Tensor:
        crops = []
        for example in examples:
            crop = layout.face_crop(example.image, example.margin)
            x, y = example.pupil.place() or (crop.x, crop.y)
            crops.append(random_affine(replace(crop, x=x, y=y), rng, 0.07, 0.12))
        return self.outlining_loss(examples, crops, rng, np.full(len(crops), 0.25), np.full(len(crops), _GOOD))
