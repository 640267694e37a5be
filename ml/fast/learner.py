"""How the `fast` model learns: each loss is taken only from the examples whose label has that part."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ml.augment import relight, shake, shake_view
from ml.fast import layout
from ml.fast.network import Locator, Outliner, centroid
from ml.layers import floats
from ml.masks import coverage
from ml.metrics import GOOD_ERROR
from ml.pupil import Array, Example, Pupil
from ml.training import Learner
from ml.window import Window, to_cells

_UNSAID = -100  # what cross_entropy ignores
_STRAY_CROPS = 0.12  # share cut where the locator points, right or wrong, so confidence sees mistakes


class FastLearner(Learner):
    def __init__(self) -> None:
        super().__init__()
        self.locator, self.outliner = Locator(), Outliner()

    def forward(self, examples: Sequence[Example], rng: np.random.Generator, done: float) -> Tensor:
        places = np.array([_place(example.pupil) for example in examples])
        states = np.array([layout.STATES.index(e.pupil.state) if e.pupil.state else _UNSAID for e in examples])
        frames = [shake_view(example, rng) for example in examples]
        maps, frame_states = self.locator(self._pixels(examples, frames, layout.FRAME_PIXELS, rng))
        loss = self._locating_loss(maps, *_in_windows(places, frames))

        crops = _crops(maps.detach().cpu().numpy(), frames, places, rng)
        whole, visible, lean, crop_states, right = self.outliner(self._pixels(examples, crops, layout.CROP_PIXELS, rng))
        centres, radii = _in_windows(places, crops)
        located = np.isfinite(centres[:, 0])
        in_view = located & (np.abs(centres).max(axis=1) < 0.3)
        pupils = [example.pupil if seen else Pupil() for example, seen in zip(examples, in_view, strict=True)]
        loss += self._area_loss(whole, [p.ellipse.outline(48) if p.ellipse else None for p in pupils], crops)
        loss += self._area_loss(visible, [p.contour.points if p.contour else None for p in pupils], crops)

        diameters = 2 * np.nan_to_num(radii, nan=1 / 6)
        miss = centroid(whole) + lean - self._floats(np.nan_to_num(centres))
        error = (miss.square().sum(1) + 1e-6).sqrt() / self._floats(np.maximum(diameters, 0.1))
        loss += 8 * self._mean(torch.log1p(4 * error) / 4, in_view)
        was_right = (error < GOOD_ERROR).float()
        loss += 0.3 * self._mean(
            functional.binary_cross_entropy_with_logits(right, was_right, reduction="none"), located
        )
        for logits, weight in ((frame_states, 1.0), (crop_states, 0.5)):
            wrong = functional.cross_entropy(
                logits, self._floats(states).long(), reduction="none", label_smoothing=0.02
            )
            loss += weight * wrong.mean()
        return loss

    def _locating_loss(self, maps: Tensor, centres: Array, radii: Array) -> Tensor:
        in_view = np.abs(centres).max(axis=1) < 0.5
        cells = self._floats(to_cells(np.where(in_view[:, None], centres, 0), layout.FRAME_CELLS))
        grid = torch.arange(layout.FRAME_CELLS, device=maps.device)
        dx, dy = cells[:, 0, None, None] - grid[None, None], cells[:, 1, None, None] - grid[None, :, None]
        known_radii = np.nan_to_num(radii, nan=layout.TYPICAL_RADIUS)
        spread = self._floats(np.maximum(0.5, 0.25 * known_radii * layout.FRAME_CELLS))[:, None, None]
        target = torch.softmax((-(dx**2 + dy**2) / (2 * spread**2)).flatten(1), 1)
        heat = functional.cross_entropy(maps[:, 0].flatten(1), target, reduction="none")
        offset = (((maps[:, 1] - dx).abs() + (maps[:, 2] - dy).abs()).flatten(1) * target).sum(1)
        log_radii = self._floats(np.log(known_radii / layout.TYPICAL_RADIUS))[:, None]
        size = ((maps[:, 3].flatten(1) - log_radii).abs() * target).sum(1)
        return self._mean(0.5 * (heat + offset), in_view) + self._mean(size, in_view & np.isfinite(radii))

    def _area_loss(self, log_coverage: Tensor, outlines: Sequence[Array | None], crops: Sequence[Window]) -> Tensor:
        targets = np.zeros(tuple(log_coverage.shape), np.float32)
        for target, outline, crop in zip(targets, outlines, crops, strict=True):
            if outline is not None:
                target[:] = coverage(to_cells(crop.from_frame(outline), layout.CROP_CELLS), layout.CROP_CELLS)
        truth = self._floats(targets)
        log_rest = torch.log(1e-6 - torch.expm1(log_coverage))
        entropy = -(truth * log_coverage + (1 - truth) * log_rest).sum((1, 2)) / (truth.sum((1, 2)) + 10)
        return 1.5 * self._mean(entropy, np.array([outline is not None for outline in outlines]))

    def _pixels(
        self, examples: Sequence[Example], windows: Sequence[Window], size: int, rng: np.random.Generator
    ) -> Tensor:
        views = [relight(window.cut(e.image, size), rng) for e, window in zip(examples, windows, strict=True)]
        return self._floats(np.stack(views)[:, None])

    def _mean(self, losses: Tensor, counted: Array) -> Tensor:
        return (losses * self._floats(counted)).sum() / max(int(counted.sum()), len(counted) // 4, 1)

    def _floats(self, values: Array) -> Tensor:
        return floats(values, self)


def _place(pupil: Pupil) -> tuple[float, float, float]:
    """Centre and radius in pixels, NaN where the label does not tell."""
    x = y = radius = math.nan
    if extent := pupil.extent():
        x, y, radius = extent.cx, extent.cy, math.sqrt(extent.rx * extent.ry)
    return (*(pupil.centre or (x, y)), radius)


def _in_windows(places: Array, windows: Sequence[Window]) -> tuple[Array, Array]:
    centres = np.array([window.from_frame(place[:2]) for place, window in zip(places, windows, strict=True)])
    return centres, places[:, 2] / [window.side for window in windows]


def _crops(maps: Array, frames: Sequence[Window], places: Array, rng: np.random.Generator) -> list[Window]:
    """Around the labelled pupil; the locator's own answer stands in for what a label does not tell."""
    centres, radii = layout.read_cells(maps, maps[:, 0].reshape(len(maps), -1).argmax(axis=1))
    crops = []
    for frame, centre, radius, place in zip(frames, centres, radii, places, strict=True):
        guess = np.array([*frame.to_frame(centre), radius * frame.side])
        chosen = guess if rng.random() < _STRAY_CROPS else np.where(np.isnan(place), guess, place)
        crops.append(shake(layout.crop_window(*chosen.tolist()), rng, 0.05, 0.27))
    return crops
