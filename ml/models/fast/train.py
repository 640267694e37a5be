"""Trains the `fast` model."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from ml.config import STARTERS, OptimizerConfig, TrainConfig
from ml.models.fast import layout
from ml.models.fast.learners import EyeLearner
from ml.models.fast.storing import store_model
from ml.models.fast.weights import has_trainable_weights
from ml.models.fast_face.learner import FaceLearner
from ml.models.interface import Trainer
from ml.pupil import Example, Kind
from ml.synthetic.lazy import RENDERERS, Rendered
from ml.training.checkpoints import restore, store
from ml.training.loop import Learner, fit

LEARNERS: dict[Kind, type[Learner[Example]]] = {Kind.EYE: EyeLearner, Kind.FACE: FaceLearner}
_FEW_LABELS = 100
_LEAST_RATE = 5e-4
_SMALL_BATCH = 16  # In the seconds that they get, a few labels gain more from many small steps than from large ones.
_FEWEST_RENDERED, _MOST_RENDERED = 64, 600  # frames; drawing ten takes as long as a step


def train(
    examples: Sequence[Example], folder: Path, config: TrainConfig, limits: OptimizerConfig, start: Path | None
) -> int:
    """Adapt the model at `start`, or else the base or the starter, within the rate and replay share of `limits`."""
    if start and not has_trainable_weights(start, config.kind):  # as inside a paper's model of an earlier release
        start = None
    learner = load(start or config.base or STARTERS / config.kind, config.kind)
    recipe = _recipe(len(examples), limits, is_resumed=start is not None)
    rendered = Rendered(_renderer(config.kind), min(_FEWEST_RENDERED + 2 * len(examples), _MOST_RENDERED))
    steps = fit(learner, examples, recipe, config, rendered)
    if config.is_trial:
        store(learner, folder, layout.NETWORKS[config.kind])
    else:
        store_model(learner, folder, config.kind, examples, rendered)
    return steps


def load(folder: Path, kind: Kind) -> Learner[Example]:
    return restore(LEARNERS[kind](), folder)


def _recipe(labels: int, limits: OptimizerConfig, is_resumed: bool) -> OptimizerConfig:
    # A few labels should nudge the starter; thousands can afford to overwrite it.
    rate = min(max(1e-4 * math.sqrt(labels), _LEAST_RATE), limits.learning_rate)
    # Rendered edges would also hold a large set back from where its lab draws them.
    replay_share = min(max(200 / max(labels, 1), 0.06), limits.replay_share)
    recipe = replace(limits, learning_rate=rate, replay_share=replay_share)
    if labels < _FEW_LABELS:  # Their phases are too short for the last to be a gentle one.
        return replace(recipe, batch_size=_SMALL_BATCH)
    return recipe.resumed() if is_resumed else recipe


@cache
def _renderer(kind: Kind) -> Callable[[int], Example]:
    """Return one that draws each frame once for all the phases of a training."""
    return cache(RENDERERS[kind])


TRAINER = Trainer(train, load, {"default": OptimizerConfig(3e-3)})
