"""Makes whole proposals of a paper's model, by taking what it has no output for from `fast`.

That `fast` is trained on the same examples and kept in the model's own folder. So a fold's model has seen no subject
of its fold, and a saved model answers the same whatever is trained later.
"""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from ml.course import Course
from ml.metrics import GOOD_ERROR
from ml.prediction import EyeModel
from ml.pupil import Array, Example, Point, Prediction, Pupil, State
from ml.registry import ARCHITECTURES, DEFAULT_MODEL

_FAST = ARCHITECTURES[DEFAULT_MODEL]
_OWN_SHARE = 0.8  # of the time
_SAVING_SECONDS = 3  # that the largest network takes to write
_LEAST_TOLERANCE = 2  # pixels


def train_with_fast(
    train: Callable[[Sequence[Example], Path, Course], int], examples: Sequence[Example], folder: Path, course: Course
) -> int:
    steps = min(course.steps, 300 + len(examples))  # More would only overfit a few labels.
    now = time.monotonic()
    deadline = min(now + _OWN_SHARE * (course.deadline - now), course.deadline - _SAVING_SECONDS)
    own = replace(course, steps=steps, deadline=deadline, progress=lambda done: course.progress(_OWN_SHARE * done))
    taken = train(examples, folder, own)
    rest = replace(course, steps=steps, progress=lambda done: course.progress(_OWN_SHARE + (1 - _OWN_SHARE) * done))
    _FAST.train(examples, folder / DEFAULT_MODEL, rest)
    return taken


@dataclass(frozen=True)
class Completed:
    own: Callable[[Sequence[Array]], list[Pupil]]
    fast: EyeModel

    @classmethod
    def load(cls, own: Callable[[Sequence[Array]], list[Pupil]], folder: Path, gpu: bool) -> Self:
        return cls(own, _FAST.load(folder / DEFAULT_MODEL, gpu))

    def __call__(self, images: Sequence[Array]) -> list[Prediction]:
        return list(map(self._complete, images, self.own(images), self.fast(images)))

    def fit_at(self, image: Array, point: Point) -> Pupil:
        return self.fast.fit_at(image, point)

    def _complete(self, image: Array, own: Pupil, spare: Prediction) -> Prediction:
        other = spare.pupil
        if not own.centre:
            return replace(spare, confidence=0.0 if other.state == State.OPEN else spare.confidence)
        if other.state != State.OPEN or not other.ellipse:
            return replace(spare, pupil=Pupil(other.state, own.centre))
        shape = own
        if not own.contour:
            shape = other if other.ellipse.reach(own.centre) < 1 else self.fast.fit_at(image, own.centre)
        ellipse = replace(shape.ellipse or other.ellipse, cx=own.centre.x, cy=own.centre.y)
        # Neither paper gives a confidence. That of `fast` holds as far as the two agree.
        tolerance = max(GOOD_ERROR * 2 * math.sqrt(ellipse.rx * ellipse.ry), _LEAST_TOLERANCE)
        agreement = 1 / (1 + (math.dist(own.centre, other.centre or own.centre) / tolerance) ** 4)
        confidence = round((spare.confidence or 0) * agreement, 3)
        return Prediction(Pupil(State.OPEN, own.centre, ellipse, shape.contour), confidence)
