"""From labelled frames to a finished model: trained, validated on labels that it has not seen, and calibrated.

Of many labels, some are held out. Of a few, none can be spared and a share would tell nothing, so they are
cross-validated. Either way the model then learns them all, or some corrections would never be put to use.
"""

import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from ml.config import STARTERS, NothingToLearnError, TrainConfig
from ml.data.samples import EyeDataset, Sample
from ml.data.splits import FEW_FRAMES, FEWEST_FRAMES, cross_validation_folds, hold_out
from ml.inference.calibration import Calibration, write_calibration
from ml.inference.model_folder import ModelFolder
from ml.inference.prediction import Proposal, Proposer
from ml.models.face_detector.detector import find_eyes
from ml.models.registry import ARCHITECTURES, DEFAULT_MODEL, Architecture
from ml.pupil import Kind
from ml.recipes.calibrating import (
    fit_confidence,
    fit_position,
    initial_calibration,
    is_placed,
    predict_samples,
    with_caution,
)
from ml.training.averaging import average_weights

_TRIAL_SHARE, _FOLDS_SHARE = 0.8, 0.5  # of the steps, taken before the model has all the labels
_MOST_VALIDATION, _MOST_CALIBRATION = 400, 100  # frames
_LEAST_PREDICTED = 0.1  # of those, however short the time
_PREDICTING_SHARE = 0.2  # of a time limit
_PASSES = 3  # in which each of those frames is read or predicted
_TIMED_FRAMES = 8
_LONGEST_WAIT = 1.0  # seconds; a longer one was for the disk
_FINAL_SAVING = 3  # times as long as a trial's, which is not quantised
_PAPER_SECONDS_PER_FRAME = 0.02  # A paper's model cannot be timed before it is trained.
_EDGE_ADVANTAGE = 0.8  # The network knows the calibration frames, so it must win clearly to do without the edge.


@dataclass(frozen=True)
class TrainResult:
    steps: int  # If the time allowed none, there is no model.
    validation: list[Sample]  # none, if there are too few labels
    proposals: list[Proposal]  # for those, each by a model that had not learned it
    is_cross_validated: bool


def train_and_calibrate(
    architecture: Architecture,
    samples: Sequence[Sample],
    folder: Path,
    config: TrainConfig,
    known: Collection[int] = (),
    start: Path | None = None,
) -> TrainResult:
    """Train a model, and validate it: if possible on samples whose times are not `known` to the incumbent.

    `start` is a paper's model of the same architecture to go on from. `fast` begins from `config.base`.
    """
    deadline = config.deadline - _import_trainer(architecture)
    if time.monotonic() >= deadline:
        return TrainResult(0, [], [], is_cross_validated=False)
    steps = min(config.steps, architecture.steps_for(sum(len(sample.pupils) for sample in samples)))
    run = _Run(architecture, replace(config, steps=steps, deadline=deadline), start)
    base = ARCHITECTURES[DEFAULT_MODEL].load(config.base or STARTERS / config.kind, config.kind)
    recipe = _train_on_few if sum(not sample.is_inherited for sample in samples) < FEW_FRAMES else _train_on_many
    return recipe(run, base, samples, folder, known)


def _import_trainer(architecture: Architecture) -> float:
    """Import now what the first phase would otherwise pay for alone. Return the seconds spent waiting for a core.

    On a busy machine, the work that follows the training will wait about as long.
    """
    started, worked = time.monotonic(), time.process_time()
    for module in (f"{architecture.package}.train", "onnx"):
        import_module(module)
    waited = time.monotonic() - started - (time.process_time() - worked)
    return min(max(waited, 0), _LONGEST_WAIT)


@dataclass
class _Run:
    """A training's phases, which share its steps and its time."""

    architecture: Architecture
    config: TrainConfig
    start: Path | None
    initial: Calibration = field(default_factory=Calibration)
    steps: int = 0
    done: float = 0  # the share of the run that lies behind
    closing_seconds: float = 0  # that saving and comparing will take, on this machine and under its load

    def train(
        self, samples: Sequence[Sample], folder: Path, until: float, resume: Path | None = None, reserve: float = 0
    ) -> None:
        """Train until this share of the run is done, but for `reserve` seconds."""
        phase = replace(self.config.phase(self.done, until, reserve), is_trial=until < 1)
        last_step = time.monotonic()

        def progress(done: float) -> None:
            nonlocal last_step
            last_step = time.monotonic()
            phase.progress(done)

        if self.config.kind == Kind.FACE and not self.architecture.by_cascade:
            from ml.recipes.face_detector import train_face_detector  # It loads torch, which the web process must not.

            train_face_detector(samples, folder, phase, resume or self.start or self.config.base)
        examples = EyeDataset(samples, self.initial, find_eyes)
        self.steps += self.architecture.train(examples, folder, replace(phase, progress=progress), resume or self.start)
        self.done, self.closing_seconds = until, _FINAL_SAVING * (time.monotonic() - last_step)

    def finish(self, samples: Sequence[Sample], folder: Path, resume: Path | None) -> None:
        """Train on all the samples. If no step was or can be taken, save no model either."""
        if self.steps or time.monotonic() + self.closing_seconds < self.config.deadline:
            self.train(samples, folder, 1, resume, self.closing_seconds)

    def load(self, folder: Path) -> Proposer:
        return self.architecture.load(folder, self.config.kind, gpu=True)

    @contextmanager
    def validating(self) -> Iterator[None]:
        """Keep back as much time as this takes, for the incumbent to do the same after the training."""
        started = time.monotonic()
        yield
        self.closing_seconds += time.monotonic() - started


