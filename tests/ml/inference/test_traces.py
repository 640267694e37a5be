"""Which measurements of a trace can be used, and the bridging of gaps."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ml.inference.traces import bridged, validity
from ml.pupil import Ellipse, Point, Polygon, Pupil, State

RATE = 50  # frames a second
STEADY = [40] * 8


def pupil(diameter, flattening=1):
    if not diameter:
        return Pupil(State.CLOSED)
    return Pupil(State.OPEN, Point(50, 50), Ellipse(50, 50, diameter / 2, flattening * diameter / 2, 0))


def verdicts(pupils, confidence=lambda _: 0.9):
    pupils = [each if isinstance(each, Pupil) else pupil(each) for each in pupils]
    frames = ((number / RATE, each, confidence(each)) for number, each in enumerate(pupils))
    return "".join(str(int(verdict)) for verdict in validity(frames))


@pytest.mark.parametrize(
    ("between", "expected"),
    [
        pytest.param([80], "0", id="a slip"),
        pytest.param([80, 81, 80], "000", id="a slip of three frames"),
        pytest.param([30, 90, 0, 0, 90, 20, 33], "0000000", id="the edges of a blink"),
        pytest.param([0, 37, 38.4], "000", id="a pupil that comes out from under the lid"),
        pytest.param([0, 40, 0], "010", id="a glimpse at the known size"),
        pytest.param([20] * 10, "1" * 10, id="a cut and back"),
        pytest.param([pupil(40, 0.8)], "1", id="a turn of the eye"),
    ],
)
def test_only_what_a_pupil_can_do_is_valid(between, expected):
    found = verdicts([*STEADY, *between, *STEADY])
    assert (found[:8], found[8:-8], found[-7:]) == ("1" * 8, expected, "1" * 7)


def test_a_quick_constriction_is_valid_throughout():
    assert verdicts([*STEADY, *(40 * np.exp(-0.9 * np.arange(30) / RATE))]) == "1" * 38


def test_a_doubtful_size_must_last_longer():
    def confidence(each):
        return 0.9 if each == pupil(40) else 0.3

    assert verdicts([*STEADY, *[15] * 10, *STEADY], confidence) == "1" * 8 + "0" * 10 + "1" * 8
    assert verdicts([15] * 30, confidence) == "1" * 30


def test_a_pupil_that_the_lid_half_hides_is_not_valid():
    whole = pupil(40)
    half = Pupil(State.OPEN, whole.centre, whole.ellipse, Polygon.from_numbers(whole.outline()[:46]))
    assert verdicts([half] * 10) == "0" * 10


def test_a_centre_on_a_face_is_valid_while_the_eye_is_open():
    centre = Pupil(State.OPEN, Point(3, 4))
    assert verdicts([centre, centre, Pupil(State.CLOSED, Point(3, 4)), Pupil(), centre]) == "11001"


@given(st.lists(st.sampled_from([0, 20, 39, 40, 41, 80])))
def test_every_frame_gets_one_verdict_and_no_closed_eye_is_valid(diameters):
    found = verdicts(diameters)
    assert all(verdict == "0" for diameter, verdict in zip(diameters, found, strict=True) if not diameter)


def test_short_gaps_are_bridged_by_the_clock_and_no_others():
    times = [0, 0.1, 0.2, 0.5, 0.6, 1.0, 2.0, 2.1, 2.2]
    values = [None, 10, None, None, 20, None, None, 30, None]
    assert list(bridged(zip(times, values, strict=True))) == pytest.approx([None, 10, 12, 18, 20, None, None, 30, None])
