import pytest

from ml.pupil import Ellipse, Eye, Point, Polygon, Prediction, Pupil, State
from ml.quality.suspects import Case, rank


def pupil(x):
    return {Eye.ONLY: Pupil(State.OPEN, Point(x, 50), Ellipse(x, 50, 10, 10, 0))}


def reasons(cases):
    return {index: suspicion.reason for index, suspicion in enumerate(rank(cases)) if suspicion.odds > 0.05}


def test_a_jump_there_and_back_is_suspect_and_a_saccade_is_not():
    xs = [50, 50, 62, 50, 50, 70, 70, 70]
    found = reasons([Case("s", pupil(x), {}, 100, ("clip", index)) for index, x in enumerate(xs)])
    assert found == {2: "the centre jumps by 60% of the diameter and back"}


def test_of_two_duplicates_that_differ_the_one_that_the_model_backs_is_cleared():
    prediction = {Eye.ONLY: Prediction(pupil(50)[Eye.ONLY], 0.3, 0.9)}
    cases = [Case("s", pupil(x), prediction, 100, alike=[(1 - index, 0.999)]) for index, x in enumerate((50, 58))]
    assert reasons(cases) == {1: "a duplicate of this frame has a different label"}


@pytest.mark.parametrize(
    ("x", "expected"), [(4000.00001, {}), (3999.99999, {0: "the centre lies outside its contour"})]
)
def test_a_centre_is_inside_its_contour_or_not_to_a_fraction_of_a_pixel(x, expected):
    label = Pupil(State.OPEN, Point(x, 50), contour=Polygon.from_numbers([4000, 40, 4020, 40, 4020, 60, 4000, 60]))
    assert reasons([Case("s", {Eye.ONLY: label}, {}, 5000)]) == expected
