import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import DBSCAN

from ml.geometry.centres import Estimator
from ml.geometry.ellipses import arc_ellipse
from ml.geometry.normals import POINTS, as_pairs, curvature, largest_cluster, resample, sample
from ml.pupil import Ellipse

coordinates = st.floats(-2000, 2000)
angles = st.floats(0, 360)


@pytest.mark.parametrize("estimator", Estimator)
@given(coordinates, coordinates, st.floats(2, 300), st.floats(0.65, 1), angles, st.booleans())
def test_an_uncovered_ellipse_gives_its_centre_whichever_way_it_runs(estimator, x, y, radius, squash, angle, backwards):
    outline = Ellipse(x, y, radius, radius * squash, angle).outline(96)
    assert math.dist(estimator.centre(outline[::-1] if backwards else outline), (x, y)) < 0.02 * radius


@given(st.floats(0.5, 1.1), angles)
def test_the_arc_and_the_normals_see_past_a_lid_from_any_side_where_the_others_do_not(depth, angle):
    outline = Ellipse(0, 0, 10, 10, 0).outline(200)
    outline = as_pairs(outline[outline[:, 1] > 10 * (depth - 1)] @ [1, 1j] * np.exp(1j * math.radians(angle)))
    errors = {estimator: math.hypot(*estimator.centre(outline)) for estimator in Estimator}
    assert max(errors[Estimator.ARC], errors[Estimator.NORMALS]) < min(
        1.5, errors[Estimator.ELLIPSE] / 2, errors[Estimator.CENTROID] / 2
    )
    whole = arc_ellipse(outline)
    assert (whole.rx, whole.ry) == pytest.approx((10, 10), rel=0.08)


@pytest.mark.parametrize("corners", [6, 8, 12])
@pytest.mark.parametrize("estimator", Estimator)
def test_a_contour_of_a_few_clicks_gives_its_centre(corners, estimator):
    assert estimator.centre(Ellipse(5, 7, 20, 20, 10).outline(corners)) == pytest.approx((5, 7), abs=0.6)


@given(coordinates, coordinates, st.floats(2, 300), st.floats(0.6, 1), angles)
def test_the_arc_of_a_whole_ellipse_is_that_ellipse(x, y, radius, squash, angle):
    outline = Ellipse(x, y, radius, radius * squash, angle).outline()
    assert arc_ellipse(outline).reach(outline) == pytest.approx(1, abs=0.06)


def test_curvature_does_not_jump_where_the_angle_wraps():
    assert curvature(resample(Ellipse(0, 0, 9, 9, 0).outline(1024))) == pytest.approx(math.tau / POINTS, rel=0.01)


def test_samples_skip_straight_parts_and_favour_flat_over_sharp_ones():
    circle = math.tau / POINTS
    chosen = sample(np.repeat([0, 0.7 * circle, 0, 4 * circle], POINTS // 4)) // (POINTS // 4)
    assert set(chosen) == {1, 3}
    assert (chosen == 1).sum() > 3 * (chosen == 3).sum()


@pytest.mark.parametrize("outline", [[[3, 4]] * 3, [[0, 0], [9, 0], [18, 0]], [[0, 0], [900, 0], [900, 1], [0, 1]]])
@pytest.mark.parametrize("estimator", Estimator)
def test_a_point_a_line_and_parallel_normals_give_a_finite_centre(estimator, outline):
    centre = estimator.centre(np.array(outline, float))
    assert np.isfinite(centre).all()


@given(st.integers(0, 10**6), st.integers(2, 12))
def test_the_cluster_is_dbscans_largest(seed, neighbours):
    rng = np.random.default_rng(seed)
    points = (rng.normal(0, 4, (3, 1, 2)) + rng.normal(0, 1, (3, 25, 2))).reshape(-1, 2)
    cluster = largest_cluster(points @ [1, 1j], 0.8, neighbours)
    reference = DBSCAN(0.8, min_samples=neighbours).fit(points)
    cores, labels = reference.core_sample_indices_, reference.labels_[reference.core_sample_indices_]
    # A border point may belong to two clusters; the reference gives it to the first alone.
    reaches = np.linalg.norm(points[cores, None] - points, axis=2) <= 0.8
    expected = max((reaches[labels == label].any(axis=0) for label in np.unique(labels)), key=sum, default=[False] * 75)
    assert cluster.tolist() == list(expected)
