"""From grey images of single eyes to centres, with DeepPupil Net."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from ml.geometry.window import Window
from ml.inference.model_folder import ModelFolder
from ml.inference.runners import OpenRunner, Runner
from ml.models.deeppupil.settings import BETA, COLUMNS, Settings, cut_input, from_input, zoom_out
from ml.models.interface import PartialLoader
from ml.pupil import Array, Kind, Point, Pupil

_PEAK_REACH = 7  # pixels; a second peak further off must not pull the centre


@dataclass(frozen=True)
class DeepPupilPredictor:
    network: Runner
    settings: Settings

    def __call__(self, images: Sequence[Array]) -> list[Pupil]:
        windows = [self._view(image) for image in images]
        [heatmaps] = self.network(np.stack(list(map(cut_input, windows, images)))[:, None])
        centres = map(from_input, windows, map(self._peak, heatmaps))
        return [Pupil(centre=Point(*centre.tolist())) for centre in centres]

    def _view(self, image: Array) -> Window:
        return replace(Window.around(image), side=max(image.shape) * zoom_out(image, self.settings.kind))

    def _peak(self, heatmap: Array) -> Array:
        y, x = divmod(int(heatmap.argmax()), COLUMNS)
        if not self.settings.between_pixels:
            return np.array([x, y], float)
        left, top = max(0, x - _PEAK_REACH), max(0, y - _PEAK_REACH)
        near = heatmap[top : y + _PEAK_REACH + 1, left : x + _PEAK_REACH + 1]
        moments = cv2.moments(np.exp(BETA * (near - heatmap[y, x])))
        return np.array([left + moments["m10"] / moments["m00"], top + moments["m01"] / moments["m00"]])


def load(folder: Path, kind: Kind, open_runner: OpenRunner) -> DeepPupilPredictor:
    return DeepPupilPredictor(open_runner("network"), ModelFolder(folder).read_settings(Settings))


LOADER = PartialLoader(load)
