"""From grey images of single eyes to outlines and centres, with ResDenseDilateNet."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ml.geometry.normals import as_pairs
from ml.geometry.window import Window, cut_all, from_cells
from ml.inference.model_folder import ModelFolder
from ml.inference.runners import OpenRunner, Runner
from ml.models.interface import PartialLoader
from ml.models.resdensedilate.contours import find_edge
from ml.models.resdensedilate.settings import Settings, close_up
from ml.parallel import chunks
from ml.pupil import Array, Kind, Polygon, Pupil

_BATCH_PIXELS = 200_000  # of input; at 320 pixels, each image's features take 40 MB
_CLOSE_UPS = 2  # at most
_FAINT = 1.5  # logits below the peak: where a map that nowhere reaches zero is cut


@dataclass(frozen=True)
class Mask:
    window: Window
    logits: Array

    @cached_property
    def contour(self) -> Polygon | None:
        """The likeliest blob's outline in the frame. Whether there is a pupil to see is for the state to say."""
        edge = find_edge(self.logits) or find_edge(self.logits - self.logits.max() + _FAINT)
        if not edge:
            return None
        return Polygon.from_numbers(self.window.to_frame(from_cells(as_pairs(edge[0]), len(self.logits))))

    def better_window(self) -> Window | None:
        """Return another window if the pupil turned out to fit this one badly."""
        if not self.contour or not (circle := self.contour.circle()):
            return None
        better = close_up(*circle.centre, circle.diameter)
        return better if self.window.differs_from(better, zoom=0.12) else None


@dataclass(frozen=True)
class MaskPredictor:
    network: Runner
    settings: Settings

    def __call__(self, images: Sequence[Array]) -> list[Pupil]:
        return [self._pupil(mask.contour) for mask in self.masks(images)]

    def masks(self, images: Sequence[Array]) -> list[Mask]:
        masks = self._segment([(image, Window.around(image)) for image in images])
        for _ in range(_CLOSE_UPS if self.settings.close_up else 0):
            closer = {i: (images[i], window) for i, mask in enumerate(masks) if (window := mask.better_window())}
            for i, mask in zip(closer, self._segment(list(closer.values())), strict=True):
                masks[i] = mask
        return masks

    def _segment(self, views: Sequence[tuple[Array, Window]]) -> list[Mask]:
        masks: list[Mask] = []
        for batch in chunks(views, max(1, _BATCH_PIXELS // self.settings.pixels**2)):
            [logits] = self.network(cut_all(batch, self.settings.pixels))
            masks += map(Mask, (window for _, window in batch), logits)
        return masks

    def _pupil(self, contour: Polygon | None) -> Pupil:
        if not contour:
            return Pupil()
        centre = self.settings.estimator.centre(contour.points)
        if not self.settings.outlines:
            return Pupil(centre=centre)
        return Pupil(None, centre, self.settings.estimator.ellipse(contour.points), contour)


def load(folder: Path, kind: Kind, open_runner: OpenRunner) -> MaskPredictor:
    return MaskPredictor(open_runner("network"), ModelFolder(folder).read_settings(Settings))


LOADER = PartialLoader(load)
