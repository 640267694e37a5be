"""Measures a model's calibration on labelled frames."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ml.config import STARTERS
from ml.data.samples import Sample
from ml.inference.calibration import (
    FEWEST_FOR_OFFSET,
    PIVOT,
    Calibration,
    platt_scaling,
    read_calibration,
    steady_offset,
)
from ml.inference.measuring import sizes_over_edges
from ml.inference.prediction import Proposal, Proposer, predict_stream, pupils_of
from ml.inference.traces import DOUBTFUL
from ml.inference.tracks import visible_share
from ml.metrics.matching import are_right
from ml.metrics.scores import GOOD_ERROR, relative_errors
from ml.pupil import Array, Kind, Prediction, Pupil

_FEWEST_FOR_EDGE = 12  # labels, to decide against it
_VOTES_FOR_SAME_SIZE = 3  # It scales whole traces, so one or two odd labels must not.
_LEAST_VISIBLE = 0.8  # of the pupil's area
_BOLDNESS = 0.5  # in the confidence's logit

Predict = Callable[[Calibration], list[Proposal]]  # for the same samples each time


def predict_samples(
    model: Proposer, samples: Sequence[Sample], calibration: Calibration | None = None
) -> list[Proposal]:
    """Propose for each sample, with the model's own calibration or another."""
    model = replace(model, calibration=calibration or model.calibration)
    return [proposal for _, proposal in predict_stream(model, samples, lambda sample: sample.read(), cores=1)]


def is_placed(sample: Sample) -> bool:
    return any(map(Pupil.place, sample.pupils.values()))


def initial_calibration(start: Proposer, placed: Sequence[Sample]) -> tuple[Calibration, list[Sample]]:
    """Measure the labels' offset from the model that training starts from, on frames of the usual size.

    Return those frames too. Accepted labels count: corrections alone would pass a model's slips off as an offset.
    """
    sides, ratios = [], []
    for sample in placed:
        sides.append(max((frame := sample.read()).shape))
        ratios += sizes_over_edges(frame, sample.pupils.values()) if start.kind == Kind.EYE else []
    plain = replace(read_calibration(STARTERS / start.kind), frame_side=statistics.median_low(sides or [0]))
    ratios += [start.calibration.edge_size or plain.edge_size] * _VOTES_FOR_SAME_SIZE
    plain = replace(plain, edge_size=statistics.median(ratios))
    usual = [sample for sample, side in zip(placed, sides, strict=True) if plain.suits(side)]
    if len(residuals := _residuals(usual, predict_samples(start, usual, plain))) < FEWEST_FOR_OFFSET:
        return replace(plain, offset=start.calibration.offset_on(usual[0].read()) if usual else (0, 0)), usual
    return replace(plain, offset=steady_offset(residuals)), usual


def fit_position(
    predict: Predict, samples: Sequence[Sample], initial: Calibration, edge_advantage: float = 1
) -> Calibration:
    """Decide whether shapes are moved onto the image's edge, and measure the offset that remains.

    The scatter with the edge is multiplied by `edge_advantage` before the two are compared.
    """
    if sum(len(sample.pupils) for sample in samples) < _FEWEST_FOR_EDGE:
        return initial
    scatters = {}
    for edge_share in sorted({initial.edge_share, 0}, reverse=True):
        plain = replace(initial, offset=(0, 0), edge_share=edge_share)
        if len(residuals := _residuals(samples, predict(plain))) >= _FEWEST_FOR_EDGE:
            offset = steady_offset(residuals)
            scatter = float(np.median(np.hypot(*(residuals - offset).T)))
            scatters[replace(plain, offset=offset)] = scatter * edge_advantage if edge_share else scatter
    return min(scatters, key=scatters.__getitem__, default=initial)


def fit_confidence(calibration: Calibration, samples: Sequence[Sample], proposals: Sequence[Proposal]) -> Calibration:
    """Correct the confidence of a calibration, by the proposals that it gave for frames that the model had not seen."""
    confidences, outcomes = [], []
    for sample, proposal in zip(samples, proposals, strict=True):
        for eye, is_right in are_right(sample.pupils, pupils_of(proposal)).items():
            if eye in proposal:
                confidences.append(proposal[eye].confidence or 0)
                outcomes.append(is_right)
    slope, bias = platt_scaling(confidences, outcomes)
    return replace(calibration, slope=slope * calibration.slope, bias=slope * calibration.bias + bias)


def with_caution(calibration: Calibration, initial: Calibration) -> Calibration:
    """Lower the confidence of a model that has learned a few labels.

    It knows them by heart, which makes it bolder on every frame. And a few right predictions cannot vouch for more.
    """
    change = (calibration.slope - initial.slope) * PIVOT + calibration.bias - initial.bias  # of a sure proposal's logit
    return replace(calibration, slope=initial.slope, bias=initial.bias + min(change, 0) - _BOLDNESS)


def _residuals(samples: Sequence[Sample], proposals: Sequence[Proposal]) -> Array:
    """Return label minus prediction in pixels, where the prediction is plain and about right."""
    residuals = []
    for sample, proposal in zip(samples, proposals, strict=True):
        for eye, error in relative_errors(sample.pupils, pupils_of(proposal)).items():
            if error < 2 * GOOD_ERROR and _is_plain(proposal[eye]):
                label, predicted = sample.pupils[eye].place(), proposal[eye].pupil.centre
                residuals += [(label.x - predicted.x, label.y - predicted.y)] if label and predicted else []
    return np.array(residuals).reshape(-1, 2)


def _is_plain(prediction: Prediction) -> bool:
    """People label the doubtful frames first. Under a lid those all err the same way, which is no habit of the lab."""
    whole = prediction.pupil.extent()
    is_uncovered = not whole or visible_share(prediction.pupil, whole) >= _LEAST_VISIBLE
    return is_uncovered and (prediction.confidence or 0) >= DOUBTFUL
