from dataclasses import replace

import pytest

from annotator.models.architectures import load_starter
from ml.data.samples import Sample
from ml.inference.measuring import sizes_over_edges
from ml.inference.tracks import visible_share
from ml.pupil import Eye, Kind, Pupil
from ml.recipes.calibrating import initial_calibration
from ml.synthetic.eyes import covered_eye


def test_an_offset_is_learned_from_plain_pupils_and_not_from_covered_ones():
    starter, eyes = load_starter("fast", Kind.EYE), [covered_eye(seed, wobble=0) for seed in range(80)]

    def offset(least_visible, most_visible):
        chosen = [eye for eye in eyes if least_visible < visible_share(eye.pupil, eye.pupil.ellipse) < most_visible]
        assert len(chosen) >= 8
        samples = [Sample(eye.image.view, {Eye.ONLY: eye.pupil.moved(0, -2)}, None, 0) for eye in chosen]
        return initial_calibration(starter, samples)[0].offset

    assert offset(0.9, 2) == pytest.approx((0, -2), abs=0.4)
    assert offset(0, 0.65) == (0, 0)


def test_one_or_two_labels_do_not_rescale_a_trace_and_five_do():
    starter, eyes = load_starter("fast", Kind.EYE), [covered_eye(seed, wobble=0) for seed in range(80)]
    plain = [eye for eye in eyes if sizes_over_edges(eye.image, [eye.pupil])]

    def edge_size(count):
        shapes = [(eye, eye.pupil.ellipse) for eye in plain[:count]]
        larger = [(eye, replace(shape, rx=1.08 * shape.rx, ry=1.08 * shape.ry)) for eye, shape in shapes]
        samples = [Sample(eye.image.view, {Eye.ONLY: Pupil(ellipse=shape)}, None, 0) for eye, shape in larger]
        return initial_calibration(starter, samples)[0].edge_size

    assert (edge_size(1), edge_size(2)) == (1, 1)
    assert edge_size(5) == pytest.approx(1.08, abs=0.03)
