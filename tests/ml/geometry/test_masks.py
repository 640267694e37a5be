import math

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from ml.geometry.masks import coverage, enclosed_pixels, trace
from ml.pupil import Ellipse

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
