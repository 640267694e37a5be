"""From a frame to the two eyes of its largest face."""

import math
from functools import cache

import cv2
import numpy as np

from ml.config import FACE_DETECTOR, STARTERS
from ml.geometry.window import Window
from ml.inference.faces import Region, regions_at
from ml.inference.model_folder import Network
from ml.inference.runners import Runner, onnx_runner
from ml.models.face_detector import layout
from ml.models.fast_face.predictor import FacePredictor
from ml.pupil import Array, Eye, Kind, Point

# The small picture finds a portrait's face quickly. The larger ones find a distant face, but offer many more chances
# to err, so each zoom has its own least logit for a close-up, and least distance between the eyes in pixels.
_SEARCHES = ((1, 2.5, 7), (2, 4.8, 20), (4, 5.2, 24))
_CANDIDATES, _MOST_CLOSE_UPS = 4, 3
_DOUBTFUL = -1  # From this logit up to the least one, a face counts if both its eyes are found with confidence.
_CONFIDENT = 0.9
_FAINTEST = -3.5  # logit of a cell worth a close-up
_SETTLED = 0.12  # of the distance between the eyes; moved further by a close-up, they get another


def find_eyes(frame: Array) -> dict[Eye, Region]:
    """Return the eye regions of the largest face; none without a face."""
    for zoom, least_logit, least_span in _SEARCHES:
        for candidate in sorted(_candidates(frame, zoom), key=lambda eyes: -abs(eyes[1] - eyes[0])):
            eyes, logit = _check_up_close(frame, candidate)
            inside = all(0 <= eye.real < frame.shape[1] and 0 <= eye.imag < frame.shape[0] for eye in eyes)
            if logit > _DOUBTFUL and inside and abs(eyes[1] - eyes[0]) >= least_span:
                regions = regions_at(frame, *(Point(eye.real, eye.imag) for eye in eyes))
                if logit > least_logit or _shows_eyes(regions):
                    return regions
        if zoom * layout.FRAME_PIXELS >= max(frame.shape):
            break
    return {}


@cache
def _starter(name: str, network: Network) -> Runner:
    return onnx_runner(STARTERS / name, network)


def _run(image: Array) -> list[Array]:
    return _starter(FACE_DETECTOR, "face_detector")(image[None, None])


def _shows_eyes(regions: dict[Eye, Region]) -> bool:
    predictions = FacePredictor(_starter(Kind.FACE, "segmenter"))([region.image for region in regions.values()])
    return all((prediction.confidence or 0) > _CONFIDENT for prediction in predictions)


def _candidates(frame: Array, zoom: int) -> list[layout.EyePair]:
    whole = Window.around(frame)
    [maps], _ = _run(whole.cut(frame, zoom * layout.FRAME_PIXELS))
    heat = maps[0]
    peaks = np.flatnonzero((heat > _FAINTEST) & (heat == cv2.dilate(heat, np.ones((5, 5), np.uint8))))
    best = peaks[np.argsort(-heat.flat[peaks])[:_CANDIDATES]]
    return [layout.read_eyes(maps, cell, whole) for cell in best.tolist()]


def _check_up_close(frame: Array, eyes: layout.EyePair) -> tuple[layout.EyePair, float]:
    """Return the eyes as close-ups place them, and the logit that they belong to a face."""
    for _ in range(_MOST_CLOSE_UPS):
        before = eyes
        window = layout.face_window(*eyes)
        [maps], [[logit]] = _run(window.cut(frame, layout.FACE_PIXELS))
        eyes = layout.read_eyes(maps, int(maps[0].argmax()), window)
        if max(abs(eyes[0] - before[0]), abs(eyes[1] - before[1])) < _SETTLED * abs(eyes[1] - eyes[0]):
            return eyes, float(logit)
    return eyes, -math.inf
