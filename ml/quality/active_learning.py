"""How much a frame would teach if it were labelled next."""

import math

from ml.inference.prediction import Proposal
from ml.shapes import Array

_LEAST_DOUBT = 0.04  # even of a sure proposal, so that an unfamiliar frame counts for something
_NO_FACE_DOUBT = 0.1  # Such a frame is work, but the finder does not learn from it.


def acquisition_score(
    proposal: Proposal, look: Array, labelled_looks: Array, frames_of_subject: int, labels_of_subject: int
) -> float:
    """Highest where the model is unsure, the frame unlike all labelled ones, and its subject little known."""
    doubt = max((1 - (found.confidence or 0) for found in proposal.values()), default=_NO_FACE_DOUBT)
    novelty = 1.02 - float((labelled_looks @ look).max(initial=0))
    return (doubt**2 + _LEAST_DOUBT**2) * novelty / math.sqrt(frames_of_subject * (1 + labels_of_subject))


def queue_rank(score: float, luck: float) -> float:
    """Sorting by this draws frames at random in proportion to their score (Efraimidis and Spirakis, 2006).

    Strictly by score, the queue would begin with fifty neighbours from one hard stretch. `luck` is uniform in [0, 1).
    """
    return -math.log1p(-luck) / score
