from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ml.gate import costs, hold_out, is_no_worse
from ml.habit import Habit, platt_scaling, steady_offset
from ml.masks import coverage
from ml.pupil import Ellipse, Eye, Point, Prediction, Pupil, State
from ml.subpixel import refine
from ml.teaching import glance, wait, worth

SHAPE = Ellipse(60.3, 70.6, 20, 16, 30)
LABEL = Pupil(State.OPEN, SHAPE.centre, SHAPE)


@given(st.lists(st.integers(4, 40), min_size=6, max_size=20))
def test_whole_subjects_are_held_out_where_there_are_several(sizes):
    subjects = [f"s{n}" for n, size in enumerate([*sizes, 20, 20, 20, 20]) for _ in range(size)]
    held, _ = hold_out(subjects, range(len(subjects)))
    assert 0.05 < len(held) / len(subjects) <= 0.35
    assert not {subjects[i] for i in held} & {name for i, name in enumerate(subjects) if i not in held}


@pytest.mark.parametrize("subject", [None, "one"])
def test_otherwise_the_last_frames_are_with_a_gap_before_them(subject):
    held, too_near = hold_out([subject] * 400, range(399, -1, -1))
    assert (held, too_near) == (set(range(60)), set(range(60, 85)))
    assert hold_out([subject] * 4, range(4)) == (set(), set())


def test_an_accepted_label_does_not_favour_the_model_that_proposed_it():
    def cost(guess, *accepted):
        return costs({Eye.ONLY: LABEL}, {Eye.ONLY: guess}, frozenset(accepted), {})[0]

    near, far = LABEL.moved(1.7, 1), LABEL.moved(5.4, 0)
    assert cost(near, Eye.ONLY) == cost(LABEL, Eye.ONLY) == cost(LABEL) == 0 < cost(near) < 0.5
    assert cost(far, Eye.ONLY) == cost(Pupil(State.CLOSED), Eye.ONLY) == 1
    assert cost(replace(LABEL, ellipse=replace(SHAPE, rx=45)), Eye.ONLY) == 1


@pytest.mark.parametrize("subjects", [[None], list("abc"), list("abcdefgh")])
def test_as_labels_come_in_the_last_model_has_never_seen_those_held_out(subjects):
    rng = np.random.default_rng(0)
    times = rng.permutation(3000)[:400].tolist()
    names, known = [subjects[time * len(subjects) // 3000] for time in times], set()
    for count in range(20, 400, 20):
        held, too_near = hold_out(names[:count], times[:count], known)
        assert held and not {times[i] for i in held} & known
        known = {times[i] for i in set(range(count)) - held - too_near}


def test_one_chance_miss_is_forgiven_but_not_two_or_a_steady_loss():
    assert is_no_worse([1] + [0] * 9, [0] * 10)
    assert not is_no_worse([1, 1] + [0] * 8, [0] * 10)
    assert not is_no_worse([0.105] * 200, [0.1] * 200)


def test_calibration_mends_overconfidence_but_is_not_swayed_by_a_handful():
    rng = np.random.default_rng(0)
    logits = rng.uniform(-2, 6, 3000)
    right = rng.random(3000) < 1 / (1 + np.exp(1 - logits / 2))
    assert platt_scaling(1 / (1 + np.exp(-logits)), right) == pytest.approx((0.5, -1), abs=0.12)
    assert platt_scaling([], []) == (1, 0)
    slope, bias = platt_scaling([0.9] * 4, [True] * 4)
    assert 0.9 < Habit(slope=slope, bias=bias).calibrated(0.9) < 0.97
    slope, bias = platt_scaling([0.98] * 3, [True, True, False])
    assert Habit(slope=slope, bias=bias).calibrated(0.98) > 0.85


def test_an_offset_is_taken_only_where_it_stands_out():
    misses = np.random.default_rng(0).normal((0.7, 0), 0.5, (80, 2))
    assert steady_offset(misses) == (pytest.approx(0.7, abs=0.15), 0)
    assert steady_offset(misses[:5]) == (0, 0)
    habit = Habit((3, 0), frame_side=1920)
    assert [habit.offset_on(np.zeros((1, width))) for width in (1920, 320)] == [(3, 0), (0, 0)]


@given(st.floats(-1.2, 1.2), st.floats(-1.2, 1.2), st.sampled_from([20, 230]))
def test_the_edge_mends_the_place_and_leaves_the_size(dx, dy, grey):
    image = cv2.GaussianBlur(120 + (grey - 120) * coverage(SHAPE.outline(200), 128), (0, 0), 1)
    cv2.circle(image, (76, 78), 3, 255, -1)  # a glint
    start = replace(LABEL, ellipse=replace(SHAPE, rx=19, ry=15.2)).moved(dx, dy)
    [found] = refine([image], [start], 1)
    assert found.centre == found.ellipse.centre == pytest.approx(tuple(SHAPE.centre), abs=0.25)
    assert found.ellipse.rx * found.ellipse.ry == pytest.approx(19 * 15.2, rel=0.02)
    image[:63] = 180  # A lid's stronger edge does not pull the shape down.
    assert refine([image], [LABEL], 1)[0].centre == pytest.approx(SHAPE.centre, abs=0.4)


@pytest.mark.parametrize("place", [(60, 70), (-500, 3), (900, 900)])
def test_without_an_edge_the_shape_stays(place):
    start = LABEL.moved(place[0] - SHAPE.cx, place[1] - SHAPE.cy)
    assert refine([np.full((128, 128), 7, np.uint8)], [start], 1)[0].centre == pytest.approx(start.centre, abs=0.01)


def test_a_frame_is_worth_more_when_unsure_unfamiliar_or_of_a_new_subject():
    known, other = (glance(np.random.default_rng(seed).random((90, 120))) for seed in (0, 1))

    def value(confidence=0.95, look=known, labels=9):
        return worth({Eye.ONLY: Prediction(Pupil(centre=Point(0, 0)), confidence)}, look, known[None], 100, labels)

    assert min(value(confidence=0.5), value(look=other), value(labels=0)) > 3 * value()
    lucks = np.random.default_rng(0).random((2000, 2))
    assert np.mean([wait(3, a) < wait(1, b) for a, b in lucks]) == pytest.approx(0.75, abs=0.03)
