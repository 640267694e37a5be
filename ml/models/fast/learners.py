"""The losses of the `fast` model. Each is taken only from the examples whose label has that part."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ml.data.augment import jittered_views, random_affine, random_affine_view
from ml.geometry.masks import coverage
from ml.geometry.window import Window, to_cells
from ml.metrics.scores import GOOD_ERROR
from ml.models.fast import layout
from ml.models.fast.network import Detector, Segmenter, centroid
from ml.pupil import Array, Example, Pupil
from ml.training.layers import to_tensor
from ml.training.loop import Learner

_UNLABELLED = -100  # what cross_entropy ignores
_STRAY_CROPS = 0.12  # share cut where the detector points, right or wrong, so confidence sees mistakes


class SegmenterLearner(Learner[Example]):
    def __init__(self) -> None:
        super().__init__()
        self.segmenter = Segmenter()

    def _segmenter_loss(
        self, examples: Sequence[Example], crops: Sequence[Window], rng: np.random.Generator, scales: Array, good: Array
    ) -> Tensor:
        """Weigh a centre's error against its `scales`, and count it right within `good`; both in sides of its crop."""
        pixels = jittered_views((example.image for example in examples), crops, layout.CROP_PIXELS, rng)
        whole, visible, offset, states, right = self.segmenter(to_tensor(pixels, self))
        centres = _centres_in(examples, crops)
        located = np.isfinite(centres[:, 0])
        in_view = located & (np.abs(centres).max(axis=1) < 0.3)
        pupils = [example.pupil if seen else Pupil() for example, seen in zip(examples, in_view, strict=True)]
        loss = self._area_loss(whole, [p.ellipse.outline(48) if p.ellipse else None for p in pupils], crops)
        loss += self._area_loss(visible, [p.contour.points if p.contour else None for p in pupils], crops)

        error = ((centroid(whole) + offset - to_tensor(np.nan_to_num(centres), self)).square().sum(1) + 1e-6).sqrt()
        loss += 2 * self._mean(torch.log1p(4 * error / to_tensor(scales, self)), in_view)
        was_right = (error < to_tensor(good, self)).float()
        confidence_loss = functional.binary_cross_entropy_with_logits(right, was_right, reduction="none")
        loss += 0.3 * self._mean(confidence_loss, located)
        return loss + 0.5 * self._state_loss(states, examples)

    def _state_loss(self, logits: Tensor, examples: Sequence[Example]) -> Tensor:
        states = [layout.STATES.index(e.pupil.state) if e.pupil.state else _UNLABELLED for e in examples]
        truth = torch.as_tensor(states, device=logits.device)
        return functional.cross_entropy(logits, truth, reduction="none", label_smoothing=0.02).mean()

    def _mean(self, losses: Tensor, counted: Array) -> Tensor:
        """Average the `counted` losses, over at least a quarter of the batch so that a few do not weigh too much."""
        return (losses * to_tensor(counted, self)).sum() / max(int(counted.sum()), len(counted) // 4, 1)

    def _area_loss(self, log_coverage: Tensor, outlines: Sequence[Array | None], crops: Sequence[Window]) -> Tensor:
        targets = np.zeros(tuple(log_coverage.shape), np.float32)
        for target, outline, crop in zip(targets, outlines, crops, strict=True):
            if outline is not None:
                target[:] = coverage(to_cells(crop.from_frame(outline), layout.CROP_CELLS), layout.CROP_CELLS)
        truth = to_tensor(targets, self)
        log_rest = torch.log(1e-6 - torch.expm1(log_coverage))
        entropy = -(truth * log_coverage + (1 - truth) * log_rest).sum((1, 2)) / (truth.sum((1, 2)) + 10)
        return 1.5 * self._mean(entropy, np.array([outline is not None for outline in outlines]))


class EyeLearner(SegmenterLearner):
    """On a close-up the detector learns too, and the segmenter sees crops like those that it gives."""

    def __init__(self) -> None:
        super().__init__()
        self.detector = Detector()

    def forward(self, examples: Sequence[Example], rng: np.random.Generator, done: float) -> Tensor:
        circles = np.array([_circle(example.pupil) for example in examples])
        frames = [random_affine_view(example, rng) for example in examples]
        pixels = jittered_views((example.image for example in examples), frames, layout.FRAME_PIXELS, rng)
        maps, states = self.detector(to_tensor(pixels, self))
        radii = circles[:, 2]
        loss = self._detector_loss(maps, _centres_in(examples, frames), radii / [frame.side for frame in frames])
        crops = _crops(maps.detach().cpu().numpy(), frames, circles, rng)
        diameters = np.maximum(2 * np.nan_to_num(radii / [crop.side for crop in crops], nan=1 / 6), 0.1)
        loss += self._segmenter_loss(examples, crops, rng, diameters, GOOD_ERROR * diameters)
        return loss + self._state_loss(states, examples)

    def _detector_loss(self, maps: Tensor, centres: Array, radii: Array) -> Tensor:
        in_view = np.abs(centres).max(axis=1) < 0.5
        cells = to_tensor(to_cells(np.where(in_view[:, None], centres, 0), layout.FRAME_CELLS), self)
        grid = torch.arange(layout.FRAME_CELLS, device=maps.device)
        dx, dy = cells[:, 0, None, None] - grid[None, None], cells[:, 1, None, None] - grid[None, :, None]
        known_radii = np.nan_to_num(radii, nan=layout.TYPICAL_RADIUS)
        spread = to_tensor(np.maximum(0.5, 0.25 * known_radii * layout.FRAME_CELLS), self)[:, None, None]
        target = torch.softmax((-(dx**2 + dy**2) / (2 * spread**2)).flatten(1), 1)
        heat = functional.cross_entropy(maps[:, 0].flatten(1), target, reduction="none")
        offset = (((maps[:, 1] - dx).abs() + (maps[:, 2] - dy).abs()).flatten(1) * target).sum(1)
        log_radii = to_tensor(np.log(known_radii / layout.TYPICAL_RADIUS), self)[:, None]
        size = ((maps[:, 3].flatten(1) - log_radii).abs() * target).sum(1)
        return self._mean(0.5 * (heat + offset), in_view) + self._mean(size, in_view & np.isfinite(radii))


def _centres_in(examples: Sequence[Example], windows: Sequence[Window]) -> Array:
    """Return the labels' centres in window units; NaN where the label does not tell."""
    centres = (np.array(example.pupil.place() or (np.nan, np.nan)) for example in examples)
    return np.array([window.from_frame(centre) for centre, window in zip(centres, windows, strict=True)])


def _circle(pupil: Pupil) -> tuple[float, float, float]:
    """Return centre and radius in pixels, NaN where the label does not tell."""
    x = y = radius = math.nan
    if extent := pupil.extent():
        x, y, radius = extent.cx, extent.cy, extent.diameter / 2
    return (*(pupil.centre or (x, y)), radius)


def _crops(maps: Array, frames: Sequence[Window], circles: Array, rng: np.random.Generator) -> list[Window]:
    """Crop around each labelled pupil. The detector's prediction stands in for what a label does not tell."""
    centres, radii = layout.read_peaks(maps)
    crops = []
    for frame, centre, radius, labelled in zip(frames, centres, radii, circles, strict=True):
        predicted = np.array([*frame.to_frame(centre), radius * frame.side])
        chosen = predicted if rng.random() < _STRAY_CROPS else np.where(np.isnan(labelled), predicted, labelled)
        crops.append(random_affine(layout.crop_window(*chosen.tolist()), rng, 0.05, 0.27))
    return crops
