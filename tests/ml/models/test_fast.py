import math
import time
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

from ml.config import STARTERS, TrainConfig
from ml.inference.prediction import predict_stream
from ml.inference.runners import torch_runner
from ml.metrics.scores import score
from ml.models.fast.learners import EyeLearner
from ml.models.fast.predictor import EyePredictor
from ml.models.fast.train import load as load_weights
from ml.models.fast_face.learner import FaceLearner
from ml.models.registry import ARCHITECTURES
from ml.pupil import Example, Eye, Kind, Point, Pupil, State
from ml.recipes.starter import train_starter
from ml.synthetic.eyes import clear_eye, random_eye
from ml.synthetic.faces import random_face

torch.set_num_threads(1)
FAST = ARCHITECTURES["fast"]


def load(folder, kind=Kind.EYE):
    return FAST.load(folder, kind)


@pytest.fixture(scope="module")
def starter():
    return load(STARTERS / "eye")


@pytest.fixture(scope="module")
def examples():
    return [clear_eye(seed, 200, 150) for seed in range(100)]


@pytest.fixture(scope="module")
def plain(examples, starter):
    """An open eye that the starter is confident of."""
    found = starter.eye_model([example.image for example in examples])
    return max(zip(examples, found, strict=True), key=lambda pair: pair[1].confidence if pair[0].pupil.centre else 0)[0]


def scores(model, examples):
    proposals = model(example.image for example in examples)
    pairs = zip(examples, proposals, strict=True)
    return score(({Eye.ONLY: example.pupil}, {Eye.ONLY: found[Eye.ONLY].pupil}) for example, found in pairs)


def test_the_starter_is_small_and_finds_rendered_pupils(starter, examples):
    assert sum(file.stat().st_size for file in STARTERS.rglob("*.*")) < 8_000_000
    found = scores(starter, examples)
    assert found["good"] > 80  # Many of these pupils are half under a lid.
    assert found["iou"] > 0.8


def test_rendering_is_repeatable():
    assert np.array_equal(random_eye(7).image, random_eye(7).image)
    assert random_eye(7).pupil == random_eye(7).pupil != random_eye(8).pupil


def test_size_and_depth_do_not_change_the_prediction(starter, plain):
    large, deep = cv2.resize(plain.image, None, fx=10, fy=10), plain.image.astype(np.uint16) * 16 + 300
    small, enlarged, deepened = (found.pupil.centre for found in starter.eye_model([plain.image, large, deep]))
    assert (np.array(enlarged) + 0.5) / 10 - 0.5 == pytest.approx(small, abs=0.5)
    assert deepened == pytest.approx(small, abs=0.05)


@pytest.mark.parametrize("shape", [(1, 1), (3, 2000), (2000, 2), (64, 64)])
@pytest.mark.parametrize("kind", Kind)
def test_a_blank_frame_of_any_shape_gets_no_confident_pupil(shape, kind):
    (proposal,) = load(STARTERS / kind, kind)([np.zeros(shape, np.uint8)])
    assert len(proposal) == (kind == Kind.EYE)
    assert all(found.pupil.state != State.OPEN or found.confidence < 0.5 for found in proposal.values())


def test_the_8_bit_networks_agree_with_their_weights(starter, plain):
    runners = map(torch_runner, map(load_weights(STARTERS / "eye", Kind.EYE).get_submodule, ("detector", "segmenter")))
    (by_torch,), (by_onnx,) = EyePredictor(*runners)([plain.image]), starter.eye_model([plain.image])
    assert by_torch.pupil.ellipse.distance(by_onnx.pupil.ellipse) < 0.02 * plain.pupil.ellipse.diameter


def test_threads_change_neither_order_nor_predictions(starter, examples):
    streamed = list(predict_stream(starter, examples, lambda example: example.image, cores=3))
    assert [example.pupil for example, _ in streamed] == [example.pupil for example in examples]
    assert [found for _, found in streamed[:32]] == starter([e.image for e in examples[:32]])


def test_a_faces_left_eye_is_on_the_right_of_the_image():
    faces = [random_face(seed) for seed in range(6)]
    proposals = load(STARTERS / "face", Kind.FACE)([image for image, _ in faces])
    for (_, labels), found in zip(faces, proposals, strict=True):
        assert found[Eye.LEFT].pupil.centre.x > found[Eye.RIGHT].pupil.centre.x
        assert all(
            math.dist(found[eye].pupil.centre, labels[eye].centre) < 3 for eye in labels if labels[eye].state == "open"
        )


def test_a_click_chooses_between_two_pupils(starter, plain):
    doubled, (x, y) = np.hstack([plain.image, plain.image]), plain.pupil.centre
    for shift in (0, plain.image.shape[1]):
        found = starter.fits_at(doubled, Point(x + shift + 0.3 * plain.pupil.ellipse.rx, y))[0]
        assert found.centre == pytest.approx((x + shift, y), abs=1)


@pytest.mark.parametrize("learner_class", [EyeLearner, FaceLearner])
def test_gradients_reach_every_parameter(examples, learner_class):
    learner = learner_class()
    learner(examples[:16], np.random.default_rng(0), 0).backward()
    assert [name for name, weight in learner.named_parameters() if not weight.grad.abs().sum() > 0] == []


@pytest.mark.parametrize("part", ["state", "centre", "ellipse", "contour"])
def test_any_part_of_a_label_alone_gives_finite_gradients(examples, part):
    partial = [Example(e.image, Pupil(**{part: getattr(e.pupil, part)})) for e in examples[:8]]
    learner = EyeLearner()
    learner(partial, np.random.default_rng(0), 0).backward()
    assert all(weight.grad.isfinite().all() for weight in learner.parameters())


@pytest.mark.slow
def test_training_learns_how_a_lab_draws_and_keeps_what_its_labels_do_not_show(starter, examples, tmp_path):
    def drawn_small(example):
        ellipse = example.pupil.ellipse
        smaller = replace(ellipse, rx=0.75 * ellipse.rx, ry=0.75 * ellipse.ry)
        return Example(example.image, Pupil(State.OPEN, ellipse.centre, smaller))

    relabelled = [drawn_small(example) for example in examples if example.pupil.ellipse]
    FAST.train(relabelled[:40], tmp_path, TrainConfig(Kind.EYE, 100))
    trained = load(tmp_path)
    assert scores(trained, relabelled[40:])["iou"] > scores(starter, relabelled[40:])["iou"] + 0.08
    assert scores(trained, [example for example in examples if example.pupil.state == State.CLOSED])["state"] > 80


def test_a_deadline_ends_an_endless_schedule(examples, tmp_path):
    assert FAST.train(examples, tmp_path, TrainConfig(Kind.EYE, 10**9, deadline=time.monotonic() + 1)) < 200


@pytest.mark.slow
@pytest.mark.parametrize("name", ["eye", "face", "finder"])
def test_the_starters_recipe_writes_the_files_that_are_shipped(name, tmp_path):
    train_starter(name, tmp_path, 1, lambda _: None)
    assert {file.name for file in tmp_path.iterdir()} == {file.name for file in (STARTERS / name).iterdir()}