def _train_on_few(
    run: _Run, base: Proposer, samples: Sequence[Sample], folder: Path, known: Collection[int]
) -> TrainResult:
    if not samples:
        raise NothingToLearnError("no labelled frame is left to learn from. Label frames of other subjects.")
    new = [replace(sample, read=cache(sample.read)) for sample in samples if not sample.is_inherited]
    new = [sample for sample in new if sample.is_readable()]
    if not (samples := [*new, *(sample for sample in samples if sample.is_inherited)]):
        raise NothingToLearnError("none of its labelled frames can be read.")
    run.initial, _ = initial_calibration(base, _at_most(list(filter(is_placed, samples)), _MOST_CALIBRATION))
    folds = cross_validation_folds([sample.subject for sample in new], [sample.time for sample in new], known)
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder) as scratch:
        trials = _train_folds(run, samples, folds, Path(scratch))
        models = [(run.load(path), held) for path, held in trials.items()]
        validation = [sample for _, held in models for sample in held]

        def predict(calibration: Calibration) -> list[Proposal]:
            return [proposal for model, held in models for proposal in predict_samples(model, held, calibration)]

        calibration = fit_position(predict, validation, run.initial)
        with run.validating():
            proposals = predict(calibration)
        calibration = with_caution(fit_confidence(calibration, validation, proposals), run.initial)
        run.finish(samples, folder, _merged(run.architecture, list(trials)))
    ModelFolder(folder).write_training_ids(sample.time for sample in samples)
    write_calibration(folder, calibration)
    if len(validation) < FEWEST_FRAMES:
        validation, proposals = [], []
    return TrainResult(run.steps, validation, proposals, is_cross_validated=len(trials) > 1)


def _train_folds(
    run: _Run, samples: Sequence[Sample], folds: Sequence[set[int]], scratch: Path
) -> dict[Path, list[Sample]]:
    """Train a model without each fold, and return its folder with the samples that it has not seen."""
    trials = {}
    for number, fold in enumerate(folds, 1):
        with suppress(NothingToLearnError):  # The labels that are left may all be of closed eyes.
            train = [sample for i, sample in enumerate(samples) if i not in fold]
            run.train(train, scratch / str(number), _FOLDS_SHARE * number / len(folds))
            trials[scratch / str(number)] = [samples[i] for i in sorted(fold)]
    return trials


def _merged(architecture: Architecture, trials: Sequence[Path]) -> Path | None:
    """Return the model to go on from after the folds, so that their steps are not lost."""
    if not (trials and architecture.learns_validation):
        return None
    if architecture == ARCHITECTURES[DEFAULT_MODEL]:  # Networks that began from scratch cannot be averaged.
        average_weights(trials, trials[-1])
    return trials[-1]


def _train_on_many(
    run: _Run, base: Proposer, samples: Sequence[Sample], folder: Path, known: Collection[int]
) -> TrainResult:
    new = [sample for sample in samples if not sample.is_inherited]
    held, too_near = hold_out([sample.subject for sample in new], [sample.time for sample in new], known)
    left_out = {new[i].time for i in held | too_near}
    train = [sample for sample in samples if sample.time not in left_out]
    frame_seconds = _seconds_per_frame(run.architecture, base, train)
    affordable = _PREDICTING_SHARE * (run.config.deadline - time.monotonic()) / (_PASSES * frame_seconds)
    share = min(max(affordable / (_MOST_VALIDATION + _MOST_CALIBRATION), _LEAST_PREDICTED), 1)
    validation = _at_most([new[i] for i in sorted(held)], round(share * _MOST_VALIDATION))
    placed = _at_most(list(filter(is_placed, train)), round(share * _MOST_CALIBRATION))
    run.initial, usual = initial_calibration(base, placed)

    resumes = run.architecture.learns_validation
    trial = ModelFolder(folder).new_trial() if resumes else ModelFolder(folder)
    reserve = _PASSES * frame_seconds * len(validation + usual)
    run.train(train, trial.path, _TRIAL_SHARE if resumes else 1, reserve=reserve)
    trial.write_training_ids(sample.time for sample in train)
    model = run.load(trial.path)
    calibration = fit_position(partial(predict_samples, model, usual), usual, run.initial, _EDGE_ADVANTAGE)
    with run.validating():
        proposals = predict_samples(model, validation, calibration)
    calibration = fit_confidence(calibration, validation, proposals)
    write_calibration(trial.path, calibration)
    if resumes:
        run.finish(samples, folder, trial.path)
        write_calibration(folder, calibration)
        trial.delete_weights()
    return TrainResult(run.steps, validation, proposals, is_cross_validated=False)


def _seconds_per_frame(architecture: Architecture, base: Proposer, samples: list[Sample]) -> float:
    """Estimate how long the new model will take to read and predict a frame."""
    timed = _at_most(samples, _TIMED_FRAMES)
    started = time.perf_counter()
    predict_samples(base, timed)
    seconds = (time.perf_counter() - started) / max(len(timed), 1)
    return seconds if architecture == ARCHITECTURES[DEFAULT_MODEL] else seconds + _PAPER_SECONDS_PER_FRAME


def _at_most(samples: list[Sample], count: int) -> list[Sample]:
    """Return an even choice of them, less those that cannot be read."""
    chosen = samples if len(samples) <= count else [samples[i * len(samples) // count] for i in range(count)]
    return [sample for sample in chosen if sample.is_readable()]
