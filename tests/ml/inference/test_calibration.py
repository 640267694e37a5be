"""Confidence and offset."""

import numpy as np
import pytest

from ml.inference.calibration import Calibration, platt_scaling, steady_offset


def test_calibration_mends_overconfidence_but_is_not_swayed_by_a_handful():
    rng = np.random.default_rng(0)
    logits = rng.uniform(-2, 6, 3000)
    right = rng.random(3000) < 1 / (1 + np.exp(1 - logits / 2))
    assert platt_scaling(1 / (1 + np.exp(-logits)), right) == pytest.approx((0.5, -1), abs=0.12)
    assert platt_scaling([], []) == (1, 0)
    slope, bias = platt_scaling([0.9] * 4, [True] * 4)
    assert 0.9 < Calibration(slope=slope, bias=bias).calibrated(0.9) < 0.97
    slope, bias = platt_scaling([0.98] * 3, [True, True, False])
    assert Calibration(slope=slope, bias=bias).calibrated(0.98) > 0.85


def test_doubtful_proposals_that_turn_out_right_do_not_make_the_sure_ones_unsure():
    slope, bias = platt_scaling(np.linspace(0.02, 0.2, 45), [True] * 43 + [False] * 2)
    calibrated = Calibration(slope=slope, bias=bias).calibrated
    assert 0.8 < calibrated(0.1) < 0.95 < calibrated(0.98)


def test_sure_proposals_that_turn_out_wrong_are_no_longer_sure():
    slope, bias = platt_scaling([0.98] * 10, [True, False] * 5)
    assert Calibration(slope=slope, bias=bias).calibrated(0.98) < 0.8


def test_an_offset_is_taken_only_where_it_stands_out():
    residuals = np.random.default_rng(0).normal((0.7, 0), 0.5, (80, 2))
    assert steady_offset(residuals) == (pytest.approx(0.7, abs=0.15), 0)
    assert steady_offset(residuals[:3]) == (0, 0)
    five = np.array([(1.2, 0.5), (0.8, -0.3), (1, 0.1), (0.9, 0.4), (6, -0.2)])
    assert steady_offset(five) == (pytest.approx(1, abs=0.1), 0)
    calibration = Calibration((3, 0), frame_side=1920)
    assert [calibration.offset_on(np.zeros((1, width))) for width in (1920, 320)] == [(3, 0), (0, 0)]
