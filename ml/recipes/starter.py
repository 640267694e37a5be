"""Trains the three starters, on rendered frames alone."""

from collections.abc import Callable
from pathlib import Path

import torch

from ml.config import FACE_DETECTOR, OptimizerConfig, TrainConfig
from ml.inference.calibration import Calibration, write_calibration
from ml.models.fast.learners import EyeLearner
from ml.models.fast.storing import store_model
from ml.pupil import Kind
from ml.recipes import face_starter
from ml.synthetic.lazy import RENDERERS, Rendered
from ml.training.loop import fit

STEPS = {"eye": 40_000, "face": 20_000, FACE_DETECTOR: 11_000}
_EYE_RECIPE = OptimizerConfig(3e-3, 48, "muon", weight_decay=0.05)
# Logits for open, closed and hidden, chosen on the development subjects: people say "closed" sooner than the renderer.
_STATE_SHIFTS = (0, 1.0, -0.5)
_SHOWINGS = 9  # of each rendered frame


def train_starter(name: str, folder: Path, steps: int, progress: Callable[[float], None]) -> None:
    torch.manual_seed(0)
    kind = Kind.FACE if name == FACE_DETECTOR else Kind(name)
    config = TrainConfig(kind, steps, progress=progress)
    if name == FACE_DETECTOR:
        face_starter.train_detector(folder, config)
    elif kind == Kind.FACE:
        face_starter.train_segmenter(folder, config)
    else:
        examples = Rendered(RENDERERS[kind], steps * _EYE_RECIPE.batch_size // _SHOWINGS + 1)
        fit(learner := EyeLearner(), examples, _EYE_RECIPE, config)
        learner.detector.shift_states(_STATE_SHIFTS)
        store_model(learner, folder, kind, examples)
        write_calibration(folder, Calibration(edge_share=1.0, edge_size=1.0))
