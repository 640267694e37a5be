"""The starter on whole heads, bright pupils and wide frames, and what a prior and a click add."""

import math
import zipfile
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

from ml.config import STARTERS
from ml.inference.priors import prior_from
from ml.inference.rigs import priors_from_frames
from ml.models.registry import ARCHITECTURES
from ml.pupil import Eye, Kind, Point, Pupil, State
from ml.synthetic.eyes import clear_eye, rodent_head
from ml.synthetic.faces import random_scene

FAST = ARCHITECTURES["fast"]


@pytest.fixture(scope="module")
def starter():
    return FAST.load(STARTERS / "eye", Kind.EYE)


@pytest.fixture(scope="module")
def heads():
    return {bright: [rodent_head(seed, bright) for seed in range(8)] for bright in (False, True)}


@pytest.fixture(scope="module")
def close_ups():
    return [example for seed in range(20) if (example := clear_eye(seed, 160, 120)).pupil.state == State.OPEN]


def predict(model, images, priors=()):
    return [proposal[Eye.ONLY] for proposal in model(images, priors)]


def is_the_pupil(found, label):
    if not found.ellipse:
        return False
    diameter = label.ellipse.diameter
    return math.dist(found.centre, label.centre) < 0.1 * diameter and 0.8 < found.ellipse.diameter / diameter < 1.25


def turned(example, quarters):
    """Return the image turned anticlockwise, and a pupil of the same size in its new place."""
    image, pupil = example.image, example.pupil
    for _ in range(quarters):
        x, y = pupil.centre
        image, pupil = np.rot90(image), pupil.moved(y - x, image.shape[1] - 1 - x - y)
    return np.ascontiguousarray(image), pupil


@pytest.mark.parametrize("bright", [False, True])
def test_a_pupil_is_found_on_a_whole_head_at_any_rotation(starter, heads, bright):
    images, labels = zip(*(turned(head, i % 4) for i, head in enumerate(heads[bright])), strict=True)
    assert sum(map(is_the_pupil, (each.pupil for each in predict(starter, images)), labels)) >= 7


