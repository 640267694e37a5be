"""Trains the three starters, on rendered frames alone."""

from collections.abc import Callable
from pathlib import Path

import torch

from ml.course import Course, Recipe
from ml.fast import layout
from ml.fast.train import LEARNERS
from ml.finder.layout import FRAME_PIXELS
from ml.finder.learner import FinderLearner
from ml.habit import Habit, write_habit
from ml.pupil import Kind
from ml.render.faces import random_scene
from ml.render.lazy import RENDERERS, Rendered
from ml.training import fit
from ml.weights import WEIGHTS_FILE, store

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
