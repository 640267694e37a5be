"""From grey images of single eyes to predictions, with the `fast` model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ml.geometry.window import Window, cut_all
from ml.inference.runners import OpenRunner, Runner
from ml.metrics.scores import GOOD_ERROR
from ml.models.fast import layout
from ml.models.fast.segmentation import Segmentation, segment, softmax
from ml.models.fast_face.predictor import FacePredictor
from ml.models.interface import Loader
from ml.pupil import Array, Kind, Point, Prediction, Pupil, State

_DETECTOR_WEIGHT, _SEGMENTER_WEIGHT = 0.65, 0.35  # in the state's logits
_CONFIDENT = 0.9
# A crop that is too tight makes a soft pupil look like an iris, with a pupil somewhere inside. So it is widened, by
# one factor after another, while the confidence is below the number beside it.
_WIDER = ((1.6, _CONFIDENT), (2.8, 0.7), (5, 0.7))
_WIDEST = 2.5  # sides of the frame
_CLICK_RADII = np.geomspace(0.012, 0.3, 10)  # tried around a click, in sides of the frame
_CLICK_FINALISTS = 4
_CLICK_ZOOMS = (0.9, 1.1, 1.35)  # The winner's centre is averaged over these, mirrored and not.
_CLICK_SPREAD = 0.125  # diameters, along each axis, of a click in the pupil's inner half


@dataclass(frozen=True)
class EyePredictor:
    detector: Runner
    segmenter: Runner

    def __call__(self, images: Sequence[Array]) -> list[Prediction]:
        """Predict each close-up's pupil. An eye that is not open gets only its likeliest centre."""
        frames = [(image, Window.around(image)) for image in images]
        maps, frame_logits = self.detector(cut_all(frames, layout.FRAME_PIXELS))
        crops = [
            (image, layout.crop_window(*Point(*frame.to_frame(centre)), radius * frame.side))
            for (image, frame), centre, radius in zip(frames, *layout.read_peaks(maps), strict=True)
        ]
        results = segment(self.segmenter, crops)
        crop_logits = np.array([result.state_logits for result in results])
        chances = softmax(_DETECTOR_WEIGHT * frame_logits + _SEGMENTER_WEIGHT * crop_logits)
        states = [layout.STATES[best] for best in chances.argmax(axis=1)]
        open_eyes = {i: results[i] for i, state in enumerate(states) if state == State.OPEN}
        for i, result in zip(open_eyes, self._recentre(self._widen(list(open_eyes.values()))), strict=True):
            results[i] = result
        predictions = []
        for result, state, chance in zip(results, states, chances.max(axis=1), strict=True):
            confidence = chance * result.confidence if state == State.OPEN else chance
            predictions.append(Prediction(result.pupil(state), float(confidence), float(chance)))
        return predictions

    def fit_at(self, image: Array, point: Point) -> Pupil:
        """Return the pupil that a person has clicked in: of those seen at several scales, the likeliest around it."""

        def merit(result: Segmentation) -> float:
            return result.confidence / (1 + (float(result.ellipse.reach(point)) / 0.95) ** 12) if result.ellipse else 0

        crops = [layout.crop_window(*point, radius * max(image.shape)) for radius in _CLICK_RADII]
        finalists = sorted(segment(self.segmenter, [(image, crop) for crop in crops]), key=merit)[-_CLICK_FINALISTS:]
        best = max(self._recentre(self._recentre(finalists)), key=merit)
        crops = [replace(best.crop, side=best.crop.side * zoom, stretch=s) for zoom in _CLICK_ZOOMS for s in (1, -1)]
        results = [best, *segment(self.segmenter, [(image, crop) for crop in crops])]
        if (weights := np.array([merit(result) for result in results])).sum() < 1e-6:
            return Pupil(State.OPEN, point)
        centre = np.average(np.array([result.centre for result in results]), axis=0, weights=weights)
        centre += _click_weight(float(np.mean([result.confidence for result in results]))) * (point - centre)
        return best.pupil(State.OPEN).moved(*(centre - best.centre).tolist())

    def _widen(self, first: Sequence[Segmentation]) -> list[Segmentation]:
        best = list(first)
        for zoom, enough in _WIDER:
            views = {
                i: (result.image, replace(result.crop, side=zoom * result.crop.side))
                for i, result in enumerate(first)
                if best[i].confidence < enough and zoom * result.crop.side < _WIDEST * max(result.image.shape)
            }
            for i, wider in zip(views, segment(self.segmenter, list(views.values())), strict=True):
                best[i] = max(best[i], wider, key=lambda result: result.confidence)
        return best

    def _recentre(self, results: Sequence[Segmentation]) -> list[Segmentation]:
        views = {i: (result.image, crop) for i, result in enumerate(results) if (crop := result.better_crop())}
        again = dict(zip(views, segment(self.segmenter, list(views.values())), strict=True))
        return [again.get(i, result) for i, result in enumerate(results)]


def _click_weight(confidence: float) -> float:
    """Weigh the click as a second estimate of the centre: by variance, so only where the model is unsure."""
    variance = GOOD_ERROR**2 / (-2 * math.log1p(-min(max(confidence, 1e-3), 0.999)))
    return variance / (variance + _CLICK_SPREAD**2) if confidence < _CONFIDENT else 0


def load(folder: Path, kind: Kind, open_runner: OpenRunner) -> EyePredictor | FacePredictor:
    runners = [open_runner(network) for network in layout.NETWORKS[kind]]
    return EyePredictor(*runners) if kind == Kind.EYE else FacePredictor(*runners)


LOADER = Loader(load)
