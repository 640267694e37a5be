"""Looks in ever more places for an eye that the first look has not made plain."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ml.geometry.window import Window
from ml.inference.priors import Prior
from ml.inference.runners import Runner
from ml.models.fast.candidates import NO_EYE, Candidate, examine, has_more_detail
from ml.models.fast.detection import Detection, detect, tiles, zoom_in
from ml.pupil import Array, State

_GOOD_ENOUGH = 0.6  # A candidate of more merit ends the search.
_PLAIN_EYE = 0.9  # the chance that an eye is in view
_EXPECTED_EYE = 0.5  # the same, for one where the rig has it
_TILE_SIDES = (0.45, 0.2)  # of the frame's side
_SMALLEST_TILE = 72  # pixels
_TILES_EXAMINED = 3
_SEEN_FROM_AFAR = 0.025  # of the frame's side. The eye of so large a pupil needs no tiles, wherever it is.
_FIRST_ADVANTAGE = 0.2  # Among many tiles, one will look a little better by chance.
_SEARCH_DOUBT = 1.5  # logits, for the same reason
_CREASE_DOUBT = 3  # logits more without a pupil: search long enough, and something looks like a closed eye
_PRIOR_VIEWS = (2.5, 5, 10)  # sides, in diameters of the prior's pupil


@dataclass(frozen=True)
class Search:
    detector: Runner
    segmenter: Runner
    zooms: Sequence[float]
    is_wide: bool  # whether the detector can tell an eye from other things

    def __call__(self, whole: Detection, first: Candidate, prior: Prior | None) -> Candidate:
        """Return the first candidate if it will do, or else the best of those found in ever more places."""
        best, merit = first, first.merit(prior)
        is_close_up = not whole.is_far and whole.presence > _PLAIN_EYE
        if merit > _GOOD_ENOUGH or not has_more_detail(whole.image) or (is_close_up and first.state != State.OPEN):
            return first
        merit += _FIRST_ADVANTAGE * first.detection.presence
        for places in self._places(whole, prior):
            nearer = [each.doubted(_SEARCH_DOUBT) for each in zoom_in(self.detector, places)]
            for candidate in examine(self.segmenter, [each for each in nearer if each.presence > NO_EYE], self.zooms):
                if candidate.state != State.OPEN and not _is_in_place(candidate, prior):
                    candidate = candidate._replace(detection=candidate.detection.doubted(_CREASE_DOUBT))
                if (other := candidate.merit(prior)) > merit:
                    best, merit = candidate, other
            if best.detection.presence > (_EXPECTED_EYE if _is_in_place(best, prior) else _PLAIN_EYE):
                break  # The eye is found, whatever the doubt about its pupil.
        return best

    def _places(self, whole: Detection, prior: Prior | None) -> Iterator[list[Detection]]:
        """Yield the likely places, and then the best of ever smaller tiles."""
        views = [Window(*prior.centre, side * prior.likely_diameter) for side in _PRIOR_VIEWS] if prior else []
        expected = detect(self.detector, [(whole.image, view) for view in views])
        yield expected + (whole.runners_up() if self.is_wide else [])
        is_hard_to_see = not prior or prior.likely_diameter < _SEEN_FROM_AFAR * whole.view.side
        for share in _TILE_SIDES if self.is_wide and is_hard_to_see else ():
            if (side := share * whole.view.side) >= _SMALLEST_TILE:
                yield self._in_tiles(whole.image, side)

    def _in_tiles(self, image: Array, side: float) -> list[Detection]:
        found = sorted(detect(self.detector, tiles(image, side)), key=lambda each: -each.presence_logit)
        # Where only a part of the eye shows, as through a tube, the tight view is the one without foreign things.
        views = [view for each in found[:_TILES_EXAMINED] for view in (each.eye_view(), each.pupil_view())]
        return detect(self.detector, [(image, view) for view in views])


def is_as_expected(candidate: Candidate, prior: Prior) -> bool:
    """Say whether a look at the place where the rig has its eye has found it, so that the rest need not be seen."""
    return candidate.merit(prior) > _GOOD_ENOUGH or (
        candidate.detection.presence > _PLAIN_EYE and _is_in_place(candidate, prior)
    )


def _is_in_place(candidate: Candidate, prior: Prior | None) -> bool:
    return bool(prior and prior.is_near(candidate.detection.centre))
