"""From a frame to the two eyes of its largest face."""

import math
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from ml.config import STARTERS
from ml.geometry.window import Window
from ml.inference.faces import Region, regions_at
from ml.inference.runners import onnx_runner
from ml.models.face_detector import layout
from ml.models.fast.face_predictor import FacePredictor
from ml.pupil import Eye
from ml.shapes import Array, Point

Eyes = tuple[complex, complex]

# The small picture finds a portrait's face quickly. The larger ones find a distant face, but offer many more chances
# to err, so each zoom has its own least logit for a close-up, and least distance between the eyes in pixels.
_SEARCHES = ((1, 2.5, 7), (2, 4.8, 20), (4, 5.2, 24))
_CANDIDATES = 4
_DOUBTFUL = -1  # From this logit up to the least one, a face counts if both its eyes are plain to see.
_PLAIN = 0.9
_FAINTEST = -3.5  # logit of a place worth a close-up
_SETTLED = 0.12  # of the distance between the eyes; moved further by a close-up, they get another


def find_eyes(frame: Array) -> dict[Eye, Region]:
    """Empty without a face."""
    return _starter()(frame)


@cache
def _starter() -> "LearnedFaceDetector":
    return LearnedFaceDetector(STARTERS)


class LearnedFaceDetector:
    def __init__(self, folder: Path) -> None:
        self._network = onnx_runner(folder / "finder", "finder")
        self._eyes = FacePredictor(onnx_runner(folder / "face", "outliner"))

    def __call__(self, frame: Array) -> dict[Eye, Region]:
        for zoom, sure, least_span in _SEARCHES:
            for candidate in sorted(self._candidates(frame, zoom), key=lambda eyes: -abs(eyes[1] - eyes[0])):
                eyes, is_face = self._look_closely(frame, candidate)
                inside = all(0 <= eye.real < frame.shape[1] and 0 <= eye.imag < frame.shape[0] for eye in eyes)
                if is_face > _DOUBTFUL and inside and abs(eyes[1] - eyes[0]) >= least_span:
                    regions = regions_at(frame, *(Point(eye.real, eye.imag) for eye in eyes))
                    if is_face > sure or self._shows_eyes(regions):
                        return regions
            if zoom * layout.FRAME_PIXELS >= max(frame.shape):
                break
        return {}

    def _shows_eyes(self, regions: dict[Eye, Region]) -> bool:
        return all((found.confidence or 0) > _PLAIN for found in self._eyes([each.image for each in regions.values()]))

    def _candidates(self, frame: Array, zoom: int) -> list[Eyes]:
        whole = Window.around(frame)
        maps = self._network(whole.cut(frame, zoom * layout.FRAME_PIXELS)[None, None])[0][0]
        heat = maps[0]
        peaks = np.flatnonzero((heat > _FAINTEST) & (heat == cv2.dilate(heat, np.ones((5, 5), np.uint8))))
        best = peaks[np.argsort(-heat.flat[peaks])[:_CANDIDATES]]
        return [layout.read_eyes(maps, cell, whole) for cell in best.tolist()]

    def _look_closely(self, frame: Array, eyes: Eyes) -> tuple[Eyes, float]:
        for _ in range(3):
            window, before = layout.face_window(*eyes), eyes
            [maps], [[is_face]] = self._network(window.cut(frame, layout.FACE_PIXELS)[None, None])
            eyes = layout.read_eyes(maps, int(maps[0].argmax()), window)
            if max(abs(eyes[0] - before[0]), abs(eyes[1] - before[1])) < _SETTLED * abs(eyes[1] - eyes[0]):
                return eyes, float(is_face)
        return eyes, -math.inf
