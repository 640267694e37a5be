import math

import numpy as np
import pytest

from ml.config import STARTERS
from ml.models.registry import ARCHITECTURES
from ml.pupil import Kind, State
from ml.synthetic.faces import random_face_eye


@pytest.fixture(scope="module")
def starter():
    return ARCHITECTURES["fast"].load(STARTERS / Kind.FACE, Kind.FACE).eye_model


@pytest.fixture(scope="module")
def eyes():
    return [random_face_eye(10**6 + seed) for seed in range(200)]


@pytest.mark.parametrize("shift", [0, 0.14])
def test_a_pupil_is_found_wherever_the_detector_left_it_with_no_offset(starter, eyes, shift):
    opened = [eye for eye in eyes if eye.pupil.state == State.OPEN]
    moves = [round(shift * len(eye.image)) for eye in opened]
    predictions = starter([np.roll(eye.image, move, axis=1) for eye, move in zip(opened, moves, strict=True)])
    gaps = np.array(
        [
            np.subtract(found.pupil.centre, eye.pupil.centre.moved(move, 0)) / len(eye.image)
            for eye, move, found in zip(opened, moves, predictions, strict=True)
        ]
    )
    assert np.mean([math.hypot(*gap) < 0.025 for gap in gaps]) > 0.85
    assert np.abs(np.median(gaps, axis=0)).max() < 0.003


def test_states_are_told_apart_and_a_region_without_an_eye_gets_no_confidence(starter, eyes):
    pairs = list(zip(eyes, starter([eye.image for eye in eyes]), strict=True))
    for state in State:
        assert np.mean([found.pupil.state == state for eye, found in pairs if eye.pupil.state == state]) > 0.8
    assert max(found.confidence for eye, found in pairs if eye.pupil.state == State.HIDDEN) < 0.5
