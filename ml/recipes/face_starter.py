"""Trains the starter's two networks for faces, on rendered frames alone, and stores them in 8-bit integers."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from ml.config import OptimizerConfig, TrainConfig
from ml.geometry.window import Window, cut_all
from ml.inference.calibration import Calibration, write_calibration
from ml.models.face_detector import layout as detector_layout
from ml.models.face_detector.learner import FaceDetectorLearner
from ml.models.fast_face import layout as segmenter_layout
from ml.models.fast_face.learner import FaceLearner
from ml.pupil import Example
from ml.synthetic.faces import Scene, random_face_eye, random_scene
from ml.synthetic.lazy import Rendered
from ml.training.checkpoints import store
from ml.training.loop import fit
from ml.training.quantisation import quantise

_FRAMES_PER_STEP = 3  # Each is seen about ten times, never twice alike.
_TYPICAL_FRAMES = 96  # that show what range each layer's integers must span
_DETECTOR_RECIPE = OptimizerConfig(5e-3)
_SEGMENTER_RECIPE = OptimizerConfig(4e-3, optimiser="muon", weight_decay=0.05)


def train_detector(folder: Path, config: TrainConfig) -> None:
    scenes = Rendered(random_scene, _FRAMES_PER_STEP * config.steps)
    fit(learner := FaceDetectorLearner(), scenes, _DETECTOR_RECIPE, config)
    _store_detector(learner, folder, scenes)


def train_segmenter(folder: Path, config: TrainConfig) -> None:
    eyes = Rendered(random_face_eye, _FRAMES_PER_STEP * config.steps)
    fit(learner := FaceLearner(), eyes, _SEGMENTER_RECIPE, config)
    _store_segmenter(learner, folder, eyes)


def _store_detector(learner: FaceDetectorLearner, folder: Path, scenes: Sequence[Scene]) -> None:
    store(learner, folder, detector_layout.NETWORKS, any_size=True)
    views = [(scene.image, Window.around(scene.image)) for scene in islice(scenes, _TYPICAL_FRAMES)]
    quantise(folder, "face_detector", cut_all(views, detector_layout.FRAME_PIXELS))


def _store_segmenter(learner: FaceLearner, folder: Path, eyes: Sequence[Example]) -> None:
    store(learner, folder, segmenter_layout.NETWORKS)
    views = [(eye.image, segmenter_layout.face_crop(eye.image, eye.margin)) for eye in islice(eyes, _TYPICAL_FRAMES)]
    quantise(folder, "segmenter", cut_all(views, segmenter_layout.CROP_PIXELS))
    write_calibration(folder, Calibration())
