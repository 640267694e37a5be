"""Measuring a recording's pupils on the image's edge."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ml.geometry.masks import coverage
from ml.inference.calibration import Calibration
from ml.inference.measuring import measure_on_edges, sizes_over_edges
from ml.pupil import Ellipse, Eye, Polygon, Prediction, Pupil, State

SHAPE = Ellipse(60.3, 70.6, 20, 24, 30)
AS_THE_EDGE = Calibration(edge_share=1, edge_size=1)


def picture(shape=SHAPE, grey=20):
    return cv2.GaussianBlur(120 + (grey - 120) * coverage(shape.outline(200), 128), (0, 0), 1)


def outlined(shape):
    return Pupil(State.OPEN, shape.centre, shape, Polygon.from_numbers(shape.outline(32)))


def grown(factor):
    return replace(SHAPE, rx=factor * SHAPE.rx, ry=factor * SHAPE.ry)


def measured(image, start, calibration=AS_THE_EDGE):
    proposal = {Eye.ONLY: Prediction(outlined(start), 0.9)}
    measure_on_edges([(image, proposal)], calibration)
    return proposal[Eye.ONLY].pupil


@given(st.floats(-2, 2), st.floats(0.92, 1.08), st.floats(0, 180), st.floats(1, 1.25), st.sampled_from([20, 230]))
def test_a_rough_shape_ends_on_the_edge_past_a_glint(shift, growth, angle, stretch, grey):
    shape = Ellipse(60.3, 70.6, 20, 20 * stretch, angle)
    cv2.circle(image := picture(shape, grey), (76, 80), 3, 255, -1)
    found = measured(image, Ellipse(60.3 + shift, 70.6 - shift / 2, 20 * growth, 19.5 * stretch * growth, angle))
    assert found.ellipse.distance(shape) < 0.25
    assert found.centre == pytest.approx(tuple(found.ellipse.centre), abs=0.002)
    assert found.ellipse.reach(found.contour.points) == pytest.approx(1, abs=0.001)


def test_a_lid_does_not_shrink_the_pupil():
    (image := picture())[:57] = 190
    assert measured(image, grown(1.04)).ellipse.diameter == pytest.approx(SHAPE.diameter, rel=0.015)


@pytest.mark.parametrize("start", [SHAPE, SHAPE.moved(-500, 0), Ellipse(60, 70, 0.1, 0.1, 0)])
def test_without_an_edge_the_shape_stays(start):
    assert measured(np.full((128, 128), 7, np.uint8), start) == outlined(start).rounded()


def test_a_lab_that_draws_small_gets_its_own_size_and_offset():
    [ratio] = sizes_over_edges(picture(), [Pupil(contour=outlined(grown(0.9)).contour), Pupil(State.CLOSED)])
    calibration = Calibration((1, 0), 128, edge_share=1, edge_size=ratio)
    assert measured(picture(), grown(0.95), calibration).ellipse.distance(grown(0.9).moved(1, 0)) < 0.1


@pytest.mark.parametrize("calibration", [Calibration(edge_share=1), Calibration(edge_size=1)])
def test_an_earlier_model_or_one_that_ignores_the_edge_keeps_its_shapes(calibration):
    assert measured(picture(), grown(1.05), calibration) == outlined(grown(1.05))