def test_a_pupil_is_found_that_is_a_sixtieth_of_the_frames_width(starter, close_ups):
    found = 0
    for example in close_ups:
        width = round(60 * example.pupil.ellipse.diameter)
        left, top = width // 2 - 100, width // 5
        frame = np.full((max(width * 3 // 4, top + 120), max(width, left + 160)), 90, np.uint8)
        frame[top : top + 120, left : left + 160] = example.image
        found += is_the_pupil(predict(starter, [frame])[0].pupil, example.pupil.moved(left, top))
    assert found >= 0.7 * len(close_ups)


def test_a_pupil_that_nearly_fills_the_frame_is_found(starter, close_ups):
    found = 0
    for example in close_ups:
        side = round(1.6 * max(example.pupil.ellipse.rx, example.pupil.ellipse.ry) * 2)
        tight = cv2.resize(cv2.getRectSubPix(example.image, (side, side), example.pupil.centre), (160, 160))
        centre = predict(starter, [tight])[0].pupil.centre
        found += bool(centre) and math.dist(centre, (79.5, 79.5)) < 12
    assert found >= 0.6 * len(close_ups)


def test_frames_without_an_eye_get_no_pupil(starter, heads):
    rng = np.random.default_rng(0)
    blanks = [rng.normal(grey, noise, (240, 320)).clip(0, 255) for grey in (3, 120, 252) for noise in (0, 2, 20)]
    snouts = [head.image[:, 300:] for head in heads[False]]
    assert [each.pupil for each in predict(starter, blanks)] == [Pupil(State.HIDDEN)] * len(blanks)
    assert sum(each.pupil.centre is not None for each in predict(starter, snouts)) <= 1


def test_rooms_get_no_confident_pupil_though_some_hold_a_dark_ellipse(starter):
    found = predict(starter, [scene.image for seed in range(150) if not (scene := random_scene(10**6 + seed)).faces])
    assert len(found) > 10
    assert [each for each in found if each.pupil.state == State.OPEN and each.confidence > 0.9] == []
    assert np.mean([each.pupil.state == State.HIDDEN for each in found]) > 0.5


def test_a_frames_answer_does_not_depend_on_the_others_in_its_batch(starter, heads, close_ups):
    images = [example.image for example in (*heads[True][:3], *close_ups[:6])]
    for together, image in zip(predict(starter, images), images, strict=True):
        [alone] = predict(starter, [image])
        assert (alone.pupil.state, alone.confidence) == (
            together.pupil.state,
            pytest.approx(together.confidence, abs=0.01),
        )
        assert alone.pupil.centre == pytest.approx(together.pupil.centre, abs=0.02)


def test_a_label_on_one_of_two_animals_chooses_between_them(starter, heads):
    dark, bright = heads[False][0], heads[True][1]
    both = np.vstack([dark.image, bright.image])
    for label, is_bright in ((dark.pupil, False), (bright.pupil.moved(0, len(dark.image)), True)):
        prior = prior_from([(both, label)])
        assert prior.is_bright == is_bright
        assert is_the_pupil(predict(starter, [both], [prior])[0].pupil, label)


def test_a_prior_gives_way_when_the_camera_has_moved(starter, heads):
    head = heads[False][2]
    moved, label = turned(head, 2)
    assert is_the_pupil(predict(starter, [moved], [prior_from([(head.image, head.pupil)])])[0].pupil, label)


def test_a_still_rigs_own_frames_spare_the_look_at_the_whole_frame(starter, heads):
    head, looks = heads[False][2], []
    prior = priors_from_frames(starter, [head.image] * 12, 12, ())[Eye.ONLY]

    def detector(pixels):
        looks.append(len(pixels))
        return starter.eye_model.detector(pixels)

    counting = replace(starter, eye_model=replace(starter.eye_model, detector=detector))
    assert is_the_pupil(predict(counting, [head.image], [prior])[0].pupil, head.pupil)
    assert sum(looks) == 1
    for quarters in (1, 2):  # The first has another size, and the second another place.
        moved, label = turned(head, quarters)
        assert is_the_pupil(predict(starter, [moved], [prior])[0].pupil, label)
    assert predict(starter, [np.full_like(head.image, 90)], [prior])[0].pupil == Pupil(State.HIDDEN)


def test_closed_and_unplaced_labels_give_no_prior(heads):
    image = heads[False][0].image
    assert prior_from([(image, Pupil(State.OPEN)), (image, Pupil(State.CLOSED, Point(5, 5)))]) is None


@pytest.mark.parametrize("bright", [False, True])
def test_a_click_gives_the_pupil_and_every_shape_on_offer_holds_the_click(starter, heads, bright):
    right = 0
    for head in heads[bright]:
        click = head.pupil.centre.moved(0.4 * head.pupil.ellipse.rx, 0)
        fits = starter.fits_at(head.image, click)
        right += is_the_pupil(fits[0], head.pupil)
        assert all(fit.ellipse.reach(click) < 1 for fit in fits)
        assert not any(is_the_pupil(fit, fits[0]) for fit in fits[1:])
    assert right >= 7


def test_a_model_of_release_0_3_predicts_and_fits(close_ups, tmp_path):
    with zipfile.ZipFile(Path(__file__).parents[2] / "stored/0.3.zip") as stored:
        stored.extractall(tmp_path, [name for name in stored.namelist() if "/models/" in name])
    [folder] = (tmp_path / ".annotator/models").iterdir()
    model, labels = FAST.load(folder, Kind.EYE), [example.pupil for example in close_ups]
    found = predict(model, [example.image for example in close_ups])
    assert sum(map(is_the_pupil, (each.pupil for each in found), labels)) >= 0.7 * len(labels)
    fitted = [model.fits_at(example.image, example.pupil.centre)[0] for example in close_ups]
    assert sum(map(is_the_pupil, fitted, labels)) >= 0.7 * len(labels)
