import math
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ml.config import NothingToLearnError, TrainConfig
from ml.data.samples import eye_example
from ml.geometry.window import Window
from ml.inference.faces import find_eyes_by_cascade as find_eyes
from ml.inference.runners import onnx_runner
from ml.models.deeppupil import predictor
from ml.models.deeppupil.loss import gaussian_heatmaps, joint_loss, soft_argmax
from ml.models.deeppupil.network import DeepPupilNet
from ml.models.deeppupil.settings import COLUMNS, PRESETS, ROWS, cut_input
from ml.models.deeppupil.train import DeepPupilLearner, train
from ml.pupil import Example, Eye, Kind, Pupil, State
from ml.synthetic.faces import random_face

torch.set_num_threads(1)
BLANK = torch.zeros(1, ROWS, COLUMNS)
SMALL = replace(PRESETS["default"], stages=2, recipe=replace(PRESETS["default"].recipe, batch_size=4))


@pytest.fixture(scope="module")
def faces():
    return [face for seed in range(24) if (face := random_face(seed, 320, 240))[1][Eye.LEFT].state == State.OPEN]


def eyes_of(faces):
    return [eye_example(image, labels, eye, find_eyes) for image, labels in faces for eye in labels]


@pytest.mark.parametrize(("stages", "millions"), [(2, 0.43), (3, 1.65), (4, 6.57)])
def test_the_network_has_the_papers_size_and_a_heatmap_as_large_as_its_input(stages, millions):
    network = DeepPupilNet(stages)
    assert sum(weight.numel() for weight in network.parameters()) == pytest.approx(millions * 1e6, rel=0.05)
    assert network(torch.rand(2, 1, ROWS, COLUMNS)).shape == (2, ROWS, COLUMNS)


@given(st.floats(6, COLUMNS - 7), st.floats(6, ROWS - 7))
def test_the_soft_argmax_of_a_target_is_its_centre_and_costs_nothing(x, y):
    centres = torch.tensor([[x, y]])
    heatmaps = gaussian_heatmaps(centres, BLANK)
    assert soft_argmax(heatmaps)[0].tolist() == pytest.approx([x, y], abs=0.01)
    assert joint_loss(heatmaps, centres) < 1e-3


def test_the_loss_prefers_a_right_peak_to_a_better_heatmap_with_a_wrong_one():
    centres = torch.tensor([[30.0, 30.0]])
    target = gaussian_heatmaps(centres, BLANK)
    assert target[0, 30, 37] == pytest.approx(math.exp(-0.5))
    faint, spiked = 0.8 * target, target.clone()
    spiked[0, 30, 60] = 1.5
    assert joint_loss(faint, centres) == pytest.approx(0.3 * 0.2**2 * math.pi * 7**2, rel=0.01)
    assert joint_loss(spiked, centres) == pytest.approx(0.3 * 1.5**2 + 0.7 * 30**2, rel=0.02)


@pytest.mark.parametrize("kind", Kind)
@given(st.integers(200, 500), st.integers(200, 500), st.floats(0.3, 0.7), st.floats(0.3, 0.7))
def test_a_heatmaps_peak_comes_back_at_its_place_in_the_frame(kind, width, height, across, down):
    height = width if kind == Kind.FACE else height
    ys, xs = np.indices((height, width))
    centre = across * width, down * height
    spot = np.exp(-((xs - centre[0]) ** 2 + (ys - centre[1]) ** 2) / (0.1 * max(width, height)) ** 2)
    [found] = predictor.DeepPupilPredictor(lambda pixels: [pixels[:, 0]], replace(SMALL, kind=kind))([spot])
    assert math.dist(found.centre, centre) < 0.004 * max(width, height) + 0.1


def test_a_face_cut_off_at_the_forehead_is_found_and_its_eyes_are_in_the_input(faces):
    image, labels = faces[0]
    top = round(labels[Eye.LEFT].centre.y - 0.5 * math.dist(*(label.centre for label in labels.values())))
    regions = find_eyes(image[top:])
    assert regions.keys() == labels.keys()
    for eye, region in regions.items():
        window = Window.around(region.image)
        across, down = window.from_frame(np.subtract(labels[eye].centre, (region.left, region.top + top)))
        assert abs(across) < 0.3 and abs(down) < 0.25
        assert cut_input(window, region.image).shape == (64, 96)


def test_gradients_reach_every_parameter(faces):
    learner = DeepPupilLearner(PRESETS["default"])
    torch.nn.init.normal_(learner.network.heatmap.weight, std=0.01)
    learner(eyes_of(faces[:2]), np.random.default_rng(0), 0).backward()
    assert [name for name, weight in learner.named_parameters() if not weight.grad.abs().sum() > 0] == []


@pytest.mark.slow
def test_it_learns_to_find_the_eyes_of_other_faces(faces, tmp_path):
    train(eyes_of(faces[:14]), tmp_path, TrainConfig(Kind.FACE, 120), SMALL, None)
    model = predictor.load(tmp_path, Kind.FACE, partial(onnx_runner, tmp_path))
    errors = []
    for image, labels in faces[14:]:
        for eye, region in find_eyes(image).items():
            errors.append(math.dist(model([region.image])[0].moved(region.left, region.top).centre, labels[eye].centre))
    assert np.median(errors) < 1.5


def test_the_papers_preset_takes_fifteen_epochs_of_thirty_images(faces, tmp_path):
    unplaced = [Example(faces[0][0], Pupil(State.CLOSED))] * 9
    settings = replace(PRESETS["paper"], stages=2)
    assert train(eyes_of(faces[:2]) + unplaced, tmp_path, TrainConfig(Kind.FACE, 1000), settings, None) == 2


def test_it_cannot_learn_from_labels_without_a_centre(faces, tmp_path):
    with pytest.raises(NothingToLearnError):
        train([Example(faces[0][0], Pupil(State.CLOSED))], tmp_path, TrainConfig(Kind.EYE, 1), SMALL, None)
