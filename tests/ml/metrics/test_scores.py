import pytest

from ml.metrics.scores import score
from ml.pupil import Eye, Point, Polygon, Pupil, State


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
            "good": 100 / 3,
            "iou": (90 / 110 + 80 / 120 + 0) / 3,
            "rpe_median": 200 / diameter,
            "rpe_mean": (300 / diameter + 100) / 3,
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
