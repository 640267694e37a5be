import math

import cv2
import numpy as np
import pytest

from ml.models.face_detector.detector import find_eyes
from ml.pupil import Eye
from ml.synthetic.faces import random_face, random_scene


@pytest.fixture(scope="module")
def face():
    image, labels = random_face(3)
    return image, {eye: np.array(label.centre) for eye, label in labels.items()}


def assert_found(frame, centres):
    regions, span = find_eyes(frame), math.dist(*centres.values())
    assert regions.keys() == centres.keys()
    for eye, region in regions.items():
        middle = np.array([region.left, region.top]) + (len(region.image) - 1) / 2
        assert math.dist(middle, centres[eye]) < 0.12 * span
        assert len(region.image) == pytest.approx(0.9 * span, rel=0.2)


@pytest.mark.parametrize("width", [100, 480, 4000])
@pytest.mark.parametrize("degrees", [0, -25, 40])
def test_a_face_is_found_at_any_size_and_tilt(face, width, degrees):
    image, centres = face
    matrix = cv2.getRotationMatrix2D((240, 180), degrees, 1) * (width / 480)
    frame = cv2.warpAffine(cv2.GaussianBlur(image, (0, 0), 150 / width), matrix, (width, width * 3 // 4))
    assert_found(frame, {eye: matrix @ [*centre, 1] for eye, centre in centres.items()})


def test_a_distant_face_is_found(face):
    image, centres = face
    assert_found(
        np.pad(image, ((300, 1200), (1900, 300)), "edge"), {e: c + np.array([1900, 300]) for e, c in centres.items()}
    )


@pytest.mark.parametrize("side", [0, 1])
def test_of_two_faces_the_larger_is_taken(face, side):
    image, centres = face
    smaller = np.pad(cv2.resize(random_face(4)[0], (320, 240)), ((60, 60), (0, 0)), "edge")
    frame = np.hstack([smaller, image] if side else [image, smaller])
    assert_found(frame, {eye: centre + np.array([320 * side, 0]) for eye, centre in centres.items()})
    assert find_eyes(frame)[Eye.LEFT].left > find_eyes(frame)[Eye.RIGHT].left


def test_a_room_without_a_face_gives_no_eyes():
    rooms = [scene.image for seed in range(200) if not (scene := random_scene(10**6 + seed)).faces]
    assert len(rooms) > 15
    assert [found for room in rooms if (found := find_eyes(cv2.resize(room, None, fx=3, fy=3)))] == []
