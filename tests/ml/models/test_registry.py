import subprocess
import sys

import numpy as np
import pytest

from ml.config import TrainConfig
from ml.models.registry import ARCHITECTURES, Architecture
from ml.pupil import Eye, Kind, State
from ml.synthetic.eyes import clear_eye

TRAIN = """
import torch
from ml.models.interface import Trainer
TRAINER = Trainer(lambda examples, folder, config, steps, start: steps, torch.nn.Identity, {"default": 7})
"""
PREDICTOR = """
from ml.models.interface import Loader
from ml.pupil import Prediction, Pupil, State
LOADER = Loader(lambda *_: lambda images, priors: [Prediction(Pupil(State.CLOSED), 1) for _ in images])
"""


def test_a_new_model_takes_two_files_and_a_line(tmp_path, monkeypatch):
    (tmp_path / "sleepy").mkdir()
    (tmp_path / "sleepy/train.py").write_text(TRAIN)
    (tmp_path / "sleepy/predictor.py").write_text(PREDICTOR)
    monkeypatch.syspath_prepend(tmp_path)
    architecture = Architecture("sleepy", "sees every eye closed")
    assert architecture.train([], tmp_path, TrainConfig(Kind.EYE, 1)) == 7
    [proposal] = architecture.load(tmp_path, Kind.EYE)([np.zeros((9, 9))])
    assert proposal[Eye.ONLY].pupil.state == State.CLOSED


def test_listing_the_models_imports_nothing_heavy():
    code = "import sys, ml.models.registry; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "cv2", "scipy", "onnxruntime", "numpy"} & set(modules)


@pytest.mark.slow
def test_the_path_for_a_gpu_predicts_as_onnx_does(tmp_path, monkeypatch):
    eyes = [clear_eye(seed, 160, 120) for seed in range(4)]
    architecture = ARCHITECTURES["deeppupil"]
    architecture.train(eyes, tmp_path, TrainConfig(Kind.EYE, 2))
    by_onnx = architecture.load(tmp_path, Kind.EYE)([eye.image for eye in eyes])
    for file in tmp_path.glob("*.onnx"):
        file.unlink()
    monkeypatch.setattr("ml.inference.runners.has_gpu", lambda: True)
    by_torch = architecture.load(tmp_path, Kind.EYE, gpu=True)([eye.image for eye in eyes])
    for first, second in zip(by_onnx, by_torch, strict=True):
        assert first[Eye.ONLY].pupil.centre == pytest.approx(second[Eye.ONLY].pupil.centre, abs=0.05)
