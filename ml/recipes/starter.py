"""Trains the three starters, on rendered frames alone."""

from collections.abc import Callable
from pathlib import Path

import torch

from ml.config import FACE_DETECTOR, OptimizerConfig, TrainConfig
from ml.inference.calibration import Calibration, write_calibration
from ml.models.face_detector.layout import FRAME_PIXELS
from ml.models.face_detector.learner import FaceDetectorLearner
from ml.models.fast.storing import store_model
from ml.models.fast.train import LEARNERS
from ml.pupil import Kind
from ml.synthetic.faces import random_scene
from ml.synthetic.lazy import RENDERERS, Rendered
from ml.training.checkpoints import store
from ml.training.loop import fit

STEPS = {"eye": 12_000, "face": 6_000, FACE_DETECTOR: 11_000}
_FRAMES_PER_STEP = 3  # Each is seen about ten times, never twice alike.
_RECIPE = OptimizerConfig(5e-3)
_EYE_RECIPE = OptimizerConfig(3.5e-3, 48, "muon", weight_decay=0.05)
_SHOWINGS = {Kind.EYE: 7, Kind.FACE: 10}  # of each rendered frame


def train_starter(name: str, folder: Path, steps: int, progress: Callable[[float], None]) -> None:
    torch.manual_seed(0)
    kind = Kind.FACE if name == FACE_DETECTOR else Kind(name)
    config = TrainConfig(kind, steps, progress=progress)
    if name == FACE_DETECTOR:
        fit(detector := FaceDetectorLearner(), Rendered(random_scene, _FRAMES_PER_STEP * steps), _RECIPE, config)
        store(detector, folder, {"face_detector": (FRAME_PIXELS, FRAME_PIXELS)}, any_size=True)
    else:
        recipe = _EYE_RECIPE if kind == Kind.EYE else _RECIPE
        examples = Rendered(RENDERERS[kind], steps * recipe.batch_size // _SHOWINGS[kind] + 1)
        fit(learner := LEARNERS[kind](), examples, recipe, config)
        store_model(learner, folder, kind, examples)
        write_calibration(folder, Calibration(edge_share=1.0 if kind == Kind.EYE else 0.0))
