"""From a detection to a candidate for the frame's answer: an eye, its state, and its pupil if it may be open."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ml.inference.priors import Prior
from ml.inference.runners import Runner
from ml.models.fast import layout
from ml.models.fast.detection import Detection
from ml.models.fast.segmentation import Segmentation, segment
from ml.pupil import Array, State

_OPEN = layout.STATES.index(State.OPEN)
_PLAINLY_NOT_OPEN = 0.03  # With less chance of being open, an eye is not shown to the segmenter.
_SEGMENTER_WEIGHT = 0.35  # in the state's logits
_MERIT_WITHOUT_PUPIL = 0.65  # Many a crease passes for a closed eye, and few things for a pupil.
_CONFIDENT = 0.85
_OTHER_ZOOMS = (0.65, 1.6)  # A crop that is too tight makes a pupil look like an iris; one too wide, the reverse.
_MISFIT = 0.3  # log ratio of a crop's side to the one that its pupil calls for, from which it is cut again


class Candidate(NamedTuple):
    detection: Detection
    segmentation: Segmentation | None
    chances: Sequence[float]  # of each state, if there is an eye

    @property
    def state(self) -> State:
        return layout.STATES[self.chances.index(max(self.chances))]

    def merit(self, prior: Prior | None) -> float:
        """Return about the chance that it is the frame's eye and is read rightly, to choose among candidates."""
        as_open = self.chances[_OPEN] * self.segmentation.confidence if self.segmentation else 0
        if prior and self.segmentation:
            as_open *= prior.shape_weight(self.segmentation.image, self.segmentation.ellipse)
        merit = self.detection.presence * (as_open + _MERIT_WITHOUT_PUPIL * (1 - self.chances[_OPEN]))
        return merit * prior.place_weight(self.detection.centre) if prior else merit


def examine(segmenter: Runner, detections: Sequence[Detection]) -> list[Candidate]:
    if not detections:
        return []
    logits = np.array([each.state_logits for each in detections])
    maybe_open = np.flatnonzero(_softmax(logits)[:, _OPEN] > _PLAINLY_NOT_OPEN).tolist()
    firsts = segment(segmenter, [(detections[i].image, detections[i].crop()) for i in maybe_open])
    segmentations = dict(zip(maybe_open, recentre(segmenter, _try_other_zooms(segmenter, firsts)), strict=True))
    if segmentations:
        up_close = np.array([each.state_logits for each in segmentations.values()])
        logits[maybe_open] += _SEGMENTER_WEIGHT * (up_close - logits[maybe_open])
    pairs = zip(detections, _softmax(logits).tolist(), strict=True)
    return [Candidate(detection, segmentations.get(i), chances) for i, (detection, chances) in enumerate(pairs)]


def recentre(segmenter: Runner, segmentations: Sequence[Segmentation]) -> list[Segmentation]:
    """Look again wherever the pupil turned out to fit its crop badly."""
    crops = {i: each.fitting_crop() for i, each in enumerate(segmentations)}
    views = {
        i: (segmentations[i].image, crop)
        for i, crop in crops.items()
        if segmentations[i].crop.differs_from(crop, _MISFIT)
    }
    again = dict(zip(views, segment(segmenter, list(views.values())), strict=True))
    return [again.get(i, each) for i, each in enumerate(segmentations)]


def _try_other_zooms(segmenter: Runner, firsts: Sequence[Segmentation]) -> list[Segmentation]:
    best = list(firsts)
    tries = [(i, zoom) for i, first in enumerate(firsts) if first.confidence < _CONFIDENT for zoom in _OTHER_ZOOMS]
    views = [(firsts[i].image, replace(firsts[i].crop, side=zoom * firsts[i].crop.side)) for i, zoom in tries]
    for (i, _), other in zip(tries, segment(segmenter, views), strict=True):
        best[i] = max(best[i], other, key=lambda each: each.confidence)
    return best


def _softmax(logits: Array) -> Array:
    weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))
