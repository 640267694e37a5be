"""Trains the `fast` model."""

import math
from collections.abc import Sequence
from pathlib import Path

from ml.config import STARTERS, OptimizerConfig, TrainConfig
from ml.models.fast import layout
from ml.models.fast.eye_learner import EyeLearner
from ml.models.fast.face_learner import FaceLearner
from ml.models.fast.segmenter_learner import SegmenterLearner
from ml.pupil import Example, Kind
from ml.synthetic.lazy import replay
from ml.training.checkpoints import restore, store
from ml.training.loop import fit

LEARNERS: dict[Kind, type[SegmenterLearner]] = {Kind.EYE: EyeLearner, Kind.FACE: FaceLearner}


def train(examples: Sequence[Example], folder: Path, config: TrainConfig, start: Path | None = None) -> int:
    """Adapts the starter, or more gently the model at `start`. Returns the steps taken."""
    learner = load(start or STARTERS / config.kind, config.kind)
    # A few labels should nudge the starter; thousands can afford to overwrite it.
    # Rendered edges would also hold a large set back from where its lab draws them.
    rehearsed = min(max(200 / max(len(examples), 1), 0.06), 0.2)
    recipe = OptimizerConfig(min(3e-3, 1e-4 * math.sqrt(len(examples))), rehearsed=rehearsed)
    taken = fit(learner, examples, recipe.going_on() if start else recipe, config, replay(config))
    store(learner, folder, layout.NETWORKS[config.kind])
    return taken


def load(folder: Path, kind: Kind) -> SegmenterLearner:
    return restore(LEARNERS[kind](), folder)
