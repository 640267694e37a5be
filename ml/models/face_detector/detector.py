"""From a frame to the two eyes of its largest face."""

import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from ml.config import FACE_DETECTOR, STARTERS
from ml.geometry.window import Window
from ml.inference.faces import Region, regions_at
from ml.inference.model_folder import ModelFolder
from ml.inference.runners import Runner, onnx_runner
from ml.models.face_detector import layout
from ml.models.fast_face.predictor import FacePredictor
from ml.pupil import Array, Eye, Kind, Point

# The small picture finds a portrait's face quickly. The larger ones find a distant face, but offer many more chances
# to err, so each zoom has its own least logit for a close-up, and least distance between the eyes in pixels.
_LEAST_LOGITS, _LEAST_SPANS = (2.5, 4.8, 5.2), (7, 20, 24)
_CANDIDATES, _MOST_CLOSE_UPS = 4, 3
_DOUBTFUL = -1  # From this logit up to the least one, a face counts if both its eyes are found with confidence.
_CONFIDENT = 0.9
_FAINTEST = -3.5  # logit of a cell worth a close-up
_SETTLED = 0.12  # of the distance between the eyes; moved further by a close-up, they get another
_PEAK = np.ones((5, 5), np.uint8)  # the cells among which a candidate is the hottest


@dataclass(frozen=True)
class DetectorSettings:
    """What labels have told a detector, beside its weights."""

    smallest_span: float = max(_LEAST_SPANS)  # Eyes this many pixels apart are not too near for a face.


@dataclass(frozen=True)
class LearnedFaceDetector:
    network: Runner
    settings: DetectorSettings

    def __call__(self, frame: Array) -> dict[Eye, Region]:
        """Return the eye regions of the largest face; none without a face."""
        return _regions(frame, eyes) if (eyes := self.locate(frame)) else {}

    def locate(self, frame: Array) -> layout.EyePair | None:
        """Return roughly where the eyes of the largest face are."""
        for zoom, least_logit, least_span in zip(layout.ZOOMS, _LEAST_LOGITS, _LEAST_SPANS, strict=True):
            for candidate in sorted(self._candidates(frame, zoom), key=layout.span_of, reverse=True):
                eyes, logit = self._check_up_close(frame, candidate)
                inside = all(0 <= eye.real < frame.shape[1] and 0 <= eye.imag < frame.shape[0] for eye in eyes)
                is_possible = inside and layout.span_of(eyes) >= min(least_span, self.settings.smallest_span)
                if is_possible and (logit > least_logit or (logit > _DOUBTFUL and _shows_eyes(frame, eyes))):
                    return eyes
            if zoom * layout.FRAME_PIXELS >= max(frame.shape):
                break
        return None

    def _candidates(self, frame: Array, zoom: int) -> list[layout.EyePair]:
        whole = Window.around(frame)
        [maps], _ = self.network(whole.cut(frame, zoom * layout.FRAME_PIXELS)[None, None])
        heat = maps[0]
        peaks = np.flatnonzero((heat > _FAINTEST) & (heat == cv2.dilate(heat, _PEAK)))
        best = peaks[np.argsort(-heat.flat[peaks])[:_CANDIDATES]]
        return [layout.read_eyes(maps, cell, whole) for cell in best.tolist()]

    def _check_up_close(self, frame: Array, eyes: layout.EyePair) -> tuple[layout.EyePair, float]:
        """Return the eyes as close-ups place them, and the logit that they belong to a face."""
        for _ in range(_MOST_CLOSE_UPS):
            before = eyes
            window = layout.face_window(*eyes)
            [maps], [[logit]] = self.network(window.cut(frame, layout.FACE_PIXELS)[None, None])
            eyes = layout.read_eyes(maps, int(maps[0].argmax()), window)
            if layout.distance(before, eyes) < _SETTLED:
                return eyes, float(logit)
        return eyes, -math.inf


def own_detector(model: Path) -> ModelFolder | None:
    """Return the folder of the face detector that a model has trained, if it has."""
    folder = ModelFolder(model / FACE_DETECTOR)
    return folder if folder.path.is_dir() else None


def load_face_detector(model: Path | None) -> LearnedFaceDetector:
    """Return the face detector of the model in a folder: its own, or else the starter's."""
    if model and (folder := own_detector(model)):
        return LearnedFaceDetector(onnx_runner(folder.path, "face_detector"), folder.read_settings(DetectorSettings))
    # Opened when first run, which for close-ups is never.
    return LearnedFaceDetector(lambda pixels: _starter_network()(pixels), DetectorSettings())


def find_eyes(frame: Array) -> dict[Eye, Region]:
    """Return the eye regions of the largest face that the starter finds."""
    return load_face_detector(None)(frame)


@cache
def _starter_network() -> Runner:
    return onnx_runner(STARTERS / FACE_DETECTOR, "face_detector")


@cache
def _starter_eye_model() -> FacePredictor:
    return FacePredictor(onnx_runner(STARTERS / Kind.FACE, "segmenter"))


def _regions(frame: Array, eyes: layout.EyePair) -> dict[Eye, Region]:
    return regions_at(frame, *(Point(eye.real, eye.imag) for eye in eyes))


def _shows_eyes(frame: Array, eyes: layout.EyePair) -> bool:
    predictions = _starter_eye_model()([region.image for region in _regions(frame, eyes).values()])
    return all((prediction.confidence or 0) > _CONFIDENT for prediction in predictions)
