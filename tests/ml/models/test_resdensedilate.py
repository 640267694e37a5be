import math
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from ml.config import OptimizerConfig, TrainConfig
from ml.geometry.centres import Estimator
from ml.geometry.masks import coverage
from ml.geometry.normals import as_pairs, centre_by_normals
from ml.models.resdensedilate.contours import find_edge
from ml.models.resdensedilate.loss import contour_centring_loss, contours, mask_loss, predicted_centres
from ml.models.resdensedilate.network import Dilated, ResDenseDilateNet
from ml.models.resdensedilate.predictor import MaskPredictor
from ml.models.resdensedilate.settings import PRESETS
from ml.models.resdensedilate.train import MaskLearner, follow_labels
from ml.pupil import Example, Kind, Pupil
from ml.synthetic.eyes import covered_eye
from ml.training.loop import fit

torch.set_num_threads(1)
YS, XS = torch.meshgrid(torch.arange(64.0), torch.arange(64.0), indexing="ij")


def disc(x, y, radius):
    return radius - torch.hypot(XS - x, YS - y)


@pytest.fixture(scope="module")
def examples():
    return [eye for seed in range(30) if (eye := covered_eye(seed)).pupil.contour]


def test_the_network_has_the_papers_size_and_takes_its_input():
    network = ResDenseDilateNet().eval()
    assert sum(weight.numel() for weight in network.parameters()) == pytest.approx(19.91e6, rel=0.05)
    size = PRESETS["paper"].pixels
    assert network(torch.rand(1, 1, size, size)).shape == (1, 320, 320)


@pytest.mark.parametrize("side", [2, 4, 5])
def test_the_shortcut_for_small_maps_changes_nothing(side):
    layer, features = Dilated(3, 2, 4), torch.rand(1, 3, side, side)
    assert torch.allclose(layer(features), nn.Conv2d.forward(layer, features), atol=1e-6)


@pytest.mark.slow
@given(st.floats(20, 44), st.floats(20, 44), st.floats(3, 15))
def test_the_contour_and_its_centre_lie_between_pixels(x, y, radius):
    logits = torch.maximum(disc(x, y, radius), disc(1, 1, 2))[None]  # The smaller blob is passed over.
    assert (contours(logits)[1] - complex(x, y)).abs().numpy() == pytest.approx(radius, abs=0.1)
    centre = predicted_centres(logits)[1].item()
    assert abs(centre - complex(x, y)) < 0.15
    assert (centre.real, centre.imag) == pytest.approx(
        centre_by_normals(as_pairs(find_edge(logits[0].numpy())[0])), abs=0.05
    )


def test_the_gradient_is_that_of_moving_and_growing_the_blob():
    shape = torch.tensor([30.3, 33.1, 11.0], requires_grad=True)
    centre = torch.view_as_real(predicted_centres(disc(*shape)[None])[1])[0]
    slopes = torch.stack([torch.autograd.grad(axis, shape, retain_graph=True)[0] for axis in centre])
    assert slopes.numpy() == pytest.approx(np.eye(2, 3), abs=0.05)


@pytest.mark.slow
def test_training_the_networks_weights_on_this_loss_alone_moves_the_centre_to_the_truth():
    torch.manual_seed(0)
    network, pixels = ResDenseDilateNet(), torch.sigmoid(-disc(32, 32, 11)).expand(1, 1, 64, 64)
    optimiser = torch.optim.Adam(network.parameters(), 1e-3, fused=True)

    def descend(loss):
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()

    for _ in range(25):  # The loss needs a contour to begin with.
        descend(mask_loss(network(pixels), 1 - pixels[:, 0]))
    truth, errors = torch.tensor([[34.5, 30.0]]), []
    optimiser = torch.optim.Adam(network.parameters(), 2e-5, fused=True)
    for _ in range(25):
        logits = network(pixels)
        errors.append(abs(predicted_centres(logits)[1][0].item() - complex(*truth[0].tolist())))
        descend(contour_centring_loss(logits, truth, torch.full((1,), 22.0)))
    assert errors[0] > 2.5
    assert errors[-1] < 0.4 * errors[0]
    assert all(weight.grad.abs().sum() > 0 for weight in network.parameters())


