"""Each paper's own recipe, with nothing of ours: no learned face detector, rendered eyes, calibration or edge fit.

DeepPupil Net runs on BioID by its paper's protocol. ResDenseDilateNet learns at 320 pixels from the masks of
nir-22k's development subjects for `--steps`, and is tested on those of the unseen ones.
"""

import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from benchmarks.papers import deeppupil, resdensedilate
from benchmarks.papers.study import LabelledImage, frames_of, run_all, study_arguments
from benchmarks.truth import unseen_subjects
from ml.config import TrainConfig
from ml.data.samples import EyeDataset, Sample
from ml.inference.calibration import Calibration
from ml.inference.faces import find_eyes_by_cascade
from ml.inference.runners import onnx_runner
from ml.metrics.scores import compare_areas, worst_eye_error
from ml.models.deeppupil import predictor as deeppupil_predictor
from ml.models.deeppupil.train import TRAINER as DEEPPUPIL
from ml.models.resdensedilate import predictor as resdensedilate_predictor
from ml.models.resdensedilate.train import TRAINER as RESDENSEDILATE
from ml.pupil import Example, Eye, Kind


def main() -> None:
    parser = study_arguments(__doc__, steps=600)
    parser.add_argument("paper", choices=["deeppupil", "resdensedilate"])
    options = parser.parse_args()
    if options.paper == "deeppupil":
        faces = deeppupil.open_eyed(frames_of(options.data / "bioid.zip"))
        splits = deeppupil.at_random([face for face in faces if find_eyes_by_cascade(face.image)])
        runs = {f"deeppupil-paper {fold}": partial(_face_errors, *split) for fold, split in enumerate(splits)}
        errors = [error for fold in run_all(runs, options).values() for error in fold]
        deeppupil.print_errors(f"Of {len(faces)} faces with open eyes, those that the cascade finds", {"BioID": errors})
    else:
        frames = [f for f in frames_of(options.data / "nir-22k.zip") if f.pupils and f.pupils[Eye.ONLY].contour]
        run = partial(_mask_scores, frames, unseen_subjects(frame.subject for frame in frames), options.steps)
        [scores] = run_all({"resdensedilate-paper": run}, options).values()
        resdensedilate.print_scores(f"{options.steps} steps of 64 images", scores)


def _face_errors(train_set: Sequence[LabelledImage], test_set: Sequence[LabelledImage]) -> deeppupil.Errors:
    samples = [Sample(face.image.view, face.pupils, face.subject, time) for time, face in enumerate(train_set)]
    examples = EyeDataset(samples, Calibration(), find_eyes_by_cascade)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        DEEPPUPIL.train(examples, folder, TrainConfig(Kind.FACE, steps=1), DEEPPUPIL.presets["paper"], None)
        model = deeppupil_predictor.load(folder, Kind.FACE, partial(onnx_runner, folder))
    errors = []
    for face in test_set:
        regions = find_eyes_by_cascade(face.image)
        found = zip(regions.items(), model([region.image for region in regions.values()]), strict=True)
        pupils = {eye: pupil.moved(region.left, region.top) for (eye, region), pupil in found}
        errors.append((face.subject, worst_eye_error(face.pupils, pupils) or 0))
    return errors


def _mask_scores(frames: Sequence[LabelledImage], unseen: set[str], steps: int) -> resdensedilate.Scores:
    examples = [Example(frame.image, frame.pupils[Eye.ONLY]) for frame in frames if frame.subject not in unseen]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        RESDENSEDILATE.train(examples, folder, TrainConfig(Kind.EYE, steps), RESDENSEDILATE.presets["paper"], None)
        model = resdensedilate_predictor.load(folder, Kind.EYE, partial(onnx_runner, folder))
    return [
        (frame.subject, *compared)
        for frame in frames
        if frame.subject in unseen and (compared := compare_areas(frame.pupils[Eye.ONLY], model([frame.image])[0]))
    ]


if __name__ == "__main__":
    main()
