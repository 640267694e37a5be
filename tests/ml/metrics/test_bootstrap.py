import numpy as np
import pytest

from ml.metrics.bootstrap import differences, intervals
from ml.metrics.scores import FrameScore, sums


def subject(*errors):
    return [FrameScore(1, [(error, 0.9)], [], None, [1 + error]) for error in errors]


def test_an_interval_follows_the_subjects_and_not_the_frames():
    unlike = intervals([subject(*[error] * 500) for error in (0.01, 0.02, 0.03, 0.04, 0.3, 0.4)])
    alike = intervals([subject(*[0.01, 0.02, 0.03, 0.04, 0.3, 0.4] * 80) for _ in range(6)])
    assert unlike["good"][0] < 40 < 95 < unlike["good"][1]
    assert unlike["rpe_median"][0] <= 2 < 30 <= unlike["rpe_median"][1]
    assert unlike["size"] == pytest.approx(unlike["rpe_median"])
    assert np.allclose(alike["good"], 200 / 3)
    assert intervals([subject(0.1), subject(0.2)]) == {}


def test_a_small_steady_gain_is_more_than_noise_and_one_subjects_large_one_is_not():
    errors = np.linspace(0.02, 0.5, 12)
    base, steady, lucky = (
        {str(number): sums(subject(error)) for number, error in enumerate(run)}
        for run in (errors, errors - 0.005, [*errors[:-1], 0.01])
    )
    assert differences(steady, base)["rpe_mean"][1] < 0
    assert differences(lucky, base)["rpe_mean"][1] == 0
