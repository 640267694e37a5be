import math

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from ml.geometry.edges import snap
from ml.geometry.ellipses import fit_ellipse
from ml.geometry.masks import coverage, enclosed_pixels, trace
from ml.geometry.window import Window, from_cells
from ml.shapes import Ellipse

ellipses = st.builds(
    Ellipse, st.floats(28, 36), st.floats(28, 36), st.floats(5, 20), st.floats(5, 20), st.floats(0, 180)
)


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=14), fill=st.nothing()))
def test_a_traced_mask_encloses_exactly_its_pixels_holes_and_stray_blobs_included(mask):
    contour = trace(mask)
    ys, xs = np.nonzero(mask)
    assert (enclosed_pixels(contour.points).tolist() if contour else []) == ((ys << 32) + xs).tolist()


@given(ellipses)
def test_enclosed_pixels_are_those_whose_centres_are_inside(ellipse):
    grid = np.stack(np.meshgrid(np.arange(64), np.arange(64)), axis=-1).reshape(-1, 2)
    keys, reach = (grid[:, 1] << 32) + grid[:, 0], ellipse.reach(grid)
    assert set(keys[reach < 0.999]) <= set(enclosed_pixels(ellipse.outline(360))) <= set(keys[reach < 1.001])


@given(ellipses)
def test_coverage_neither_inflates_nor_shifts_a_shape(ellipse):
    moments = cv2.moments(coverage(ellipse.outline(), 64))
    assert moments["m00"] == pytest.approx(math.pi * ellipse.rx * ellipse.ry, rel=0.02)
    assert (moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]) == pytest.approx(ellipse.centre, abs=0.1)


@given(ellipses)
def test_an_ellipse_is_found_again_from_its_outline(ellipse):
    assert fit_ellipse(ellipse.outline(12)).reach(ellipse.outline()) == pytest.approx(1, abs=0.005)


def test_an_angle_turns_clockwise_on_screen():
    assert Ellipse(0, 0, 10, 1, 90).outline(4)[0] == pytest.approx([0, 10])


@given(
    st.builds(
        Window,
        st.floats(390, 410),
        st.floats(290, 310),
        st.floats(8, 300),
        st.floats(-3, 3),
        st.sampled_from([1, -1.1]),
    )
)
def test_a_cut_shows_the_place_that_its_window_names(window):
    cells = np.array([[0, 0], [31, 5], [16, 31]])
    places = window.to_frame(from_cells(cells, 32))
    for axis, ramp in enumerate(np.meshgrid(np.arange(800.0), np.arange(600.0))):
        assert window.cut(ramp, 32)[cells[:, 1], cells[:, 0]] == pytest.approx(places[:, axis], abs=0.2)
    assert window.from_frame(places) == pytest.approx(from_cells(cells, 32))


@pytest.mark.parametrize("pupil_grey", [20, 200])
@pytest.mark.parametrize("seed", range(5))
def test_snapping_finds_the_edge_past_a_lid_and_a_glint(pupil_grey, seed):
    rng = np.random.default_rng(seed)
    truth = Ellipse(63.3, 60.8, 20, 16, rng.uniform(0, 180))
    image = 100 + (pupil_grey - 100) * coverage(truth.outline(), 128)
    image[:49] = 150
    cv2.circle(image, (75, 70), 4, 255, -1)
    image += rng.normal(0, 3, image.shape)
    found = snap(image, Ellipse(65.5, 62.5, 16.5, 16.5, 0))
    assert math.dist(found.centre, truth.centre) < 0.6
    assert found.reach(truth.outline()) == pytest.approx(1, abs=0.06)
