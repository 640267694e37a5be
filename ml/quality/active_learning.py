"""How much the model would learn from a frame if it were labelled next."""

import math

from ml.inference.prediction import Proposal
from ml.pupil import Array

_LEAST_UNCERTAINTY = 0.04  # even of a confident proposal, so that an unfamiliar frame counts for something
_NO_FACE_UNCERTAINTY = 0.4  # A missed face teaches the face detector, but the frame may just be an empty room.
_LEAST_DISTANCE = 0.02
_NOVELTY_POWER = 1.5  # Embeddings are far apart even within a subject; this widens the gap to other subjects.


def acquisition_score(
    proposal: Proposal, embedding: Array, labelled: Array, frames_of_subject: int, labels_of_subject: int
) -> float:
    """Score a frame higher if the model is unsure, no labelled frame is like it, and its subject has few labels.

    `labelled` holds the embeddings of labelled frames.
    """
    uncertainty = max((1 - (found.confidence or 0) for found in proposal.values()), default=_NO_FACE_UNCERTAINTY)
    novelty = math.pow(1 + _LEAST_DISTANCE - (labelled @ embedding).max(initial=0).item(), _NOVELTY_POWER)
    return (uncertainty**2 + _LEAST_UNCERTAINTY**2) * novelty / math.sqrt(frames_of_subject * (1 + labels_of_subject))


def queue_rank(score: float, draw: float) -> float:
    """Return a sort key that draws frames at random in proportion to their score (Efraimidis and Spirakis, 2006).

    Strictly by score, the queue would begin with fifty neighbours from one hard stretch. `draw` is uniform in [0, 1).
    """
    return -math.log1p(-draw) / score
