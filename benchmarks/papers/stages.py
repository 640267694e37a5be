"""DeepPupil Net's table 4: the number of stages, on BioID's random folds.

The bare network, on the cascade's regions, without rendered eyes or a measured offset.
"""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.papers.deeppupil import Errors, at_random, open_eyed, print_errors
from benchmarks.papers.study import LabelledImage, frames_of, run_all, study_arguments
from ml.config import TrainConfig
from ml.data.samples import eye_example
from ml.inference.faces import find_eyes_by_cascade
from ml.inference.runners import onnx_runner
from ml.metrics.scores import worst_eye_error
from ml.models.deeppupil import predictor
from ml.models.deeppupil.settings import PRESETS
from ml.models.deeppupil.train import train
from ml.models.face_detector.detector import find_eyes
from ml.pupil import Kind

_STAGES = (2, 3, 4)


def main() -> None:
    parser = study_arguments(__doc__, steps=500)
    parser.add_argument("--folds", type=int, default=2, help="how many of the five")
    options = parser.parse_args()
    faces = [face for face in open_eyed(frames_of(options.data / "bioid.zip")) if find_eyes_by_cascade(face.image)]
    splits = list(enumerate(at_random(faces)[: options.folds]))
    runs = {f"T = {t} {fold}": partial(_errors, t, *split, options.steps) for t in _STAGES for fold, split in splits}
    results = run_all(runs, options)
    errors = {f"T = {t}": [e for fold, _ in splits for e in results[f"T = {t} {fold}"]] for t in _STAGES}
    print_errors(f"{options.steps} steps a fold", errors)


def _errors(stages: int, train_set: Sequence[LabelledImage], test_set: Sequence[LabelledImage], steps: int) -> Errors:
    examples = [
        e for face in train_set for eye in face.pupils if (e := eye_example(face.image, face.pupils, eye, find_eyes))
    ]
    settings = replace(PRESETS["default"], stages=stages, replay=False)
    with tempfile.TemporaryDirectory() as folder:
        train(examples, Path(folder), TrainConfig(Kind.FACE, steps), settings, None)
        model = predictor.load(Path(folder), Kind.FACE, partial(onnx_runner, Path(folder)))
    errors = []
    for face in test_set:
        found = {eye: model([r.image])[0].moved(r.left, r.top) for eye, r in find_eyes_by_cascade(face.image).items()}
        errors.append((face.subject, worst_eye_error(face.pupils, found) or 0))
    return errors


if __name__ == "__main__":
    main()
