from ml.pupil import Eye, Prediction, Pupil, State
from ml.quality.suspects import Case, rank
from ml.shapes import Ellipse, Point


def pupil(x):
    return {Eye.ONLY: Pupil(State.OPEN, Point(x, 50), Ellipse(x, 50, 10, 10, 0))}


def reasons(cases):
    return {place: doubt.reason for place, doubt in enumerate(rank(cases)) if doubt.odds > 0.05}


def test_a_jump_there_and_back_is_suspect_and_a_saccade_is_not():
    places = [50, 50, 62, 50, 50, 70, 70, 70]
    found = reasons([Case("s", pupil(x), {}, 100, ("clip", index)) for index, x in enumerate(places)])
    assert found == {2: "the centre jumps by 60% of the diameter and back"}


def test_of_two_twins_that_differ_the_one_that_the_model_backs_is_cleared():
    guess = {Eye.ONLY: Prediction(pupil(50)[Eye.ONLY], 0.3, 0.9)}
    cases = [Case("s", pupil(x), guess, 100, alike=[(1 - place, 0.999)]) for place, x in enumerate((50, 58))]
    assert reasons(cases) == {1: "a twin of this frame has a different label"}
