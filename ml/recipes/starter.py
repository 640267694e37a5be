"""Trains the three starters, on rendered frames alone."""

from collections.abc import Callable
from pathlib import Path

import torch

from ml.config import Course, Recipe
from ml.inference.calibration import Habit, write_habit
from ml.models.face_detector.layout import FRAME_PIXELS
from ml.models.face_detector.learner import FinderLearner
from ml.models.fast import layout
from ml.models.fast.train import LEARNERS
from ml.pupil import Kind
from ml.synthetic.faces import random_scene
from ml.synthetic.lazy import RENDERERS, Rendered
from ml.training.checkpoints import WEIGHTS_FILE, store
from ml.training.loop import fit

STEPS = {"eye": 12_000, "face": 6_000, "finder": 5_000}
_FRAMES_PER_STEP = 3  # Each is seen about ten times, never twice alike.
_RECIPE = Recipe(5e-3)


def train_starter(part: str, folder: Path, steps: int, progress: Callable[[float], None]) -> None:
    torch.manual_seed(0)
    course, count = Course(Kind.EYE if part == "eye" else Kind.FACE, steps, progress=progress), _FRAMES_PER_STEP * steps
    if part == "finder":
        fit(finder := FinderLearner(), Rendered(random_scene, count), _RECIPE, course)
        store(finder, folder, {"finder": (FRAME_PIXELS, FRAME_PIXELS)}, any_size=True)
        (folder / WEIGHTS_FILE).unlink()  # Nothing trains on from it.
    else:
        fit(learner := LEARNERS[course.kind](), Rendered(RENDERERS[course.kind], count), _RECIPE, course)
        store(learner, folder, layout.NETWORKS[course.kind])
        write_habit(folder, Habit(edge_share=float(course.kind == Kind.EYE)))