AWKWARD = {
    "empty": torch.full((64, 64), -5.0),
    "full": torch.full((64, 64), 5.0),
    "one pixel": disc(9, 9, 0.5),
    "several blobs": torch.maximum(disc(16, 16, 8), disc(48, 48, 8)),
    "parallel normals": 2 - (YS - 30).abs(),
    "noise": torch.randn(64, 64, generator=torch.Generator().manual_seed(0)),
    "steep": 1e4 * disc(30, 30, 9).sign(),
}


@pytest.mark.parametrize("name", AWKWARD)
@pytest.mark.parametrize("truth", [31.0, math.nan], ids=["open", "closed"])
@pytest.mark.parametrize("others", [[], [disc(30, 30, 9)]], ids=["alone", "in a batch"])
def test_no_mask_gives_nan_or_a_crash(name, truth, others):
    logits = torch.stack([AWKWARD[name], *others]).requires_grad_()
    centres = torch.tensor([[truth, truth], [31, 31]])[: len(logits)]
    loss = contour_centring_loss(logits, centres, 18 + 0 * centres[:, 0])
    loss.backward()
    assert loss.isfinite() and logits.grad.isfinite().all()
    assert logits.grad[1:].any() == bool(others)
    assert not (math.isnan(truth) and logits.grad[0].any())


def test_the_centre_is_read_as_the_labels_place_it(examples):
    def relabelled(pupil):
        return follow_labels(PRESETS["default"], [Example(e.image, pupil(e.pupil)) for e in examples])

    assert relabelled(lambda p: p).estimator == Estimator.ARC
    assert relabelled(lambda p: Pupil(contour=p.contour)).estimator == Estimator.CENTROID
    assert relabelled(lambda p: replace(p, centre=p.contour.circle().centre)).estimator == Estimator.CENTROID
    assert not relabelled(lambda p: Pupil(centre=p.centre)).outlines


@pytest.mark.parametrize("preset", PRESETS)
def test_an_outline_comes_back_at_its_place_in_the_frame(preset, examples):
    pupil = max((example.pupil for example in examples), key=lambda pupil: pupil.contour.circle().rx)
    frame = np.pad(cv2.GaussianBlur(coverage(pupil.ellipse.outline(), 128), (0, 0), 1.5), ((0, 0), (0, 50)))
    [found] = MaskPredictor(lambda pixels: [8 * pixels[:, 0] - 4], PRESETS[preset])([frame])
    assert found.centre == pytest.approx(pupil.centre, abs=0.4)
    assert pupil.ellipse.reach(found.contour.points) == pytest.approx(1, abs=0.03)
    assert pupil.ellipse.reach(found.ellipse.outline()) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("half", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("optimiser", ["adamw", "adam", "sgd"])
def test_each_optimiser_learns_in_either_half_precision(examples, optimiser, half, monkeypatch):
    monkeypatch.setattr("ml.training.loop.half_precision", lambda _: half)  # float16 is otherwise for older GPUs alone
    torch.manual_seed(0)
    network = nn.Sequential(nn.Conv2d(1, 2, 3, padding=1), nn.Conv2d(2, 1, 1), nn.Flatten(1, 2))
    network.register_forward_hook(lambda _, __, logits: logits.float())
    learner = MaskLearner(replace(PRESETS["default"], pixels=32, centring_from=1), network)
    before = learner(examples, np.random.default_rng(0), 0)
    fit(learner, examples, OptimizerConfig(0.1, 4, optimiser), TrainConfig(Kind.EYE, 30))
    assert learner(examples, np.random.default_rng(0), 0) < 0.5 * before
