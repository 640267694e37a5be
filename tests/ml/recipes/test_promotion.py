from dataclasses import replace

from ml.metrics.matching import costs
from ml.pupil import Ellipse, Eye, Pupil, State
from ml.recipes.promotion import has_learned_nothing, is_no_worse

SHAPE = Ellipse(60.3, 70.6, 20, 16, 30)
LABEL = Pupil(State.OPEN, SHAPE.centre, SHAPE)


def test_an_accepted_label_does_not_favour_the_model_that_proposed_it():
    def cost(prediction, *accepted):
        return costs({Eye.ONLY: LABEL}, {Eye.ONLY: prediction}, frozenset(accepted), {})[0]

    near, far = LABEL.moved(1.7, 1), LABEL.moved(5.4, 0)
    assert cost(near, Eye.ONLY) == cost(LABEL, Eye.ONLY) == cost(LABEL) == 0 < cost(near) < 0.5
    assert cost(far, Eye.ONLY) == cost(Pupil(State.CLOSED), Eye.ONLY) == 1
    assert cost(replace(LABEL, ellipse=replace(SHAPE, rx=45)), Eye.ONLY) == 1


def test_one_chance_miss_is_forgiven_but_not_two_or_a_steady_loss():
    assert is_no_worse([1] + [0] * 9, [0] * 10)
    assert not is_no_worse([1, 1] + [0] * 8, [0] * 10)
    assert not is_no_worse([0.105] * 200, [0.1] * 200)


def test_five_labels_all_count():
    assert is_no_worse([0.1, 0.2, 0.2, 0.2, 0.2], [1, 0.15, 0.15, 0.15, 0.15])  # One that is mended outweighs the rest.
    assert not is_no_worse([1, 1, 0.1, 0.1, 0.1], [0.1] * 5)
    assert not is_no_worse([0.3] * 5, [0.1] * 5)
    assert has_learned_nothing([1, 1, 1, 1, 0.9], [1] * 5)
    assert not has_learned_nothing([1, 1, 1, 1, 0.1], [1] * 5)


def test_the_models_of_a_cross_validation_are_allowed_a_little_more():
    for candidate, is_allowed in (([0.115] * 20, True), ([1, 1] + [0.1] * 18, True), ([1, 1, 1] + [0.1] * 17, False)):
        assert not is_no_worse(candidate, [0.1] * 20)
        assert is_no_worse(candidate, [0.1] * 20, is_cross_validated=True) == is_allowed
