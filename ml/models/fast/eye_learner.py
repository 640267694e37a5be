"""How the `fast` model learns close-ups: the locator, and the outliner on crops like those the locator gives."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ml.data.augment import random_affine, random_affine_view
from ml.geometry.window import Window, to_cells
from ml.metrics.scores import GOOD_ERROR
from ml.models.fast import layout
from ml.models.fast.network import Detector
from ml.models.fast.segmenter_learner import SegmenterLearner, centres_in
from ml.pupil import Example, Pupil
from ml.shapes import Array
from ml.training.layers import floats

_STRAY_CROPS = 0.12  # share cut where the locator points, right or wrong, so confidence sees mistakes


class EyeLearner(SegmenterLearner):
    def __init__(self) -> None:
        super().__init__()
        self.locator = Detector()

    def forward(self, examples: Sequence[Example], rng: np.random.Generator, done: float) -> Tensor:
        places = np.array([_place(example.pupil) for example in examples])
        frames = [random_affine_view(example, rng) for example in examples]
        maps, states = self.locator(self.pixels(examples, frames, layout.FRAME_PIXELS, rng))
        loss = self._locating_loss(maps, centres_in(examples, frames), places[:, 2] / [frame.side for frame in frames])
        crops = _crops(maps.detach().cpu().numpy(), frames, places, rng)
        diameters = np.maximum(2 * np.nan_to_num(places[:, 2] / [crop.side for crop in crops], nan=1 / 6), 0.1)
        loss += self.outlining_loss(examples, crops, rng, diameters, GOOD_ERROR * diameters)
        return loss + self.state_loss(states, examples)

    def _locating_loss(self, maps: Tensor, centres: Array, radii: Array) -> Tensor:
        in_view = np.abs(centres).max(axis=1) < 0.5
        cells = floats(to_cells(np.where(in_view[:, None], centres, 0), layout.FRAME_CELLS), self)
        grid = torch.arange(layout.FRAME_CELLS, device=maps.device)
        dx, dy = cells[:, 0, None, None] - grid[None, None], cells[:, 1, None, None] - grid[None, :, None]
        known_radii = np.nan_to_num(radii, nan=layout.TYPICAL_RADIUS)
        spread = floats(np.maximum(0.5, 0.25 * known_radii * layout.FRAME_CELLS), self)[:, None, None]
        target = torch.softmax((-(dx**2 + dy**2) / (2 * spread**2)).flatten(1), 1)
        heat = functional.cross_entropy(maps[:, 0].flatten(1), target, reduction="none")
        offset = (((maps[:, 1] - dx).abs() + (maps[:, 2] - dy).abs()).flatten(1) * target).sum(1)
        log_radii = floats(np.log(known_radii / layout.TYPICAL_RADIUS), self)[:, None]
        size = ((maps[:, 3].flatten(1) - log_radii).abs() * target).sum(1)
        return self.mean(0.5 * (heat + offset), in_view) + self.mean(size, in_view & np.isfinite(radii))


def _place(pupil: Pupil) -> tuple[float, float, float]:
    """Centre and radius in pixels, NaN where the label does not tell."""
    x = y = radius = math.nan
    if extent := pupil.extent():
        x, y, radius = extent.cx, extent.cy, math.sqrt(extent.rx * extent.ry)
    return (*(pupil.centre or (x, y)), radius)


def _crops(maps: Array, frames: Sequence[Window], places: Array, rng: np.random.Generator) -> list[Window]:
    """Around the labelled pupil; the locator's own answer stands in for what a label does not tell."""
    centres, radii = layout.read_cells(maps, maps[:, 0].reshape(len(maps), -1).argmax(axis=1))
    crops = []
    for frame, centre, radius, place in zip(frames, centres, radii, places, strict=True):
        guess = np.array([*frame.to_frame(centre), radius * frame.side])
        chosen = guess if rng.random() < _STRAY_CROPS else np.where(np.isnan(place), guess, place)
        crops.append(random_affine(layout.crop_window(*chosen.tolist()), rng, 0.05, 0.27))
    return crops
