"""Completes the predictions of a paper's model, by taking what it has no output for from `fast`."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ml.inference.prediction import EyeModel
from ml.inference.priors import Prior
from ml.metrics.scores import GOOD_ERROR
from ml.pupil import Array, Point, Prediction, Pupil, State

PartialModel = Callable[[Sequence[Array]], list[Pupil]]


@dataclass(frozen=True)
class CompletedModel:
    partial: PartialModel
    fast: EyeModel

    def __call__(self, images: Sequence[Array], priors: Sequence[Prior | None] = ()) -> list[Prediction]:
        return list(map(self._complete, images, self.partial(images), self.fast(images, priors)))

    def fits_at(self, image: Array, point: Point, prior: Prior | None = None) -> list[Pupil]:
        return self.fast.fits_at(image, point, prior)

    def _complete(self, image: Array, partial: Pupil, fallback: Prediction) -> Prediction:
        fast, centre = fallback.pupil, partial.centre
        if not centre:
            return replace(fallback, confidence=0.0) if fast.state == State.OPEN else fallback
        if fast.state != State.OPEN or not fast.centre:
            return replace(fallback, pupil=Pupil(fast.state, centre))
        # Neither paper gives a confidence. That of `fast` holds as far as the two agree.
        size = fast.ellipse.diameter if fast.ellipse else 0.5 * len(image)
        confidence = (fallback.confidence or 0) / (1 + (math.dist(centre, fast.centre) / (GOOD_ERROR * size)) ** 4)
        shape = partial
        if fast.ellipse and not partial.contour:
            borrowed = fast if fast.ellipse.reach(centre) < 1 else self.fast.fits_at(image, centre)[0]
            shape = borrowed.moved(*np.subtract(centre, borrowed.centre or centre).tolist())
        if ellipse := shape.ellipse or fast.ellipse:
            ellipse = replace(ellipse, cx=centre.x, cy=centre.y)
        return Prediction(Pupil(State.OPEN, centre, ellipse, shape.contour), confidence, fallback.state_chance)
