"""The losses of the `fast` model. Each is taken only from the examples whose label has that part."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ml.data.augment import jittered_views, random_affine_view
from ml.geometry.window import Window, cut_all, to_cells
from ml.metrics.scores import GOOD_ERROR
from ml.models.fast import layout
from ml.models.fast.network import Detector, Segmenter
from ml.models.fast.views import Peak, crop_weight, may_be_wide, nearer_view, place_of, random_crop
from ml.pupil import Array, Example, Point, Pupil, State
from ml.training.layers import evaluating, to_tensor
from ml.training.loop import Learner
from ml.training.losses import area_losses, counted_mean, state_loss, yes_or_no_loss

_SMOOTHING = 0.01  # of the state's label
_RIGHT_AREA = math.log(1.8)  # Further off, a shape is not the pupil, however well it is centred.


class EyeLearner(Learner[Example]):
    def __init__(self) -> None:
        super().__init__()
        self.detector, self.segmenter = Detector(), Segmenter()

    def forward(self, examples: Sequence[Example], rng: np.random.Generator, done: float) -> Tensor:
        shown, views = self._views(examples, rng)
        pixels = jittered_views((example.image for example in shown), views, layout.FRAME_PIXELS, rng)
        maps, states, presence = self.detector(to_tensor(pixels, self))
        loss = self._detector_loss(maps, shown, views) + state_loss(states, shown, _SMOOTHING)
        # A person's "hidden" may mean an eye behind glare, or none at all.
        is_known = np.array([bool(e.eye) or not e.shows_eye or e.pupil.state != State.HIDDEN for e in shown])
        loss += 1.5 * yes_or_no_loss(presence, to_tensor(np.array([e.shows_eye for e in shown]), self), is_known)
        peaks, weights = _peaks(maps, views), np.cumsum([crop_weight(example) for example in shown])
        evenly = (np.arange(len(shown)) + rng.random()) * weights[-1] / len(shown)
        drawn = np.searchsorted(weights, evenly).clip(max=len(shown) - 1).tolist()
        crops = [random_crop(shown[i], peaks[i], rng) for i in drawn]
        return loss + self._segmenter_loss([shown[i] for i in drawn], crops, rng)

    def _views(self, examples: Sequence[Example], rng: np.random.Generator) -> tuple[list[Example], list[Window]]:
        shown, views = list(examples), [random_affine_view(example, rng) for example in examples]
        if wide := {i: (e.image, Window.around(e.image)) for i, e in enumerate(examples) if may_be_wide(e)}:
            with evaluating(self.detector):
                maps, _, _ = self.detector(to_tensor(cut_all(list(wide.values()), layout.FRAME_PIXELS), self))
            for i, peak in zip(wide, _peaks(maps, [window for _, window in wide.values()]), strict=True):
                shown[i], views[i] = nearer_view(examples[i], peak, rng) or (shown[i], views[i])
        return shown, views

    def _detector_loss(self, maps: Tensor, examples: Sequence[Example], views: Sequence[Window]) -> Tensor:
        centres = _in_windows([place_of(example) for example in examples], views)
        radii = _radii(examples, views)
        eye_radii = np.array(
            [e.eye.rx / view.side if e.eye else np.nan for e, view in zip(examples, views, strict=True)]
        )
        in_view = np.abs(centres).max(axis=1) < 0.5
        cells = to_tensor(to_cells(np.where(in_view[:, None], centres, 0), layout.FRAME_CELLS), self)
        grid = torch.arange(layout.FRAME_CELLS, device=maps.device)
        dx, dy = cells[:, 0, None, None] - grid[None, None], cells[:, 1, None, None] - grid[None, :, None]
        spread = to_tensor(np.fmax(0.4, 0.25 * radii * layout.FRAME_CELLS), self)[:, None, None]
        target = torch.softmax((-(dx**2 + dy**2) / (2 * spread**2)).flatten(1), 1)
        heat = functional.cross_entropy(maps[:, 0].flatten(1), target, reduction="none")
        offset = (((maps[:, 1] - dx).abs() + (maps[:, 2] - dy).abs()).flatten(1) * target).sum(1)
        loss = counted_mean(0.5 * heat, in_view) + counted_mean(offset, in_view & np.isfinite(radii))
        loss += 0.2 * counted_mean(offset, in_view & np.isnan(radii))
        for channel, sizes, weight in ((3, radii / layout.TYPICAL_RADIUS, 1), (4, eye_radii / layout.TYPICAL_EYE, 0.5)):
            wanted = to_tensor(np.log(np.nan_to_num(sizes, nan=1)), self)[:, None]
            error = ((maps[:, channel].flatten(1) - wanted).abs() * target).sum(1)
            loss += weight * counted_mean(error, in_view & np.isfinite(sizes))
        return loss

    def _segmenter_loss(self, examples: Sequence[Example], crops: Sequence[Window], rng: np.random.Generator) -> Tensor:
        pixels = jittered_views((example.image for example in examples), crops, layout.CROP_PIXELS, rng)
        whole, visible, offset, states, right = self.segmenter(to_tensor(pixels, self))
        centres, radii = _in_windows([example.pupil.place() for example in examples], crops), _radii(examples, crops)
        located = np.isfinite(centres[:, 0])
        in_view = located & (np.abs(centres).max(axis=1) < 0.3) & ~(radii > 0.45)
        pupils = [example.pupil if seen else Pupil() for example, seen in zip(examples, in_view, strict=True)]
        loss = 1.5 * area_losses(whole, visible, pupils, crops, slack=20)

        diameters = to_tensor(np.maximum(2 * np.nan_to_num(radii, nan=1 / 6), 0.1), self)
        found = self.segmenter.centroid(whole) + offset
        error = ((found - to_tensor(np.nan_to_num(centres), self)).square().sum(1) + 1e-6).sqrt()
        loss += 2 * counted_mean(torch.log1p(4 * error / diameters), in_view)
        misfit = (torch.log(whole.exp().mean((1, 2))) - to_tensor(np.log(math.pi * radii**2), self)).abs().nan_to_num()
        was_right = (error < GOOD_ERROR * diameters) & (misfit < _RIGHT_AREA)
        has_none = np.array([example.pupil.state in (State.CLOSED, State.HIDDEN) for example in examples])
        loss += 0.7 * yes_or_no_loss(right, was_right * to_tensor(located, self), located | has_none)
        return loss + 0.4 * state_loss(states, examples, _SMOOTHING)


def _in_windows(points: Sequence[Point | None], windows: Sequence[Window]) -> Array:
    """Convert each point to its window's units; NaN for None."""
    pairs = zip(points, windows, strict=True)
    return np.array([window.from_frame(np.array(point or (np.nan, np.nan))) for point, window in pairs])


def _radii(examples: Sequence[Example], windows: Sequence[Window]) -> Array:
    """Return the pupils' radii in window units; NaN where the label does not tell."""
    extents = (example.pupil.extent() for example in examples)
    return np.array([e.diameter / 2 / window.side if e else np.nan for e, window in zip(extents, windows, strict=True)])


def _peaks(maps: Tensor, windows: Sequence[Window]) -> list[Peak]:
    return [
        Peak(Point(*window.to_frame(centre).tolist()), float(radius) * window.side, float(eye_radius) * window.side)
        for window, centre, radius, eye_radius in zip(windows, *layout.read_peaks(maps.numpy(force=True)), strict=True)
    ]
