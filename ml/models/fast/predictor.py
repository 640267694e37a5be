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
from ml.models.fast.candidates import NO_EYE, Candidate, examine, has_more_detail
from ml.models.fast.detection import Detection, detect, tiles, zoom_in
from ml.models.fast.segmentation import open_pupils
from ml.models.fast_face.predictor import FacePredictor
from ml.models.interface import Loader
from ml.pupil import Array, Kind, Point, Prediction, Pupil, State

_GOOD_ENOUGH = 0.6  # A candidate of more merit ends the search.
_PLAIN_EYE = 0.9  # the chance that an eye is in view
_TILE_SIDES = (0.45, 0.2)  # of the frame's side
_SMALLEST_TILE = 72  # pixels
_TILES_EXAMINED = 3
_FIRST_ADVANTAGE = 0.2  # Among many tiles, one will look a little better by chance.
_SEARCH_DOUBT = 1.5  # logits, for the same reason
_WIDER = (1.6, 2.8, 5)  # The detector of version 0.3 takes a soft pupil for a much smaller one.
_HAND_PIXELS = 0.65
_PRIOR_VIEWS = (2.5, 5, 10)  # sides, in diameters of the prior's pupil


@dataclass(frozen=True)
class EyePredictor:
    detector: Runner
    segmenter: Runner
    searches: bool = True
    # A crop that is too tight makes a pupil look like an iris; one too wide, the reverse.
    zooms: tuple[float, ...] = (0.65, 1.6)

    def __call__(self, images: Sequence[Array], priors: Sequence[Prior | None] = ()) -> list[Prediction]:
        """Predict each frame's pupil. An eye that is not open gets only its likeliest centre."""
        wholes = detect(self.detector, [(image, Window.around(image)) for image in images])
        firsts = zip(
            wholes,
            examine(self.segmenter, zoom_in(self.detector, wholes), self.zooms),
            priors or [None] * len(images),
            strict=True,
        )
        chosen = [self._search(whole, first, prior) for whole, first, prior in firsts]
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

    def _search(self, whole: Detection, first: Candidate, prior: Prior | None) -> Candidate:
        """Return the first candidate if it will do, or else the best of those found in ever more places."""
        best, merit = first, first.merit(prior)
        is_close_up = not whole.is_far and whole.presence > _PLAIN_EYE
        if merit > _GOOD_ENOUGH or not has_more_detail(whole.image) or (is_close_up and first.state != State.OPEN):
            return first
        merit += _FIRST_ADVANTAGE * first.detection.presence
        for tile_side in (None, *self._tile_sides(whole)):
            if (
                tile_side
                and best.detection.presence * (prior.place_weight(best.detection.centre) if prior else 1) > _PLAIN_EYE
            ):
                break  # The eye is found, whatever the doubt about its pupil.
            places = self._in_tiles(whole.image, tile_side) if tile_side else self._likely_places(whole, prior)
            nearer = [each.doubted(_SEARCH_DOUBT) for each in zoom_in(self.detector, places)]
            for candidate in examine(self.segmenter, [each for each in nearer if each.presence > NO_EYE], self.zooms):
                if (other := candidate.merit(prior)) > merit:
                    best, merit = candidate, other
        return best

    def _likely_places(self, whole: Detection, prior: Prior | None) -> list[Detection]:
        views = [Window(*prior.centre, side * prior.likely_diameter) for side in _PRIOR_VIEWS] if prior else []
        return detect(self.detector, [(whole.image, view) for view in views]) + (
            whole.runners_up() if self.searches else []
        )

    def _tile_sides(self, whole: Detection) -> list[float]:
        sides = (share * whole.view.side for share in _TILE_SIDES)
        return [side for side in sides if side >= _SMALLEST_TILE and self.searches]

    def _in_tiles(self, image: Array, side: float) -> list[Detection]:
        found = sorted(detect(self.detector, tiles(image, side)), key=lambda each: -each.presence_logit)
        # Where only a part of the eye shows, as through a tube, the tight view is the one without foreign things.
        views = [view for each in found[:_TILES_EXAMINED] for view in (each.eye_view(), each.pupil_view())]
        return detect(self.detector, [(image, view) for view in views])


def _prediction(candidate: Candidate, pupil: Pupil) -> Prediction:
    presence = candidate.detection.presence
    chance = presence * candidate.chances[layout.STATES.index(pupil.state or State.HIDDEN)]
    if pupil.state == State.HIDDEN:
        chance += 1 - presence
    shape_chance = candidate.segmentation.confidence if candidate.segmentation and pupil.ellipse else 1
    if pupil.ellipse:  # People place a centre to about half a pixel, which is much of what a tiny pupil is allowed.
        shape_chance *= -math.expm1(-((GOOD_ERROR * pupil.ellipse.diameter / _HAND_PIXELS) ** 2) / 2)
    return Prediction(pupil, chance * shape_chance, chance)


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
