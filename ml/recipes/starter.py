"""Trains the three starters, on rendered frames alone."""

from collections.abc import Callable
from pathlib import Path

import torch

from ml.config import OptimizerConfig, TrainConfig
from ml.inference.calibration import Calibration, write_calibration
from ml.models.face_detector.layout import FRAME_PIXELS
from ml.models.face_detector.learner import FaceDetectorLearner
from ml.models.fast import layout
from ml.models.fast.train import LEARNERS
from ml.pupil import Kind
from ml.synthetic.faces import random_scene
from ml.synthetic.lazy import RENDERERS, Rendered
from ml.training.checkpoints import WEIGHTS_FILE, store
from ml.training.loop import fit

STEPS = {"eye": 12_000, "face": 6_000, "finder": 5_000}
_FRAMES_PER_STEP = 3  # Each is seen about ten times, never twice alike.
_RECIPE = OptimizerConfig(5e-3)


def train_starter(part: str, folder: Path, steps: int, progress: Callable[[float], None]) -> None:
    torch.manual_seed(0)
    config, count = (
        TrainConfig(Kind.EYE if part == "eye" else Kind.FACE, steps, progress=progress),
        _FRAMES_PER_STEP * steps,
    )
    if part == "finder":
        fit(finder := FaceDetectorLearner(), Rendered(random_scene, count), _RECIPE, config)
        store(finder, folder, {"finder": (FRAME_PIXELS, FRAME_PIXELS)}, any_size=True)
        (folder / WEIGHTS_FILE).unlink()  # Nothing trains on from it.
    else:
        fit(learner := LEARNERS[config.kind](), Rendered(RENDERERS[config.kind], count), _RECIPE, config)
        store(learner, folder, layout.NETWORKS[config.kind])
        write_calibration(folder, Calibration(edge_share=float(config.kind == Kind.EYE)))
