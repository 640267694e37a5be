"""The parts of the papers' experiments whose faults would not show in their tables."""

import math

import cv2
import numpy as np
import pytest
import torch

from benchmarks.papers import face_sets
from benchmarks.papers.box_losses import BOX_LOSSES, ciou, eiou, siou
from benchmarks.papers.rivals import RIVALS
from benchmarks.papers.study import with_interval
from ml.pupil import Eye

TRUE = torch.tensor([[0.0, 0, 4, 4]])


@pytest.mark.parametrize("loss", BOX_LOSSES.values())
def test_a_right_box_costs_nothing(loss):
    assert loss(TRUE, TRUE).item() == pytest.approx(0, abs=1e-4)


def test_the_box_losses_have_the_values_worked_out_by_hand():
    found = torch.tensor([[2.0, 2, 4, 6]])  # overlap 4 of 20; hull 4 by 6; centres 1 and 2 apart
    aspect = (2 / math.pi * (math.atan(1) - math.atan(0.5))) ** 2
    assert ciou(found, TRUE).item() == pytest.approx(0.8 + 5 / 52 + aspect**2 / (0.8 + aspect), abs=1e-4)
    assert eiou(found, TRUE).item() == pytest.approx(0.8 + 5 / 52 + 0.25, abs=1e-4)
    distance = 2 - math.exp(-1.2 / 16) - math.exp(-1.2 / 9)
    assert siou(found, TRUE).item() == pytest.approx(0.8 + (distance + (1 - math.exp(-0.5)) ** 4) / 2, abs=1e-4)


@pytest.mark.parametrize("name", RIVALS)
def test_gradients_reach_every_parameter_of_a_rival(name):
    network = RIVALS[name]()
    logits = network(torch.rand(2, 1, 32, 32))
    assert logits.shape == (2, 32, 32)
    logits.square().sum().backward()
    assert all(weight.grad is not None for weight in network.parameters())


def test_an_interval_draws_subjects_and_not_frames():
    assert with_interval(np.repeat([0.0, 100.0], 500), np.repeat(["a", "b"], 500)) == "50.0 (0.0 to 100.0)"


def test_muct_and_gi4e_give_each_eye_under_the_subjects_own_side(tmp_path):
    for name in ("jpg/i007qa-fn.jpg", "jpg/i007qb-fn.jpg", "images/012_03.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        cv2.imwrite(tmp_path / name, np.zeros((9, 9), np.uint8))
    rows = ["name,tag,x31,y31,x36,y36", "i007qa-fn,0,2,3,7,4", "i007qb-fn,0,0,0,7,4", "ir007qa-fn,0,1,4,6,3"]
    (tmp_path / "muct76-opencv.csv").write_text("\n".join(rows))
    (tmp_path / "image_labels.txt").write_text("012_03.png\t8\t4\t7\t4\t6\t4\t3\t3\t2\t3\t1\t3\t\n\n")
    for read, subject in ((face_sets.muct, "007"), (face_sets.gi4e, "012")):
        [face] = read(tmp_path)
        assert (face.subject, face.pupils[Eye.LEFT].centre, face.pupils[Eye.RIGHT].centre) == (subject, (7, 4), (2, 3))
