"""From labelled frames to a finished model: trained, tried on labels it has not seen, and calibrated on those."""

import statistics
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ml.config import STARTERS, TrainConfig
from ml.data.samples import EyeDataset, Sample
from ml.data.splits import hold_out
from ml.inference.calibration import Calibration, platt_scaling, steady_offset, write_calibration
from ml.inference.model_folder import ModelFolder
from ml.inference.prediction import Proposal, Proposer, predict_stream, pupils_of
from ml.metrics.matching import are_right
from ml.metrics.scores import GOOD_ERROR, relative_errors
from ml.models.face_detector.detector import find_eyes
from ml.models.registry import ARCHITECTURES, DEFAULT_MODEL, Architecture
from ml.pupil import Pupil
from ml.shapes import Array

_TRIAL_SHARE = 0.8  # of the steps
_MOST_TRIED, _MOST_SURVEYED = 400, 100  # frames: held out, and trained on
_TRYING_SECONDS = 0.02  # for each of those, kept back from a time limit


def train_and_calibrate(
    architecture: Architecture,
    samples: Sequence[Sample],
    folder: Path,
    config: TrainConfig,
    known: Collection[int] = (),
) -> tuple[int, list[Sample]]:
    """Train a model. Return the steps taken, and the validation samples: if possible, none `known` to the incumbent.

    The model then goes on to learn those too, or the corrections of a held-out subject would never be put to use.
    """
    held, too_near = hold_out([sample.subject for sample in samples], [sample.time for sample in samples], known)
    taught = [sample for i, sample in enumerate(samples) if i not in held and i not in too_near]
    tried = _some([samples[i] for i in sorted(held)], _MOST_TRIED)
    # Accepted labels count too: corrections alone would pass a model's occasional slip off as the lab's calibration.
    surveyed = _some([each for each in taught if any(map(Pupil.place, each.pupils.values()))], _MOST_SURVEYED)
    starter = ARCHITECTURES[DEFAULT_MODEL].load(STARTERS / config.kind, config.kind)
    sides = [max(sample.read().shape) for sample in surveyed]
    usual = replace(starter.calibration, frame_side=statistics.median_low(sides or [0]))
    surveyed = [sample for sample, side in zip(surveyed, sides, strict=True) if usual.suits(side)]
    usual = replace(usual, offset=steady_offset(_misses(starter, surveyed)))

    config = replace(config, steps=min(config.steps, architecture.steps_for(sum(len(each.pupils) for each in samples))))
    goes_on = bool(held) and architecture.goes_on
    trial, share = (ModelFolder(folder).new_trial().path, _TRIAL_SHARE) if goes_on else (folder, 1.0)

    steps = architecture.train(
        EyeDataset(taught, usual, find_eyes), trial, config.part(0, share, _TRYING_SECONDS * len(tried + surveyed))
    )
    ModelFolder(trial).write_training_ids(sample.time for sample in taught)
    write_calibration(
        trial, calibration := _fit_calibration(architecture.load(trial, config.kind, gpu=True), usual, surveyed, tried)
    )
    if goes_on:
        steps += architecture.train(EyeDataset(samples, usual, find_eyes), folder, config.part(share, 1), start=trial)
        write_calibration(folder, calibration)
        ModelFolder(trial).delete_weights()
    return steps, tried


def forget_trial(folder: Path) -> None:
    ModelFolder(folder).forget_trial()


def trial_of(folder: Path) -> tuple[Path, set[int] | None]:
    return ModelFolder(folder).trial().path, ModelFolder(folder).training_ids()


def predict_samples(model: Proposer, samples: Sequence[Sample]) -> list[Proposal]:
    return [proposal for _, proposal in predict_stream(model, samples, lambda sample: sample.read(), cores=1)]


def _misses(model: Proposer, samples: Sequence[Sample]) -> Array:
    """Label minus answer in pixels, where the answer is about right."""
    found = []
    for sample, guesses in zip(samples, map(pupils_of, predict_samples(model, samples)), strict=True):
        for eye, error in relative_errors(sample.pupils, guesses).items():
            if error < 2 * GOOD_ERROR and (label := sample.pupils[eye].place()) and (guess := guesses[eye].centre):
                found.append((label.x - guess.x, label.y - guess.y))
    return np.array(found).reshape(-1, 2)


def _fit_calibration(
    model: Proposer, usual: Calibration, surveyed: Sequence[Sample], tried: Sequence[Sample]
) -> Calibration:
    def fitted(edge_share: float) -> tuple[float, Calibration]:
        misses = _misses(replace(model, calibration=Calibration(edge_share=edge_share)), surveyed)
        offset = steady_offset(misses)
        scatter = np.median(np.hypot(*(misses - offset).T)) if len(misses) else 0
        # The network knows these very frames, so it must win clearly to do without the edge.
        return float(scatter) * (0.8 if edge_share else 1), replace(usual, offset=offset, edge_share=edge_share)

    _, calibration = min(map(fitted, sorted({usual.edge_share, 0}, reverse=True)), key=lambda pair: pair[0])
    outcomes = [
        (proposal[eye].confidence or 0, right)
        for sample, proposal in zip(tried, predict_samples(replace(model, calibration=calibration), tried), strict=True)
        for eye, right in are_right(sample.pupils, pupils_of(proposal)).items()
        if eye in proposal
    ]
    slope, bias = platt_scaling([confidence for confidence, _ in outcomes], [right for _, right in outcomes])
    return replace(calibration, slope=slope, bias=bias)


def _some(samples: list[Sample], most: int) -> list[Sample]:
    return samples[:: len(samples) // most + 1]
