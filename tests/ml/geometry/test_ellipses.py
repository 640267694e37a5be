import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ml.geometry.ellipses import fit_ellipse, moment_ellipses
from ml.pupil import Ellipse

CENTRES, RADII = st.floats(28, 36), st.floats(5, 20)


@given(st.builds(Ellipse, CENTRES, CENTRES, RADII, RADII, st.floats(0, 180)))
def test_an_ellipse_is_found_again_from_its_outline(ellipse):
    assert fit_ellipse(ellipse.outline(12)).reach(ellipse.outline()) == pytest.approx(1, abs=0.005)


@given(st.lists(st.builds(Ellipse, CENTRES, CENTRES, RADII, RADII, st.floats(0, 180)), min_size=1, max_size=4))
def test_a_batch_of_ellipses_is_found_again_by_their_moments(ellipses):
    found = moment_ellipses(np.array([ellipse.outline(32) @ [1, 1j] for ellipse in ellipses]))
    for ellipse, numbers in zip(ellipses, found, strict=True):
        assert Ellipse(*numbers).reach(ellipse.outline()) == pytest.approx(1, abs=0.001)


def test_an_angle_turns_clockwise_on_screen():
    assert Ellipse(0, 0, 10, 1, 90).outline(4)[0] == pytest.approx([0, 10])
