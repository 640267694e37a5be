import pytest

from ml.metrics.scores import score
from ml.pupil import Ellipse, Eye, Point, Polygon, Pupil, State


def square(left):
    corners = [(left - 0.5, -0.5), (left + 9.5, -0.5), (left + 9.5, 9.5), (left - 0.5, 9.5)]
    return {Eye.ONLY: Pupil(State.OPEN, Point(left + 4.5, 4.5), contour=Polygon.from_numbers(corners))}


def test_scores_match_a_worked_example():
    closed = {Eye.ONLY: Pupil(State.CLOSED)}
    scores = score([(square(0), square(1)), (square(0), square(2)), (square(0), {}), (closed, closed)])
    diameter = 11.2838  # of a circle of 100 pixels
    assert scores == pytest.approx(
        {
            "rows": 4,
            "outlines": 3,
            "good": 100 / 3,
            "iou": (90 / 110 + 80 / 120 + 0) / 3,
            "rpe_median": 200 / diameter,
            "rpe_mean": (300 / diameter + 100) / 3,
            "size": 0,
            "size_unbiased": 0,
            "states": 4,
            "state": 100 * (2 / 3 + 1) / 2,
        },
        abs=0.001,
    )


def test_an_outline_without_a_centre_is_scored_by_its_centroid():
    outline = {Eye.ONLY: Pupil(contour=square(0)[Eye.ONLY].contour)}
    assert score([(outline, square(1))])["rpe_median"] == score([(square(0), square(1))])["rpe_median"]


def test_a_face_is_scored_by_its_worse_eye_and_only_with_both_open():
    def face(left, state=State.OPEN):
        return {Eye.LEFT: Pupil(state, Point(left, 0)), Eye.RIGHT: Pupil(State.OPEN, Point(0, 0))}

    scores = score([(face(100), face(104)), (face(100), {}), (face(100, State.CLOSED), face(0))])
    assert (scores["e<=0.025"], scores["e<=0.05"], scores["e<=0.25"]) == (0, 50, 50)


def test_a_steady_bias_in_size_is_taken_out_and_a_miss_is_wholly_wrong():
    def disc(radius):
        return {Eye.ONLY: Pupil(ellipse=Ellipse(0.3, 0.2, radius, radius, 0))}

    scores = score([(disc(100), predicted) for predicted in (disc(110), disc(110), disc(121), disc(132), {})])
    assert (scores["size"], scores["size_unbiased"]) == pytest.approx((21, 10), abs=0.1)


def test_a_close_ups_bare_centre_is_scored_in_pixels_beside_the_outlines():
    def centre(x, state=State.OPEN):
        return {Eye.ONLY: Pupil(state, Point(x, 0))}

    pairs = [(centre(0), centre(3)), (centre(0), centre(8)), (centre(0), {}), (centre(0, State.CLOSED), {})]
    scores = score([*pairs, (square(0), square(0))])
    assert [scores[name] for name in ("centres", "px_median", "px_mean", "px<=5")] == [3, 8, 37, 33.333]
    assert (scores["outlines"], scores["good"]) == (1, 100)
