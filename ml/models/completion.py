"""Makes whole proposals of a paper's model, by taking what it has no output for from `fast`.

That `fast` is trained on the same examples and kept in the model's own folder. So a fold's model has seen no subject
of its fold, and a saved model answers the same whatever is trained later.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from ml.config import TrainConfig
from ml.inference.prediction import EyeModel
from ml.metrics.scores import GOOD_ERROR
from ml.models.fast import predictor as fast_predictor
from ml.pupil import Example, Kind, Prediction, Pupil, State
from ml.shapes import Array, Point

_FAST_FOLDER = "fast"
_OWN_SHARE = 0.8  # of the time
_SAVING_SECONDS = 2  # that the largest network takes to write


def train_with_fast(
    train: Callable[[TrainConfig], int],
    examples: Sequence[Example],
    folder: Path,
    config: TrainConfig,
    start: Path | None,
) -> int:
    from ml.models.fast.train import train as train_fast  # It imports torch.

    taken = train(replace(config.part(0, _OWN_SHARE, _SAVING_SECONDS), steps=config.steps))
    rest = replace(config.part(_OWN_SHARE, 1), steps=config.steps)
    train_fast(examples, folder / _FAST_FOLDER, rest, start and start / _FAST_FOLDER)
    return taken


@dataclass(frozen=True)
class Completed:
    own: Callable[[Sequence[Array]], list[Pupil]]
    fast: EyeModel

    @classmethod
    def load(cls, own: Callable[[Sequence[Array]], list[Pupil]], folder: Path, kind: Kind, gpu: bool) -> Self:
        return cls(own, fast_predictor.load(folder / _FAST_FOLDER, kind, gpu))

    def __call__(self, images: Sequence[Array]) -> list[Prediction]:
        return list(map(self._complete, images, self.own(images), self.fast(images)))

    def fit_at(self, image: Array, point: Point) -> Pupil:
        return self.fast.fit_at(image, point)

    def _complete(self, image: Array, own: Pupil, spare: Prediction) -> Prediction:
        other = spare.pupil
        if not own.centre:
            return replace(spare, confidence=0.0 if other.state == State.OPEN else spare.confidence)
        if other.state != State.OPEN or not other.centre:
            return replace(spare, pupil=Pupil(other.state, own.centre))
        # Neither paper gives a confidence. That of `fast` holds as far as the two agree.
        size = 2 * math.sqrt(other.ellipse.rx * other.ellipse.ry) if other.ellipse else 0.5 * len(image)
        confidence = (spare.confidence or 0) / (1 + (math.dist(own.centre, other.centre) / (GOOD_ERROR * size)) ** 4)
        shape = own
        if other.ellipse and not own.contour:
            lent = other if other.ellipse.reach(own.centre) < 1 else self.fast.fit_at(image, own.centre)
            shape = lent.moved(*np.subtract(own.centre, lent.centre or own.centre).tolist())
        ellipse = shape.ellipse or other.ellipse
        ellipse = ellipse and replace(ellipse, cx=own.centre.x, cy=own.centre.y)
        return Prediction(Pupil(State.OPEN, own.centre, ellipse, shape.contour), confidence, spare.state_chance)
