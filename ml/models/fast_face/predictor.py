"""From the regions of a face's eyes to predictions, with the `fast` model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from ml.geometry.window import Window, cut_all, from_cells
from ml.inference.runners import Runner
from ml.models.fast_face import layout
from ml.pupil import Array, Point, Prediction, Pupil, State

_APART = 0.06  # of a face crop's side; where two passes differ by this much, the confidence is halved


@dataclass(frozen=True)
class Segmentation:
    image: Array
    crop: Window
    centre: Point
    state_logits: Array
    confidence: float


@dataclass(frozen=True)
class FacePredictor:
    segmenter: Runner

    def __call__(self, images: Sequence[Array]) -> list[Prediction]:
        """Predict each eye region's centre and state. A second pass is centred on the first's result, and mirrored."""
        firsts = segment(self.segmenter, [(image, layout.face_crop(image)) for image in images])
        views = [(first.image, replace(first.crop, x=first.centre.x, y=first.centre.y, stretch=-1)) for first in firsts]
        predictions = []
        for first, second in zip(firsts, segment(self.segmenter, views), strict=True):
            chances = np.exp((first.state_logits + second.state_logits) / 2)
            chances /= chances.sum()
            state, chance = layout.STATES[chances.argmax()], float(chances.max())
            apart = math.dist(first.centre, second.centre) / (_APART * first.crop.side)
            centre = second.centre if apart > 1 else Point(*np.mean([first.centre, second.centre], axis=0).tolist())
            predictions.append(Prediction(Pupil(state, centre), chance * second.confidence / (1 + apart**4), chance))
        return predictions

    def fit_at(self, image: Array, point: Point) -> Pupil:
        """Return the pupil in `image`, which is a region around the point."""
        return Pupil(State.OPEN, self([image])[0].pupil.centre)


def segment(segmenter: Runner, views: Sequence[tuple[Array, Window]]) -> list[Segmentation]:
    results = []
    outputs = segmenter(cut_all(views, layout.CROP_PIXELS))
    for (image, crop), whole, _, offset, logits, right in zip(views, *outputs, strict=True):
        moments = cv2.moments(np.exp(2 * (whole - whole.max())))
        middle = from_cells(np.array([moments["m10"], moments["m01"]]) / moments["m00"], layout.CROP_CELLS)
        centre = Point(*crop.to_frame(middle + offset).tolist())
        results.append(Segmentation(image, crop, centre, logits, 0.5 + 0.5 * math.tanh(right / 2)))
    return results
