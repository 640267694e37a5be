"""From labelled frames to a finished model: trained, validated on labels that it has not seen, and calibrated."""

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
from ml.pupil import Array, Kind, Pupil

_TRIAL_SHARE = 0.8  # of the steps
_MOST_VALIDATION, _MOST_CALIBRATION = 400, 100  # frames
_SECONDS_PER_FRAME = 0.02  # for predicting each of those, kept back from a time limit
_EDGE_ADVANTAGE = 0.8  # The network knows the calibration frames, so it must win clearly to do without the edge.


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
    train = [sample for i, sample in enumerate(samples) if i not in held and i not in too_near]
    validation = _at_most([samples[i] for i in sorted(held)], _MOST_VALIDATION)
    initial, calibration_set = _initial_calibration(train, config.kind)
    labels = sum(len(sample.pupils) for sample in samples)
    config = replace(config, steps=min(config.steps, architecture.steps_for(labels)))
    resumes = bool(held) and architecture.learns_validation
    trial = ModelFolder(folder).new_trial() if resumes else ModelFolder(folder)
    share = _TRIAL_SHARE if resumes else 1.0

    reserve = _SECONDS_PER_FRAME * len(validation + calibration_set)
    steps = architecture.train(EyeDataset(train, initial, find_eyes), trial.path, config.phase(0, share, reserve))
    trial.write_training_ids(sample.time for sample in train)
    model = architecture.load(trial.path, config.kind, gpu=True)
    calibration = _fit_confidence(model, _fit_position(model, initial, calibration_set), validation)
    write_calibration(trial.path, calibration)
    if resumes:
        steps += architecture.train(EyeDataset(samples, initial, find_eyes), folder, config.phase(share, 1), trial.path)
        write_calibration(folder, calibration)
        trial.delete_weights()
    return steps, validation


def predict_samples(model: Proposer, samples: Sequence[Sample]) -> list[Proposal]:
    return [proposal for _, proposal in predict_stream(model, samples, lambda sample: sample.read(), cores=1)]


def _initial_calibration(train: Sequence[Sample], kind: Kind) -> tuple[Calibration, list[Sample]]:
    """Measure the labels' offset from the starter, on frames of the usual size. Return those frames too."""
    # Accepted labels count too: corrections alone would pass a model's occasional slip off as the lab's offset.
    placed = _at_most([sample for sample in train if any(map(Pupil.place, sample.pupils.values()))], _MOST_CALIBRATION)
    starter = ARCHITECTURES[DEFAULT_MODEL].load(STARTERS / kind, kind)
    sides = [max(sample.read().shape) for sample in placed]
    calibration = replace(starter.calibration, frame_side=statistics.median_low(sides or [0]))
    usual = [sample for sample, side in zip(placed, sides, strict=True) if calibration.suits(side)]
    return replace(calibration, offset=steady_offset(_residuals(starter, usual))), usual


def _fit_position(model: Proposer, initial: Calibration, samples: Sequence[Sample]) -> Calibration:
    """Decide whether shapes are moved onto the image's edge, and measure the offset that remains."""
    scatters = {}
    for edge_share in sorted({initial.edge_share, 0}, reverse=True):
        residuals = _residuals(replace(model, calibration=Calibration(edge_share=edge_share)), samples)
        offset = steady_offset(residuals)
        scatter = float(np.median(np.hypot(*(residuals - offset).T))) if len(residuals) else 0
        candidate = replace(initial, offset=offset, edge_share=edge_share)
        scatters[candidate] = scatter * _EDGE_ADVANTAGE if edge_share else scatter
    return min(scatters, key=scatters.__getitem__)


def _fit_confidence(model: Proposer, calibration: Calibration, samples: Sequence[Sample]) -> Calibration:
    proposals = predict_samples(replace(model, calibration=calibration), samples)
    confidences, outcomes = [], []
    for sample, proposal in zip(samples, proposals, strict=True):
        for eye, is_right in are_right(sample.pupils, pupils_of(proposal)).items():
            if eye in proposal:
                confidences.append(proposal[eye].confidence or 0)
                outcomes.append(is_right)
    slope, bias = platt_scaling(confidences, outcomes)
    return replace(calibration, slope=slope, bias=bias)


def _residuals(model: Proposer, samples: Sequence[Sample]) -> Array:
    """Return label minus prediction in pixels, where the prediction is about right."""
    residuals = []
    for sample, pupils in zip(samples, map(pupils_of, predict_samples(model, samples)), strict=True):
        for eye, error in relative_errors(sample.pupils, pupils).items():
            if error < 2 * GOOD_ERROR and (label := sample.pupils[eye].place()) and (predicted := pupils[eye].centre):
                residuals.append((label.x - predicted.x, label.y - predicted.y))
    return np.array(residuals).reshape(-1, 2)


def _at_most(samples: list[Sample], count: int) -> list[Sample]:
    """Return an even choice of them, less those that cannot be read."""
    return [sample for sample in samples[:: len(samples) // count + 1] if sample.is_readable()]
