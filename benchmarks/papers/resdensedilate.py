"""`resdensedilate` as users get it, with `fast` for the state, on the masks of nir-22k's unseen subjects.

There are two folds. Each tests on half of the unseen subjects, and learns from the other subjects.
"""

import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.papers.study import LabelledImage, frames_of, print_table, run_all, study_arguments, with_interval
from benchmarks.truth import unseen_subjects
from ml.config import TrainConfig
from ml.data.samples import Sample
from ml.inference.prediction import predict_stream
from ml.metrics.scores import GOOD_ERROR, compare_areas
from ml.models.registry import ARCHITECTURES
from ml.pupil import Eye, Kind
from ml.recipes.calibrated import train_and_calibrate

_MODEL = "resdensedilate"
Scores = list[tuple[str, float, float]]  # each frame's subject, error and overlap


def main() -> None:
    options = study_arguments(__doc__, steps=1200).parse_args()
    frames = [frame for frame in frames_of(options.data / "nir-22k.zip") if frame.pupils]
    unseen = sorted(unseen_subjects(frame.subject for frame in frames))
    runs = {f"{_MODEL} {fold}": partial(_fold, frames, unseen[fold::2], options.steps) for fold in range(2)}
    first, second = run_all(runs, options).values()
    print_scores(f"{options.steps} steps a fold", first + second)


def print_scores(title: str, scores: Scores) -> None:
    print_table(title, ["Frames", "good", "iou", "Mean error (%)", "Median"], [_cells(scores)])


def _fold(frames: Sequence[LabelledImage], held_out: Sequence[str], steps: int) -> Scores:
    samples = [Sample(f.image.view, f.pupils, f.subject, i) for i, f in enumerate(frames) if f.subject not in held_out]
    test_set = [frame for frame in frames if frame.subject in held_out and frame.pupils[Eye.ONLY].contour]
    with tempfile.TemporaryDirectory() as folder:
        train_and_calibrate(ARCHITECTURES[_MODEL], samples, Path(folder), TrainConfig(Kind.EYE, steps))
        model = ARCHITECTURES[_MODEL].load(Path(folder), Kind.EYE)
    return [
        (frame.subject, *compared)
        for frame, found in predict_stream(model, test_set, lambda frame: frame.image, cores=1)
        if (compared := compare_areas(frame.pupils[Eye.ONLY], found[Eye.ONLY].pupil))
    ]


def _cells(scores: Scores) -> list[object]:
    subjects = [subject for subject, _, _ in scores]
    errors, overlaps = np.array([score[1:] for score in scores]).T
    return [
        len(scores),
        with_interval(100.0 * (errors <= GOOD_ERROR), subjects),
        with_interval(overlaps, subjects, 3),
        with_interval(100 * errors, subjects, 2),
        f"{100 * np.median(errors):.2f}",
    ]


if __name__ == "__main__":
    main()
