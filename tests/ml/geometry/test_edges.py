"""Moving a shape onto the edge."""

import math
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ml.geometry.edges import refine, snap
from ml.geometry.masks import coverage
from ml.pupil import Ellipse, Pupil, State

SHAPE = Ellipse(60.3, 70.6, 20, 16, 30)
LABEL = Pupil(State.OPEN, SHAPE.centre, SHAPE)


@given(st.floats(-1.2, 1.2), st.floats(-1.2, 1.2), st.sampled_from([20, 230]))
def test_the_edge_corrects_the_position_and_leaves_the_size(dx, dy, grey):
    image = cv2.GaussianBlur(120 + (grey - 120) * coverage(SHAPE.outline(200), 128), (0, 0), 1)
    cv2.circle(image, (76, 78), 3, 255, -1)  # a glint
    start = replace(LABEL, ellipse=replace(SHAPE, rx=19, ry=15.2)).moved(dx, dy)
    [found] = refine([image], [start], 1)
    assert found.centre == found.ellipse.centre == pytest.approx(tuple(SHAPE.centre), abs=0.25)
    assert found.ellipse.rx * found.ellipse.ry == pytest.approx(19 * 15.2, rel=0.02)
    image[:63] = 180  # A lid's stronger edge does not pull the shape down.
    assert refine([image], [LABEL], 1)[0].centre == pytest.approx(SHAPE.centre, abs=0.4)


@pytest.mark.parametrize("centre", [(60, 70), (-500, 3), (900, 900)])
def test_without_an_edge_the_shape_stays(centre):
    start = LABEL.moved(centre[0] - SHAPE.cx, centre[1] - SHAPE.cy)
    assert refine([np.full((128, 128), 7, np.uint8)], [start], 1)[0].centre == pytest.approx(start.centre, abs=0.01)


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
