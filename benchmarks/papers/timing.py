"""DeepPupil Net's time for both eyes of a face, and what the Contour Centering Loss adds to a training step."""

import argparse
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from benchmarks.papers.mask_trials import MASK_ALONE, covered_eyes
from benchmarks.papers.study import print_table
from ml.completion import Completed
from ml.course import Course
from ml.deeppupil import predictor, train
from ml.deeppupil.settings import PRESETS
from ml.faces import eye_example, find_eyes
from ml.pupil import Array, Kind
from ml.registry import ARCHITECTURES, DEFAULT_MODEL, STARTER
from ml.render.faces import random_face
from ml.resdensedilate.learner import MaskLearner
from ml.training import fit


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    torch.set_num_threads(1)
    print_table(
        "Both eyes, one on each of two threads",
        ["T", "Parameters", "Median", "95th", "With `fast`"],
        map(_eyes, (2, 3, 4)),
    )
    print_table("A training step on one thread", ["Mask alone", "With the Contour Centering Loss", "Added"], [_steps()])


def _eyes(stages: int) -> list[object]:
    faces = [random_face(seed, 384, 286) for seed in range(20)]
    pairs = [[[region.image] for region in find_eyes(image).values()] for image, _ in faces]
    examples = [example for image, labels in faces for eye in labels if (example := eye_example(image, labels, eye))]
    with tempfile.TemporaryDirectory() as folder:
        train.train(examples, Path(folder), Course(Kind.FACE, 30), replace(PRESETS["default"], stages=stages))
        model, weights = predictor.load(Path(folder)), train.load(Path(folder)).parameters()
    whole = Completed(model, ARCHITECTURES[DEFAULT_MODEL].load(STARTER))

    def times(run: Callable[[list[Array]], object]) -> Array:
        ends = [time.perf_counter()]
        with ThreadPoolExecutor(2) as pool:
            for pair in filter(None, pairs * 15):
                list(pool.map(run, pair))
                ends.append(time.perf_counter())
        return 1000 * np.diff(ends)

    own = times(model)
    figures = np.median(own), np.percentile(own, 95), np.median(times(whole))
    return [stages, f"{sum(w.numel() for w in weights) / 1e6:.2f}M", *(f"{figure:.1f} ms" for figure in figures)]


def _steps() -> list[object]:
    """Steps take turns with and without the loss, once there are contours, so both meet the same machine."""
    examples, learner = covered_eyes(range(200)), MaskLearner(MASK_ALONE)
    fit(learner, examples, MASK_ALONE.recipe, Course(Kind.EYE, 60))
    starts: list[float] = []

    def take_turns(_: float) -> None:
        learner.settings = replace(MASK_ALONE, centring_from=0) if len(starts) % 2 else MASK_ALONE
        starts.append(time.perf_counter())

    fit(learner, examples, replace(MASK_ALONE.recipe, learning_rate=2e-4), Course(Kind.EYE, 61, progress=take_turns))
    plain, centring = 1000 * np.median(np.diff(starts).reshape(-1, 2), axis=0)
    return [f"{plain:.0f} ms", f"{centring:.0f} ms", f"{100 * (centring / plain - 1):.1f}%"]


if __name__ == "__main__":
    main()
