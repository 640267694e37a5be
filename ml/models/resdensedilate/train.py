"""Trains ResDenseDilateNet from scratch."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from ml.config import TrainConfig
from ml.geometry.centres import Estimator
from ml.inference.model_folder import ModelFolder
from ml.models.resdensedilate.learner import MaskLearner
from ml.models.resdensedilate.settings import Settings
from ml.pupil import Example, Kind, Pupil
from ml.training.checkpoints import restore, store
from ml.training.loop import fit

_SURVEYED = 100  # labels


def train(
    examples: Sequence[Example], folder: Path, config: TrainConfig, settings: Settings, start: Path | None = None
) -> int:
    torch.manual_seed(config.seed)
    learner = load(start, config.kind) if start else MaskLearner(follow_labels(settings, examples))
    taken = fit(learner, examples, settings.recipe.going_on() if start else settings.recipe, config)
    store(learner, folder, {"network": (settings.pixels, settings.pixels)})
    ModelFolder(folder).write_settings(learner.settings)
    return taken


def load(folder: Path, _: Kind) -> MaskLearner:
    return restore(MaskLearner(ModelFolder(folder).read_settings(Settings)), folder)


def follow_labels(settings: Settings, examples: Sequence[Example]) -> Settings:
    """Labs differ on where a covered pupil's centre is, so the estimator is the one that best explains their own."""
    shuffled = (examples[index].pupil for index in np.random.default_rng(0).permutation(len(examples)).tolist())
    placed = list(islice(filter(Pupil.place, shuffled), _SURVEYED))
    if 4 * sum(bool(pupil.extent()) for pupil in placed) < len(placed):
        return replace(settings, outlines=False, estimator=Estimator.CENTROID)
    known = [(outline, centre) for p in placed if (outline := p.outline()) is not None and (centre := p.place())]

    def miss(estimator: Estimator) -> float:
        return sum(math.dist(estimator.centre(outline), centre) for outline, centre in known)

    return replace(settings, estimator=min(Estimator, key=miss))
