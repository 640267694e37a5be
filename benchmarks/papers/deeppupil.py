"""DeepPupil Net's tables 1 to 4 and its figure 4: BioID, the number of stages, and MUCT and GI4E if given."""

import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.papers import face_sets
from benchmarks.papers.study import Labelled, frames_of, print_table, run_all, study_arguments, with_interval
from benchmarks.truth import unseen_subjects
from ml.course import Course
from ml.deeppupil import predictor
from ml.deeppupil.settings import PRESETS, Settings
from ml.deeppupil.train import train
from ml.faces import eye_example, find_eyes
from ml.folds import assign_folds
from ml.metrics import FACE_THRESHOLDS, worst_eye_error
from ml.pupil import Array, Kind

FOLDS = 5
DEFAULT = PRESETS["default"]
Errors = list[tuple[str, float]]  # a face's subject, and its worst eye's error
Split = tuple[Sequence[Labelled], Sequence[Labelled]]


def main() -> None:
    parser = study_arguments(__doc__, steps=500)
    parser.add_argument("--muct", type=Path, help="the folder with muct76-opencv.csv and the images")
    parser.add_argument("--gi4e", type=Path, help="the folder with image_labels.txt and the images")
    parser.add_argument(
        "--paper-folds", type=int, default=1, help="how many of the five to run with the paper's recipe"
    )
    parser.add_argument("--curve", type=Path, help="where to draw accuracy against error")
    options = parser.parse_args()

    faces = _open_eyed(frames_of(options.data / "bioid.zip"))
    random = _at_random(_found(faces))
    rows: dict[str, tuple[Settings, list[Split]]] = {
        "BioID, random folds": (DEFAULT, random),
        "BioID, by subject": (DEFAULT, _by_subject(faces)),
        "BioID, random folds, T = 2": (replace(DEFAULT, stages=2), random),
        "BioID, random folds, T = 4": (replace(DEFAULT, stages=4), random),
        "BioID, random folds, the paper's recipe": (PRESETS["paper"], random[: options.paper_folds]),
    }
    muct = _found(face_sets.muct(options.muct)) if options.muct else []
    gi4e = _found(face_sets.gi4e(options.gi4e)) if options.gi4e else []
    rows["MUCT, random folds"] = DEFAULT, _at_random(muct) if muct else []
    rows["GI4E, random folds"] = DEFAULT, _at_random(gi4e) if gi4e else []
    rows["Trained on MUCT, tested on GI4E"] = DEFAULT, [(muct, gi4e)] if muct and gi4e else []

    runs: dict[str, Callable[[], Errors]] = {
        f"{name} {fold}": partial(_errors, settings, *split, options.steps)
        for name, (settings, splits) in rows.items()
        for fold, split in enumerate(splits)
    }
    results = run_all(runs, options)
    errors = {name: [e for fold in range(len(rows[name][1])) for e in results[f"{name} {fold}"]] for name in rows}
    unseen = unseen_subjects(face.subject for face in faces)
    errors["BioID, by subject, those unseen in development"] = [
        e for e in errors["BioID, by subject"] if e[0] in unseen
    ]
    errors["BioID, the default recipe on the same folds as the paper's"] = [
        e for fold in range(options.paper_folds) for e in results[f"BioID, random folds {fold}"]
    ]
    header = ["", "Faces", *(f"e <= {limit}" for limit in FACE_THRESHOLDS)]
    print_table(f"{options.steps} steps a fold", header, ([name, *_cells(found)] for name, found in errors.items()))
    if options.curve:
        _draw({name: errors[name] for name in rows if errors[name]}, options.curve)


def _open_eyed(faces: Sequence[Labelled]) -> list[Labelled]:
    return [face for face in faces if worst_eye_error(face.pupils, {}) is not None]


def _found(faces: Sequence[Labelled]) -> list[Labelled]:
    return [face for face in faces if find_eyes(face.image)]


def _at_random(faces: Sequence[Labelled]) -> list[Split]:
    return _splits(faces, np.random.default_rng(0).permutation(len(faces)) % FOLDS)


def _by_subject(faces: Sequence[Labelled]) -> list[Split]:
    sizes = Counter(face.subject for face in faces)
    folds = assign_folds({subject: Counter(faces=size) for subject, size in sizes.items()}, FOLDS)
    return _splits(faces, np.array([folds[face.subject] for face in faces]))


def _splits(faces: Sequence[Labelled], folds: Array) -> list[Split]:
    def chosen(mask: Array) -> list[Labelled]:
        return [faces[i] for i in np.flatnonzero(mask).tolist()]

    return [(chosen(folds != fold), chosen(folds == fold)) for fold in range(FOLDS)]


def _errors(settings: Settings, taught: Sequence[Labelled], tested: Sequence[Labelled], steps: int) -> Errors:
    examples = [e for face in taught for eye in face.pupils if (e := eye_example(face.image, face.pupils, eye))]
    with tempfile.TemporaryDirectory() as folder:
        train(examples, Path(folder), Course(Kind.FACE, steps), settings)
        model = predictor.load(Path(folder))
    errors = []
    for face in tested:
        regions = find_eyes(face.image)
        found = {eye: model([r.image])[0].moved(r.left, r.top) for eye, r in regions.items()}
        errors.append((face.subject, worst_eye_error(face.pupils, found) or 0))
    return errors


def _cells(errors: Errors) -> list[object]:
    if not errors:
        return ["not run", *[""] * len(FACE_THRESHOLDS)]
    subjects, values = zip(*errors, strict=True)
    return [len(errors), *(with_interval(100.0 * (np.array(values) <= limit), subjects) for limit in FACE_THRESHOLDS)]


def _draw(curves: dict[str, Errors], path: Path) -> None:
    from matplotlib.figure import Figure

    figure, limits = Figure((7, 3.6), layout="constrained"), np.linspace(0, 0.1, 101)
    axes = figure.subplots()
    for (name, errors), style in zip(curves.items(), ["-", "--", ":", "-."] * 2, strict=False):
        axes.plot(limits, [100 * np.mean([e <= limit for _, e in errors]) for limit in limits], style, label=name)
    axes.set(xlabel="Worst eye's error, in distances between the eyes", ylabel="Faces within it (%)", xlim=(0, 0.1))
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path)


if __name__ == "__main__":
    main()
