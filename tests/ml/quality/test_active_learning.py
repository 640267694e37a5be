"""Which frames are labelled first."""

import numpy as np
import pytest

from ml.pupil import Eye, Point, Prediction, Pupil
from ml.quality.active_learning import acquisition_score, queue_rank
from ml.quality.embedding import embedding


def test_a_frame_scores_higher_when_uncertain_unfamiliar_or_of_a_new_subject():
    known, other = (embedding(np.random.default_rng(seed).random((90, 120))) for seed in (0, 1))

    def score(confidence=0.95, frame=known, labels=9):
        return acquisition_score(
            {Eye.ONLY: Prediction(Pupil(centre=Point(0, 0)), confidence)}, frame, known[None], 100, labels
        )

    assert min(score(confidence=0.5), score(frame=other), score(labels=0)) > 3 * score()
    draws = np.random.default_rng(0).random((2000, 2))
    assert np.mean([queue_rank(3, a) < queue_rank(1, b) for a, b in draws]) == pytest.approx(0.75, abs=0.03)
