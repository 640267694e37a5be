"""Which measurements of a trace can be used, and the bridging of gaps."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ml.inference.traces import Trace, bridged, validity
from ml.inference.tracks import as_track
from ml.pupil import Ellipse, Eye, Point, Polygon, Prediction, Pupil, State

RATE = 50  # frames a second
STEADY = [40] * 8


def pupil(diameter, flattening=1):
    if not diameter:
        return Pupil(State.CLOSED)
    return Pupil(State.OPEN, Point(50, 50), Ellipse(50, 50, diameter / 2, flattening * diameter / 2, 0))


def verdicts(pupils, confidence=lambda _: 0.9, labelled=()):
    pupils = [each if isinstance(each, Pupil) else pupil(each) for each in pupils]
    track = as_track([{Eye.ONLY: Prediction(each, confidence(each))} for each in pupils], [Eye.ONLY])[:, 0]
    found = validity(np.arange(len(track)) / RATE, track, np.isin(np.arange(len(track)), labelled))
    return "".join(str(int(verdict)) for verdict in found)


def trace_of(states, rate=100):
    named = {"o": pupil(40), "?": pupil(40), "c": Pupil(State.CLOSED), "h": Pupil(State.HIDDEN)}
    proposals = [{Eye.ONLY: Prediction(named[letter], 0.55 if letter == "?" else 0.9)} for letter in states]
    return Trace.of_proposals(np.arange(len(states)) / rate, as_track(proposals, [Eye.ONLY]))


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


@given(st.lists(st.sampled_from([0, 20, 39, 40, 41, 80]), min_size=1))
def test_every_frame_gets_one_verdict_and_no_closed_eye_is_valid(diameters):
    found = verdicts(diameters)
    assert all(verdict == "0" for diameter, verdict in zip(diameters, found, strict=True) if not diameter)


def test_short_gaps_are_bridged_by_the_clock_and_no_others():
    times = [0, 0.1, 0.2, 0.5, 0.6, 1.0, 2.0, 2.1, 2.2]
    values = np.array([None, 10, None, None, 20, None, None, 30, None], float)
    expected = np.array([None, 10, 12, 18, 20, None, None, 30, None], float)
    assert bridged(np.array(times), values) == pytest.approx(expected, nan_ok=True)


def test_a_label_vouches_for_its_run():
    assert verdicts([*STEADY, 80, 81, 80, *STEADY], labelled=[9]) == "1" * 19


@pytest.mark.parametrize(
    ("states", "blinks"), [("ohchoooooo", "0111000000"), ("occocoooooooc", "0111100000001"), ("ohhhoo", "000000")]
)
def test_a_blink_takes_in_the_lids_passage_and_a_flicker(states, blinks):
    assert trace_of(states).blink.tolist() == [blink == "1" for blink in blinks]


def test_an_eye_that_is_lost_for_seconds_does_not_blink_by_one_closed_frame():
    assert not trace_of("o" * 20 + "h" * 80 + "c" + "h" * 80).blink.any()
    assert trace_of("o" * 20 + "c" * 160).blink.sum() == 160


def test_unsure_and_lost_frames_are_doubtful_and_a_plain_blink_is_not():
    trace = trace_of("o" * 20 + "?o?" + "o" * 20 + "hcch" + "o" * 20 + "hh" + "o" * 20)
    assert np.transpose(trace.doubts[:2]).tolist() == [[20, 23], [67, 69]]


def test_an_accepted_proposal_keeps_its_verdict_and_a_drawn_label_is_valid():
    proposals = [{Eye.ONLY: Prediction(pupil(diameter), None)} for diameter in (*STEADY, 25, 0, 0, 55, *STEADY)]
    trace = Trace.of_proposals(np.arange(len(proposals)) / RATE, as_track(proposals, [Eye.ONLY]))
    trace.labelled[[8, 11]], trace.accepted[8] = True, True
    assert trace.valid[7:13, 0].tolist() == [True, False, False, False, True, True]


@pytest.mark.parametrize(
    ("states", "accepted", "left"),
    [
        pytest.param("o" + "?" * 100 + "o", 50, [], id="its stretch"),
        pytest.param("?" * 10 + "o" * 30 + "?" * 10, 5, [[40, 50]], id="no other stretch"),
        pytest.param("h" * 100 + "?" * 20, 100, [[0, 95]], id="another state only beside it"),
        pytest.param("?" * 400, 0, [[251, 400]], id="no more than five seconds"),
    ],
)
def test_what_an_accepted_proposal_settles(states, accepted, left):
    trace = trace_of(states, rate=50.01 if len(states) > 200 else 55)
    is_accepted = np.arange(len(states)) == accepted
    assert np.transpose(trace.doubts_after_accepting(is_accepted)[:2]).tolist() == left
