import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ml.geometry.ellipses import fit_ellipse, moment_ellipses, ring_ellipse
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


@given(st.builds(Ellipse, CENTRES, CENTRES, RADII, RADII, st.floats(0, 180)), st.integers(5, 12))
def test_a_whole_ring_gives_its_ellipse_exactly(ellipse, count):
    assert ring_ellipse(ellipse.outline(count)).distance(ellipse) < 1e-4


@pytest.mark.parametrize(("shown", "most_refused", "worst"), [(3, 200, 0), (4, 200, 0), (5, 50, 0.2), (7, 0, 0.15)])
def test_a_noisy_part_of_a_ring_of_twelve_gives_no_wild_ellipse(shown, most_refused, worst):
    rng, errors = np.random.default_rng(0), []
    for _ in range(200):
        ring = Ellipse(0, 0, 30, rng.uniform(24, 30), rng.uniform(0, 180)).outline(12)
        points = np.roll(ring, rng.integers(12), axis=0)[:shown] + rng.normal(0, 0.9, (shown, 2))
        if fitted := ring_ellipse(points, shown / 12):
            errors.append(np.hypot(*fitted.centre) / 60)
    assert 200 - len(errors) <= most_refused and max(errors, default=0) <= worst
