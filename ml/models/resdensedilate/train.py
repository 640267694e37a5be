"""Trains ResDenseDilateNet from scratch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from ml.config import TrainConfig
from ml.data.augment import photometric_jitter, random_affine, random_affine_view
from ml.geometry.centres import Estimator
from ml.geometry.masks import coverage
from ml.geometry.window import Window, to_cells
from ml.inference.model_folder import ModelFolder
from ml.models.interface import Trainer
from ml.models.resdensedilate.loss import contour_centring_loss, mask_loss
from ml.models.resdensedilate.network import ResDenseDilateNet
from ml.models.resdensedilate.settings import PRESETS, Settings, close_up
from ml.pupil import Array, Ellipse, Example, Kind, Point, Polygon, Pupil
from ml.training.checkpoints import restore, store
from ml.training.layers import to_tensor
from ml.training.loop import Learner, fit

_CLOSE_UP_SHARE = 0.55
_DISC_RADIUS = 0.08  # of an eye's region: the mask that stands for a label of a centre alone
_SAMPLE_SIZE = 100  # labels
_LEAST_OUTLINED = 0.25  # of those; with fewer, it learns centres alone


@dataclass(frozen=True)
class Batch:
    """Centres and diameters are in pixels of the input."""

    examples: Sequence[Example]
    windows: Sequence[Window]
    centres: Tensor
    diameters: Tensor


class MaskLearner(Learner[Example]):
    """Any network from pixels to logits can take the paper's place, which is how it is compared with others."""

    def __init__(self, settings: Settings, network: nn.Module | None = None) -> None:
        super().__init__()
        self.settings = settings
        self.network = network or ResDenseDilateNet()

    def learns_from(self, example: Example) -> bool:
        return bool(example.pupil.extent() if self.settings.outlines else example.pupil.centre)

    def forward(self, examples: Sequence[Example], rng: np.random.Generator, done: float) -> Tensor:
        size = self.settings.pixels
        windows, inputs, masks, circles = [], [], [], []
        for example in examples:
            outline = self._outline(example)
            circle = Polygon.from_numbers(outline).circle() or Ellipse(*Point(*outline[0]), 1, 1, 0)
            if self.settings.close_up and rng.random() < _CLOSE_UP_SHARE:
                window = random_affine(close_up(*circle.centre, circle.diameter), rng, 0.05, 0.24)
            else:
                window = random_affine_view(example, rng)
            windows.append(window)
            inputs.append(photometric_jitter(window.cut(example.image, size), rng))
            masks.append(coverage(to_cells(window.from_frame(outline), size), size))
            centre = to_cells(window.from_frame(np.array(example.pupil.place())), size)
            circles.append([*centre, circle.diameter * size / window.side / math.sqrt(abs(window.stretch))])
        logits = self.network(to_tensor(np.stack(inputs)[:, None], self))
        loss = mask_loss(logits, to_tensor(np.stack(masks), self))
        if done >= self.settings.centring_from:
            truth = to_tensor(np.array(circles), self)
            loss = loss + self.centring_loss(logits, Batch(examples, windows, truth[:, :2], truth[:, 2]))
        return loss

    def centring_loss(self, logits: Tensor, batch: Batch) -> Tensor:
        return self.settings.centring_weight * contour_centring_loss(logits, batch.centres, batch.diameters)

    def _outline(self, example: Example) -> Array:
        if self.settings.outlines and (outline := example.pupil.outline()) is not None:
            return outline
        assert example.pupil.centre
        radius = _DISC_RADIUS * (max(example.image.shape) - 2 * example.margin)
        return Ellipse(*example.pupil.centre, radius, radius, 0).outline()


def train(
    examples: Sequence[Example], folder: Path, config: TrainConfig, settings: Settings, start: Path | None
) -> int:
    torch.manual_seed(config.seed)
    learner = load(start, config.kind) if start else MaskLearner(follow_labels(settings, examples))
    steps = fit(learner, examples, settings.recipe.resumed() if start else settings.recipe, config)
    store(learner, folder, {"network": (settings.pixels, settings.pixels)})
    ModelFolder(folder).write_settings(learner.settings)
    return steps


def load(folder: Path, _: Kind) -> MaskLearner:
    return restore(MaskLearner(ModelFolder(folder).read_settings(Settings)), folder)


def follow_labels(settings: Settings, examples: Sequence[Example]) -> Settings:
    """Choose the estimator that best explains the labels, since labs differ on where a covered pupil's centre is."""
    shuffled = (examples[index].pupil for index in np.random.default_rng(0).permutation(len(examples)).tolist())
    placed = list(islice(filter(Pupil.place, shuffled), _SAMPLE_SIZE))
    if len(list(filter(Pupil.extent, placed))) < _LEAST_OUTLINED * len(placed):
        return replace(settings, outlines=False, estimator=Estimator.CENTROID)
    known = [(outline, centre) for p in placed if (outline := p.outline()) is not None and (centre := p.place())]

    def error(estimator: Estimator) -> float:
        return sum(math.dist(estimator.centre(outline), centre) for outline, centre in known)

    return replace(settings, estimator=min(Estimator, key=error))


TRAINER = Trainer(train, load, PRESETS)
