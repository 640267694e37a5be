"""DeepPupil Net's tables 1 to 3 and figure 4, with `deeppupil` as users get it: BioID, and MUCT and GI4E if given."""

import tempfile
from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np

from benchmarks.papers.study import LabelledImage, frames_of, print_table, run_all, study_arguments, with_interval
from benchmarks.truth import unseen_subjects
from ml.config import TrainConfig
from ml.data.samples import Sample
from ml.data.splits import assign_folds
from ml.inference.prediction import pupils_of
from ml.metrics.scores import FACE_THRESHOLDS, worst_eye_error
from ml.models.face_detector.detector import find_eyes
from ml.models.registry import ARCHITECTURES
from ml.pupil import Array, Kind
from ml.recipes.calibrated import train_and_calibrate

FOLDS = 5
Errors = list[tuple[str, float]]  # a face's subject, and its worst eye's error
Split = tuple[Sequence[LabelledImage], Sequence[LabelledImage]]


def main() -> None:
    parser = study_arguments(__doc__, steps=640)
    parser.add_argument("--muct", type=Path, help="the folder with muct76-opencv.csv and the images")
    parser.add_argument("--gi4e", type=Path, help="the folder with image_labels.txt and the images")
    parser.add_argument("--curve", type=Path, help="where to draw accuracy against error")
    options = parser.parse_args()

    faces = open_eyed(frames_of(options.data / "bioid.zip"))
    muct = _detected(open_eyed(frames_of(options.muct))) if options.muct else []
    gi4e = _detected(open_eyed(frames_of(options.gi4e))) if options.gi4e else []
    rows: dict[str, list[Split]] = {
        "BioID, random folds": at_random(_detected(faces)),
        "BioID, by subject": _by_subject(faces),
        "MUCT, random folds": at_random(muct) if muct else [],
        "GI4E, random folds": at_random(gi4e) if gi4e else [],
        "Trained on MUCT, tested on GI4E": [(muct, gi4e)] if muct and gi4e else [],
    }
    runs = {
        f"{name} {fold}": partial(_errors, *split, options.steps)
        for name, splits in rows.items()
        for fold, split in enumerate(splits)
    }
    results = run_all(runs, options)
    errors = {
        name: [e for fold in range(len(splits)) for e in results[f"{name} {fold}"]] for name, splits in rows.items()
    }
    unseen = unseen_subjects(face.subject for face in faces)
    errors["BioID, by subject, the unseen ones"] = [e for e in errors["BioID, by subject"] if e[0] in unseen]
    print_errors(f"{options.steps} steps a fold", errors)
    if options.curve:
        _draw({name: errors[name] for name in rows if errors[name]}, options.curve)


def print_errors(title: str, errors: dict[str, Errors]) -> None:
    header = ["", "Faces", *(f"e <= {limit}" for limit in FACE_THRESHOLDS)]
    print_table(title, header, ([name, *_cells(found)] for name, found in errors.items()))


def open_eyed(faces: Sequence[LabelledImage]) -> list[LabelledImage]:
    return [face for face in faces if worst_eye_error(face.pupils, {}) is not None]


def _detected(faces: Sequence[LabelledImage]) -> list[LabelledImage]:
    return [face for face in faces if find_eyes(face.image)]


def at_random(faces: Sequence[LabelledImage]) -> list[Split]:
    return _splits(faces, np.random.default_rng(0).permutation(len(faces)) % FOLDS)


def _by_subject(faces: Sequence[LabelledImage]) -> list[Split]:
    sizes = Counter(face.subject for face in faces)
    folds = assign_folds({subject: Counter(faces=size) for subject, size in sizes.items()}, FOLDS)
    return _splits(faces, np.array([folds[face.subject] for face in faces]))


def _splits(faces: Sequence[LabelledImage], folds: Array) -> list[Split]:
    def chosen(mask: Array) -> list[LabelledImage]:
        return [faces[i] for i in np.flatnonzero(mask).tolist()]

    return [(chosen(folds != fold), chosen(folds == fold)) for fold in range(FOLDS)]


def _errors(train_set: Sequence[LabelledImage], test_set: Sequence[LabelledImage], steps: int) -> Errors:
    samples = [Sample(face.image.view, face.pupils, face.subject, time) for time, face in enumerate(train_set)]
    with tempfile.TemporaryDirectory() as folder:
        train_and_calibrate(ARCHITECTURES["deeppupil"], samples, Path(folder), TrainConfig(Kind.FACE, steps))
        model = ARCHITECTURES["deeppupil"].load(Path(folder), Kind.FACE)
    return [(face.subject, worst_eye_error(face.pupils, pupils_of(model([face.image])[0])) or 0) for face in test_set]


def _cells(errors: Errors) -> list[object]:
    if not errors:
        return ["not run", *("" for _ in FACE_THRESHOLDS)]
    subjects, values = zip(*errors, strict=True)
    return [len(errors), *(with_interval(100.0 * (np.array(values) <= limit), subjects) for limit in FACE_THRESHOLDS)]


def _draw(curves: dict[str, Errors], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((7, 3.6), layout="constrained")
    limits = np.linspace(0, 0.1, 101)
    axes = figure.subplots()
    for (name, errors), style in zip(curves.items(), cycle(["-", "--", ":", "-."])):
        axes.plot(limits, [100 * np.mean([e <= limit for _, e in errors]) for limit in limits], style, label=name)
    axes.set(xlabel="Worst eye's error, in distances between the eyes", ylabel="Faces within it (%)", xlim=(0, 0.1))
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path)


if __name__ == "__main__":
    main()
