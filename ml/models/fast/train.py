"""Trains the `fast` model."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ml.config import STARTERS, OptimizerConfig, TrainConfig
from ml.models.fast import layout
from ml.models.fast.learners import EyeLearner
from ml.models.fast.storing import store_model
from ml.models.fast.weights import has_trainable_weights
from ml.models.fast_face.learner import FaceLearner
from ml.models.interface import Trainer
from ml.pupil import Example, Kind
from ml.synthetic.lazy import replay
from ml.training.checkpoints import restore, store
from ml.training.loop import Learner, fit

LEARNERS: dict[Kind, type[Learner[Example]]] = {Kind.EYE: EyeLearner, Kind.FACE: FaceLearner}


def train(
    examples: Sequence[Example], folder: Path, config: TrainConfig, limits: OptimizerConfig, start: Path | None
) -> int:
    """Adapt the base or the starter, or more gently the model at `start`, within the rate and replay of `limits`."""
    if start and not has_trainable_weights(start, config.kind):  # as inside a paper's model of an earlier release
        start = None
    learner = load(start or config.base or STARTERS / config.kind, config.kind)
    # A few labels should nudge the starter; thousands can afford to overwrite it.
    rate = min(1e-4 * math.sqrt(len(examples)), limits.learning_rate)
    # Rendered edges would also hold a large set back from where its lab draws them.
    replay_share = min(max(200 / max(len(examples), 1), 0.06), limits.replay_share)
    recipe = replace(limits, learning_rate=rate, replay_share=replay_share)
    steps = fit(learner, examples, recipe.resumed() if start else recipe, config, rendered := replay(config))
    if config.is_trial:
        store(learner, folder, layout.NETWORKS[config.kind])
    else:
        store_model(learner, folder, config.kind, examples, rendered)
    return steps


def load(folder: Path, kind: Kind) -> Learner[Example]:
    return restore(LEARNERS[kind](), folder)


TRAINER = Trainer(train, load, {"default": OptimizerConfig(3e-3)})
