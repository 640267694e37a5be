import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ml.bootstrap import differences, intervals
from ml.metrics import Outcome, sums
from ml.render.eyes import clear_eye
from ml.twins import alike_pairs, joined, signature


def subject(*errors):
    return [Outcome(1, [(error, 0.9)], [], None) for error in errors]


def test_an_interval_follows_the_subjects_and_not_the_frames():
    unlike = intervals([subject(*[error] * 500) for error in (0.01, 0.02, 0.03, 0.04, 0.3, 0.4)])
    alike = intervals([subject(*[0.01, 0.02, 0.03, 0.04, 0.3, 0.4] * 80) for _ in range(6)])
    assert unlike["good"][0] < 40 < 95 < unlike["good"][1]
    assert unlike["rpe_median"][0] <= 2 < 30 <= unlike["rpe_median"][1]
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


@given(st.lists(st.lists(st.tuples(st.integers(0, 11), st.integers(0, 11)), max_size=4), max_size=5))
def test_chains_of_links_lead_to_the_lowest_frame(batches):
    expected = list(range(12))
    for _ in range(12):
        for first, second in (link for batch in batches for link in batch):
            expected[first] = expected[second] = min(expected[first], expected[second])
    assert joined(12, (np.array(batch, int).reshape(-1, 2).T for batch in batches)).tolist() == expected


def test_copies_are_found_among_thousands_and_blank_frames_are_nobodys_twin():
    frames = [clear_eye(seed).image for seed in range(10)]
    copies = [cv2.resize(frame, None, fx=0.6, fy=0.6, interpolation=cv2.INTER_AREA) * 150.0 + 900 for frame in frames]
    noise = np.random.default_rng(0).random((4000, 20, 20))
    signatures = np.array(list(map(signature, [*frames, *copies, *noise, np.ones((9, 9)), np.ones((9, 9))])))
    found = {pair for first, second, _ in alike_pairs(signatures) for pair in zip(first, second, strict=True)}
    assert found == {(number, number + 10) for number in range(10)}
