"""From the eye regions of faces to centres and states, with the `fast` model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ml.inference.runners import Runner
from ml.models.fast import layout
from ml.models.fast.shapes import look_at, softmax
from ml.pupil import Prediction, Pupil, State
from ml.shapes import Array, Point

_APART = 0.06  # of the crop's side; where the two looks differ by this much, the confidence is halved


@dataclass(frozen=True)
class FacePredictor:
    outliner: Runner

    def __call__(self, images: Sequence[Array]) -> list[Prediction]:
        """The second look is centred on the first one's answer, and mirrored."""
        firsts = look_at(self.outliner, [(image, layout.face_crop(image)) for image in images])
        views = [(look.image, replace(look.crop, x=look.centre.x, y=look.centre.y, stretch=-1)) for look in firsts]
        predictions = []
        for first, second in zip(firsts, look_at(self.outliner, views), strict=True):
            [chances] = softmax((first.state_logits + second.state_logits)[None] / 2)
            apart = math.dist(first.centre, second.centre) / (_APART * first.crop.side)
            centre = second.centre if apart > 1 else Point(*np.mean([first.centre, second.centre], axis=0).tolist())
            confidence = float(chances.max()) * second.sureness / (1 + apart**4)
            predictions.append(
                Prediction(Pupil(layout.STATES[chances.argmax()], centre), confidence, float(chances.max()))
            )
        return predictions

    def fit_at(self, image: Array, point: Point) -> Pupil:
        """`image` is a region around the point."""
        return Pupil(State.OPEN, self([image])[0].pupil.centre)
