"""Teaches the face detector the labelled faces that it misses or misplaces."""

import shutil
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from ml.config import FACE_DETECTOR, STARTERS, OptimizerConfig, TrainConfig, UnreadableFrameError
from ml.data.samples import Sample
from ml.geometry.levels import usable_levels
from ml.inference.model_folder import ModelFolder
from ml.models.face_detector import layout
from ml.models.face_detector.detector import DetectorSettings, LearnedFaceDetector, load_face_detector, own_detector
from ml.models.face_detector.learner import FaceDetectorLearner
from ml.pupil import Eye, Kind, Point, Pupil
from ml.synthetic.faces import Scene, random_scene
from ml.synthetic.lazy import Rendered
from ml.training.checkpoints import restore, store
from ml.training.loop import fit

_CHECKING_SHARE, _TRAINING_SHARE = 0.1, 0.45  # of the time left
_MOST_CHECKED = 5000  # frames
_MOST_MISSED, _MOST_FOUND = 300, 150  # frames to learn from
_MISPLACED = 0.25  # of the distance between the eyes; from nearer than this, the model of single eyes finds the pupil
_LEAST_SPAN = 4  # pixels; centres nearer each other than this are a slip
_SPAN_MARGIN = 0.75  # A face may be this much smaller than the smallest that is labelled.
_KEPT_SPAN, _KEPT_SIDE = 32, 1536  # Frames are shrunk until the eyes' distance or the longer side is this many pixels.
_LEAST_STEPS, _STEPS_PER_MISS, _MOST_STEPS = 80, 4, 400
_RECIPE = OptimizerConfig(2.5e-3, batch_size=16, replay_share=0.4)


@dataclass(frozen=True)
class LabelledFace:
    sample: Sample
    eyes: layout.EyePair
    found: layout.EyePair | None

    @property
    def is_missed(self) -> bool:
        return self.found is None or layout.distance(self.found, self.eyes) > _MISPLACED

    @property
    def direction(self) -> complex:
        """The unit vector from the right eye to the left."""
        return (self.eyes[1] - self.eyes[0]) / layout.span_of(self.eyes)


def train_face_detector(
    samples: Sequence[Sample], folder: Path, config: TrainConfig, start: Path | None = None
) -> None:
    """Give the model in `folder` a face detector of its own, if that finds more of the samples' faces.

    Otherwise it keeps the detector of the model at `start`, or the starter's.
    """
    if config.kind != Kind.FACE:
        return
    now, left = time.monotonic(), config.deadline - time.monotonic()
    # Progress is reported, so that a job can be stopped, but the rest of the training fills the bar.
    quiet = replace(config, progress=lambda _: config.progress(0))
    detector, inherited = load_face_detector(start), own_detector(start) if start else None
    faces = _check(detector, _corrected_first(samples), replace(quiet, deadline=now + _CHECKING_SHARE * left))
    faces = _without_mix_ups(faces)
    missed = [face for face in faces if face.is_missed][:_MOST_MISSED]
    found = [face for face in faces if not face.is_missed][:_MOST_FOUND]
    target = ModelFolder(folder / FACE_DETECTOR)
    if missed:
        weights = inherited.path if inherited and inherited.weights.exists() else STARTERS / FACE_DETECTOR
        _learn(missed, found, weights, target.path, replace(quiet, deadline=now + _TRAINING_SHARE * left))
        spans = [_SPAN_MARGIN * layout.span_of(face.eyes) for face in faces]
        target.write_settings(DetectorSettings(min(detector.settings.smallest_span, *spans)))
        learned = [face.sample for face in missed + found]
        after = _check(load_face_detector(folder), learned, replace(quiet, deadline=np.inf))
        if sum(face.is_missed for face in after) < len(missed):
            return
        shutil.rmtree(target.path)
    if inherited:
        shutil.copytree(inherited.path, target.path)


def _corrected_first(samples: Sequence[Sample]) -> list[Sample]:
    """Return the samples to check, in a fixed, shuffled order. Those whose proposal was accepted come last."""
    shuffled = (samples[i] for i in np.random.default_rng(0).permutation(len(samples)))
    return sorted(shuffled, key=lambda sample: len(sample.accepted))[:_MOST_CHECKED]


def _check(detector: LearnedFaceDetector, samples: Sequence[Sample], config: TrainConfig) -> list[LabelledFace]:
    """Run the detector on the samples in which both eyes are placed, until the deadline."""
    faces = []
    for sample in samples:
        if time.monotonic() > config.deadline:
            break
        config.progress(0)
        right, left = (sample.pupils.get(eye, Pupil()).place() for eye in (Eye.RIGHT, Eye.LEFT))
        if not right or not left or right.distance(left) < _LEAST_SPAN:
            continue
        try:
            found = detector.locate(usable_levels(sample.read()))
        except UnreadableFrameError:
            continue
        faces.append(LabelledFace(sample, (complex(*right), complex(*left)), found))
    return faces


def _without_mix_ups(faces: Sequence[LabelledFace]) -> list[LabelledFace]:
    """Leave out labels whose left and right are mixed up, which would teach that an upright face is upside down.

    Such a label points against the rest of its subject's, and the detector finds its eyes the other way round.
    """
    usual = defaultdict[str | None, complex](complex)
    for face in faces:
        usual[face.sample.subject] += face.direction
    return [
        face
        for face in faces
        if (face.direction * usual[face.sample.subject].conjugate()).real > 0
        or replace(face, eyes=(face.eyes[1], face.eyes[0])).is_missed
    ]


def _learn(
    missed: Sequence[LabelledFace], found: Sequence[LabelledFace], start: Path, folder: Path, config: TrainConfig
) -> None:
    """Train on the missed faces at least as often as on the found, among rendered scenes."""
    scenes = [_scene(face) for face in missed] * max(1, len(found) // len(missed)) + [_scene(face) for face in found]
    steps = min(_LEAST_STEPS + _STEPS_PER_MISS * len(missed), _MOST_STEPS, config.steps)
    learner = restore(FaceDetectorLearner(), start)
    fit(learner, scenes, _RECIPE, replace(config, steps=steps), Rendered(random_scene, 2 * steps))
    store(learner, folder, layout.NETWORKS, any_size=True)


def _scene(face: LabelledFace) -> Scene:
    frame = usable_levels(face.sample.read())
    scale = min(1, _KEPT_SPAN / layout.span_of(face.eyes), _KEPT_SIDE / max(frame.shape))
    small = cv2.resize(frame.astype(np.float32), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    image = cv2.normalize(small, small, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)

    def scaled(eye: complex) -> Point:
        return Point(eye.real, eye.imag).resized(scale, scale)

    right, left = (Pupil(centre=scaled(eye)) for eye in face.eyes)
    mistake = None
    # A near miss still shows the face, and must not be learned as no face.
    if face.found and abs(sum(face.found) - sum(face.eyes)) / 2 > layout.span_of(face.eyes):
        mistake = complex(*scaled(face.found[0])), complex(*scaled(face.found[1]))
    return Scene(image, [{Eye.RIGHT: right, Eye.LEFT: left}], mistake)
