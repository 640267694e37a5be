"""From a detection to a candidate for the frame's answer: an eye, its state, and its pupil if it may be open."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ml.inference.priors import Prior
from ml.inference.runners import Runner
from ml.models.fast import layout
from ml.models.fast.detection import Detection
from ml.models.fast.second_looks import improve
from ml.models.fast.segmentation import Segmentation, segment
from ml.pupil import Array, State

_OPEN = layout.STATES.index(State.OPEN)
_PLAINLY_NOT_OPEN = 0.1  # With less chance of being open, an eye is not shown to the segmenter.
_PLAINLY_OPEN = 0.9
_SEGMENTER_WEIGHT = 0.25  # in the state's logits
NO_EYE, _NO_PUPIL = 0.4, 0.2  # With less chance of being one, it is not reported.
_DETAILED = 1.1
_MERIT_WITHOUT_PUPIL = 0.65  # Many a crease passes for a closed eye, and few things for a pupil.


class Candidate(NamedTuple):
    detection: Detection
    segmentation: Segmentation | None
    chances: Sequence[float]  # of each state, if there is an eye

    @property
    def state(self) -> State:
        """The likeliest state, of those that the detector and the segmenter can vouch for."""
        if self.detection.presence < NO_EYE:
            return State.HIDDEN
        chances, found = list(self.chances), self.segmentation
        as_open = self.detection.presence * chances[_OPEN]
        if not found or (
            has_more_detail(found.image) and as_open < _PLAINLY_OPEN and as_open * found.confidence < _NO_PUPIL
        ):
            chances[_OPEN] = 0
        return layout.STATES[chances.index(max(chances))]

    def merit(self, prior: Prior | None) -> float:
        """Return about the chance that it is the frame's eye and is read rightly, to choose among candidates."""
        as_open = self.chances[_OPEN] * self.segmentation.confidence if self.segmentation else 0
        if prior and not prior.is_from_labels and self.detection.presence * as_open > _PLAINLY_OPEN:
            prior = None  # What the model has told itself does not outweigh what it plainly sees.
        if prior and self.segmentation:
            as_open *= prior.shape_weight(self.segmentation.image, self.segmentation.ellipse)
        merit = self.detection.presence * (as_open + _MERIT_WITHOUT_PUPIL * (1 - self.chances[_OPEN]))
        return merit * prior.place_weight(self.detection.centre) if prior else merit


def examine(segmenter: Runner, detections: Sequence[Detection], zooms: Sequence[float]) -> list[Candidate]:
    """Outline the pupils that may be open. A doubtful one's crop is also tried at those `zooms`."""
    if not detections:
        return []
    logits = np.array([each.state_logits for each in detections])
    maybe_open = np.flatnonzero(_softmax(logits)[:, _OPEN] > _PLAINLY_NOT_OPEN).tolist()
    firsts = segment(segmenter, [(detections[i].image, detections[i].crop()) for i in maybe_open])
    segmentations = dict(zip(maybe_open, firsts, strict=True))
    detailed = {i: each for i, each in segmentations.items() if has_more_detail(each.image)}
    segmentations.update(zip(detailed, improve(segmenter, list(detailed.values()), zooms), strict=True))
    if segmentations:
        up_close = np.array([each.state_logits for each in segmentations.values()])
        logits[maybe_open] += _SEGMENTER_WEIGHT * (up_close - logits[maybe_open])
    pairs = zip(detections, _softmax(logits).tolist(), strict=True)
    return [Candidate(detection, segmentations.get(i), chances) for i, (detection, chances) in enumerate(pairs)]


def has_more_detail(image: Array) -> bool:
    """Say whether a frame has more pixels than the detector's view of it. If not, looking again seldom helps."""
    return bool(max(image.shape) > _DETAILED * layout.FRAME_PIXELS)


def _softmax(logits: Array) -> Array:
    weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))
