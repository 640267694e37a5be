"""DeepPupil Net's time for both eyes of a face, and what the Contour Centering Loss adds to a training step."""

import argparse
import tempfile
import time
import timeit
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from benchmarks.papers.mask_experiments import MASK_ALONE, covered_eyes
from benchmarks.papers.study import print_table
from ml.config import STARTERS, TrainConfig
from ml.data.samples import eye_example
from ml.inference.prediction import Proposer, predict_stream
from ml.inference.priors import Prior
from ml.inference.runners import onnx_runner
from ml.models.completion import CompletedModel
from ml.models.deeppupil import predictor, train
from ml.models.deeppupil.settings import PRESETS
from ml.models.face_detector.detector import find_eyes
from ml.models.registry import ARCHITECTURES, DEFAULT_MODEL
from ml.models.resdensedilate.train import MaskLearner
from ml.pupil import Array, Kind, Prediction
from ml.synthetic.faces import random_face
from ml.training.loop import fit


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    torch.set_num_threads(1)
    header = ["T", "Parameters", "One face, one core", "Each of many, two cores", "The same with `fast`"]
    print_table("Both eyes, the face step apart", header, map(_eyes, (2, 3, 4)))
    print_table("A training step on one thread", ["Mask alone", "With the Contour Centering Loss", "Added"], [_steps()])


def _eyes(stages: int) -> list[object]:
    faces = [random_face(seed, 384, 286) for seed in range(16)]
    examples = [
        example for image, labels in faces for eye in labels if (example := eye_example(image, labels, eye, find_eyes))
    ]
    with tempfile.TemporaryDirectory() as folder:
        settings = replace(PRESETS["default"], stages=stages)
        train.train(examples, Path(folder), TrainConfig(Kind.FACE, 20), settings, None)
        model = predictor.load(Path(folder), Kind.FACE, partial(onnx_runner, Path(folder)))
        weights = train.load(Path(folder), Kind.FACE).parameters()
    frame = faces[0][0]
    fast = ARCHITECTURES[DEFAULT_MODEL].load(STARTERS / Kind.FACE, Kind.FACE)
    regions = fast.find_eyes(frame)
    whole = replace(fast, eye_model=CompletedModel(model, fast.eye_model), find_eyes=lambda _: regions)
    alone = replace(whole, eye_model=_Alone(model, fast.eye_model))

    def per_face(work: Callable[[], object], faces: int, repeats: int) -> str:
        return f"{1000 * np.median(timeit.repeat(work, number=1, repeat=repeats)) / faces:.1f} ms"

    def many(proposer: Proposer) -> str:
        return per_face(lambda: list(predict_stream(proposer, range(128), lambda _: frame, cores=2)), 128, 3)

    size = f"{sum(weight.numel() for weight in weights) / 1e6:.2f}M"
    return [stages, size, per_face(lambda: alone([frame]), 1, 60), many(alone), many(whole)]


class _Alone(CompletedModel):
    def __call__(self, images: Sequence[Array], priors: Sequence[Prior | None] = ()) -> list[Prediction]:
        return [Prediction(pupil, 1) for pupil in self.partial(images)]


def _steps() -> list[object]:
    """Time steps with and without the loss alternately, once there are contours, so both meet the same machine."""
    examples = covered_eyes(range(200))
    learner = MaskLearner(MASK_ALONE)
    fit(learner, examples, MASK_ALONE.recipe, TrainConfig(Kind.EYE, 60))
    starts: list[float] = []

    def alternate(_: float) -> None:
        learner.settings = replace(MASK_ALONE, centring_from=0) if len(starts) % 2 else MASK_ALONE
        starts.append(time.perf_counter())

    gentle = replace(MASK_ALONE.recipe, learning_rate=2e-4)
    fit(learner, examples, gentle, TrainConfig(Kind.EYE, 61, progress=alternate))
    plain, centring = 1000 * np.median(np.diff(starts).reshape(-1, 2), axis=0)
    return [f"{plain:.0f} ms", f"{centring:.0f} ms", f"{100 * (centring / plain - 1):.1f}%"]


if __name__ == "__main__":
    main()
