"""The parts of the papers' experiments whose faults would not show in their tables."""

import math

import cv2
import numpy as np
import pytest
import torch

from benchmarks.papers.baselines import BASELINES
from benchmarks.papers.box_losses import BOX_LOSSES, ciou, eiou, siou
from benchmarks.papers.deeppupil import open_eyed
from benchmarks.papers.study import frames_of, with_interval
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


@pytest.mark.parametrize("name", BASELINES)
def test_gradients_reach_every_parameter_of_a_baseline(name):
    network = BASELINES[name]()
    logits = network(torch.rand(2, 1, 32, 32))
    assert logits.shape == (2, 32, 32)
    logits.square().sum().backward()
    assert all(weight.grad is not None for weight in network.parameters())


def test_an_interval_draws_subjects_and_not_frames():
    assert with_interval(np.repeat([0.0, 100.0], 500), np.repeat(["a", "b"], 500)) == "50.0 (0.0 to 100.0)"


@pytest.mark.slow
def test_muct_and_gi4e_give_each_eye_under_the_subjects_own_side(tmp_path):
    for name in ("muct/jpg/i007qa-fn.jpg", "muct/jpg/i007qb-fn.jpg", "gi4e/images/012_03.png"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(tmp_path / name, np.zeros((9, 9), np.uint8))
    rows = ["i007qa-fn,0,1,1,2,3,7,4", "i007qb-fn,0,1,1,0,0,7,4", "ir007qa-fn,0,1,1,1,4,6,3"]
    (tmp_path / "muct/muct76-opencv.csv").write_text("\n".join(["name,tag,x00,y00,x31,y31,x36,y36", *rows]))
    (tmp_path / "gi4e/image_labels.txt").write_text("012_03.png\t8\t4\t7\t4\t6\t4\t3\t3\t2\t3\t1\t3\t\n\n")
    for folder, subject in (("muct", "007"), ("gi4e", "012")):
        [face] = open_eyed(frames_of(tmp_path / folder))
        assert (face.subject, face.pupils[Eye.LEFT].centre, face.pupils[Eye.RIGHT].centre) == (subject, (7, 4), (2, 3))
