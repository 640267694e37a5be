"""Trains DeepPupil Net from scratch."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ml.config import TrainConfig
from ml.data.augment import photometric_jitter, random_affine_view
from ml.inference.model_folder import ModelFolder
from ml.models.deeppupil.loss import joint_loss
from ml.models.deeppupil.network import DeepPupilNet
from ml.models.deeppupil.settings import COLUMNS, PRESETS, ROWS, Settings, cut_input, to_input, zoom_out
from ml.models.interface import Trainer
from ml.pupil import Example, Kind
from ml.synthetic.lazy import replay
from ml.training.checkpoints import restore, store
from ml.training.layers import to_tensor
from ml.training.loop import Learner, fit


class DeepPupilLearner(Learner[Example]):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        self.network = DeepPupilNet(settings.stages)

    def learns_from(self, example: Example) -> bool:
        return example.pupil.place() is not None

    def forward(self, examples: Sequence[Example], rng: np.random.Generator, done: float) -> Tensor:
        inputs, points = [], []
        for example in examples:
            window = random_affine_view(example, rng, zoom_out(example.image, self.settings.kind))
            if not self.settings.augmented:  # What is left stands for the face detector's error.
                window = replace(window, rotation=0, stretch=1)
            pixels = cut_input(window, example.image)
            inputs.append(photometric_jitter(pixels, rng) if self.settings.augmented else pixels)
            points.append(to_input(window, np.array(example.pupil.place())))
        centres = to_tensor(np.clip(points, 0, (COLUMNS - 1, ROWS - 1)), self)
        return joint_loss(self.network(to_tensor(np.stack(inputs)[:, None], self)), centres)


def train(
    examples: Sequence[Example], folder: Path, config: TrainConfig, settings: Settings, start: Path | None
) -> int:
    settings = replace(settings, kind=config.kind)
    torch.manual_seed(config.seed)
    learner = load(start, config.kind) if start else DeepPupilLearner(settings)
    if settings.epochs:
        seen = settings.epochs * max(1, sum(map(learner.learns_from, examples)))
        config = replace(config, steps=math.ceil(seen / settings.recipe.batch_size))
    recipe = settings.recipe.resumed() if start else settings.recipe
    steps = fit(learner, examples, recipe, config, replay(config) if settings.replay else ())
    store(learner, folder, {"network": (ROWS, COLUMNS)})
    ModelFolder(folder).write_settings(settings)
    return steps


def load(folder: Path, _: Kind) -> DeepPupilLearner:
    return restore(DeepPupilLearner(ModelFolder(folder).read_settings(Settings)), folder)


TRAINER = Trainer(train, load, PRESETS)
