"""From grey images of single eyes to predictions, with the `fast` model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ml.config import STARTERS
from ml.geometry.window import Window
from ml.inference.priors import Prior
from ml.inference.runners import OpenRunner, Runner
from ml.metrics.scores import GOOD_ERROR
from ml.models.fast import clicks, layout
from ml.models.fast.candidates import Candidate, examine
from ml.models.fast.detection import Detection, detect, reconsider, zoom_in
from ml.models.fast.search import Search, is_as_expected
from ml.models.fast.segmentation import open_pupils
from ml.models.fast_face.predictor import FacePredictor
from ml.models.interface import Loader
from ml.pupil import Array, Kind, Point, Prediction, Pupil, State

_WIDER = (1.6, 2.8, 5)  # The detector of version 0.3 takes a soft pupil for a much smaller one.
_HAND_PIXELS = 0.65


@dataclass(frozen=True)
class EyePredictor:
    detector: Runner
    segmenter: Runner
    searches: bool = True
    # A crop that is too tight makes a pupil look like an iris; one too wide, the reverse.
    zooms: tuple[float, ...] = (0.65, 1.6)

    def __call__(self, images: Sequence[Array], priors: Sequence[Prior | None] = ()) -> list[Prediction]:
        """Predict each frame's pupil. An eye that is not open gets only its likeliest centre."""
        priors = priors or [None] * len(images)
        found = self._where_expected(images, priors)
        rest = [i for i in range(len(images)) if i not in found]
        found.update(zip(rest, self._anywhere([images[i] for i in rest], [priors[i] for i in rest]), strict=True))
        chosen = [found[i] for i in range(len(images))]
        states = [each.state for each in chosen]
        shapes = {
            i: each.segmentation for i, each in enumerate(chosen) if states[i] == State.OPEN and each.segmentation
        }
        pupils = dict(zip(shapes, open_pupils(list(shapes.values())), strict=True))
        return [
            _prediction(each, pupils.get(i) or Pupil(states[i], each.detection.centre)) for i, each in enumerate(chosen)
        ]

    def fits_at(self, image: Array, point: Point, prior: Prior | None = None) -> list[Pupil]:
        return clicks.fits_at(self.detector, self.segmenter, image, point, prior)

    def _where_expected(self, images: Sequence[Array], priors: Sequence[Prior | None]) -> dict[int, Candidate]:
        """Return, by their frames' numbers, the small eyes that are found where their rigs have them."""
        expected = {i: (prior, view) for i, prior in enumerate(priors) if prior and (view := _eye_view(prior))}
        detections = detect(self.detector, [(images[i], view) for i, (_, view) in expected.items()])
        found = zip(expected.items(), self._examine(detections), strict=True)
        return {i: candidate for (i, (prior, _)), candidate in found if is_as_expected(candidate, prior)}

    def _anywhere(self, images: Sequence[Array], priors: Sequence[Prior | None]) -> list[Candidate]:
        wholes = detect(self.detector, [(image, Window.around(image)) for image in images])
        search = Search(self.detector, self.segmenter, self.zooms, self.searches)
        return list(map(search, wholes, self._examine(wholes), priors))

    def _examine(self, detections: Sequence[Detection]) -> list[Candidate]:
        return examine(self.segmenter, reconsider(self.detector, zoom_in(self.detector, detections)), self.zooms)


def _eye_view(prior: Prior) -> Window | None:
    """Return the view of the rig's eye, if that is known to be too small for a look at the whole frame."""
    if prior.eye_radius and prior.eye_radius < layout.SMALL_EYE * max(prior.width, prior.height):
        return layout.eye_window(*prior.centre, prior.eye_radius)
    return None


def _prediction(candidate: Candidate, pupil: Pupil) -> Prediction:
    presence = candidate.detection.presence
    chance = presence * candidate.chances[layout.STATES.index(pupil.state or State.HIDDEN)]
    if pupil.state == State.HIDDEN:
        chance += 1 - presence
    shape_chance = candidate.segmentation.confidence if candidate.segmentation and pupil.ellipse else 1
    if pupil.ellipse:  # People place a centre to about half a pixel, which is much of what a tiny pupil is allowed.
        shape_chance *= -math.expm1(-((GOOD_ERROR * pupil.ellipse.diameter / _HAND_PIXELS) ** 2) / 2)
    return Prediction(pupil, chance * shape_chance, chance, candidate.detection.eye_radius)


def load(folder: Path, kind: Kind, open_runner: OpenRunner) -> EyePredictor | FacePredictor:
    if kind == Kind.FACE:
        # Only the starter is known to lose nothing by a single pass.
        return FacePredictor(open_runner("segmenter"), always_twice=folder != STARTERS / kind)
    detector, segmenter = open_runner("detector"), open_runner("segmenter")
    if len(detector(np.zeros((1, 1, layout.FRAME_PIXELS, layout.FRAME_PIXELS), np.float32))) == 2:
        return EyePredictor(_for_close_ups(detector), segmenter, searches=False, zooms=_WIDER)
    return EyePredictor(detector, segmenter)


def _for_close_ups(detector: Runner) -> Runner:
    """Complete the outputs of a detector of version 0.3, which takes every view for a close-up of an eye."""

    def run(pixels: Array) -> list[Array]:
        maps, state_logits = detector(pixels)
        return [np.concatenate([maps, np.zeros_like(maps[:, :1])], axis=1), state_logits, np.full(len(maps), np.inf)]

    return run


LOADER = Loader(load)
