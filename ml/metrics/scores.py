"""How near predictions are to labels. A labelled eye without a prediction is a miss."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ml.geometry.masks import enclosed_pixels
from ml.pupil import Eye, Pupil, State
from ml.shapes import Array

GOOD_ERROR = 0.1  # of the pupil's diameter
FACE_THRESHOLDS = (0.025, 0.05, 0.1, 0.25)  # of the distance between the eyes
METRICS = ("rows", "good", "iou", "rpe_median", "rpe_mean", "state", *(f"e<={limit}" for limit in FACE_THRESHOLDS))
_UNKNOWN_DIAMETER = 20  # pixels

Eyes = Mapping[Eye, Pupil]


@dataclass(frozen=True, slots=True)
class FrameScore:
    """How one frame's predictions compare with its labels."""

    rows: int
    areas: list[tuple[float, float]]  # as `compare_areas` gives them
    states: list[tuple[State, State | None]]  # labelled, and predicted
    face_error: float | None

    @classmethod
    def of(cls, labels: Eyes, predictions: Eyes) -> Self:
        pairs = [(label, predictions.get(eye, Pupil())) for eye, label in labels.items()]
        areas = [compared for pair in pairs if (compared := compare_areas(*pair)) is not None]
        states = [(label.state, guess.state) for label, guess in pairs if label.state]
        return cls(len(pairs), areas, states, worst_eye_error(labels, predictions))


def score(frames: Iterable[tuple[Eyes, Eyes]]) -> dict[str, float]:
    """Scores pairs of a frame's labels and predictions."""
    return summarise([FrameScore.of(*frame) for frame in frames])


def summarise(outcomes: Sequence[FrameScore]) -> dict[str, float]:
    """A metric that no label supports is left out."""
    scores = {"rows": sum(outcome.rows for outcome in outcomes)} | from_sums(sums(outcomes))
    if errors := [error for outcome in outcomes for error, _ in outcome.areas]:
        scores["rpe_median"] = 100 * np.median(errors)
    return {name: round(float(scores[name]), 3) for name in METRICS if not math.isnan(scores.get(name, math.nan))}


def error_curve(outcomes: Sequence[FrameScore]) -> list[tuple[float, float]]:
    """The percent of labels within each error up to 25: in percent of the diameter, or on faces between the eyes."""
    errors = [outcome.face_error for outcome in outcomes if outcome.face_error is not None]
    errors = errors or [error for outcome in outcomes for error, _ in outcome.areas]
    limits = np.arange(101) / 4
    within = 100 * np.searchsorted(np.sort(errors), limits / 100, "right") / max(len(errors), 1)
    return list(zip(limits.tolist(), within.round(3).tolist(), strict=True)) if errors else []


def sums(outcomes: Sequence[FrameScore]) -> Array:
    """All that the metrics need, the median apart. Those of two sets of frames add up to those of both."""
    errors, overlaps = np.array([area for outcome in outcomes for area in outcome.areas]).reshape(-1, 2).T
    faces = np.array([outcome.face_error for outcome in outcomes if outcome.face_error is not None])
    states = Counter(pair for outcome in outcomes for pair in outcome.states)
    return np.array(
        [
            *(len(errors), (errors <= GOOD_ERROR).sum(), overlaps.sum(), errors.sum()),
            *(sum(count for (labelled, _), count in states.items() if labelled == state) for state in State),
            *(states[state, state] for state in State),
            *(len(faces), *((faces <= limit).sum() for limit in FACE_THRESHOLDS)),
        ],
        float,
    )


def from_sums(totals: Array) -> dict[str, Any]:
    """For one row of sums or many. NaN where no label supports a metric."""
    (areas, good, overlap, error), labelled, hits, (faces, *within) = np.split(totals.T, [4, 7, 10])
    with np.errstate(invalid="ignore"):
        state = 100 * np.nansum(hits / labelled, axis=0) / (labelled > 0).sum(axis=0)
        scores = {"good": 100 * good / areas, "iou": overlap / areas, "rpe_mean": 100 * error / areas, "state": state}
        return scores | {f"e<={limit}": 100 * n / faces for limit, n in zip(FACE_THRESHOLDS, within, strict=True)}


def compare_areas(label: Pupil, guess: Pupil) -> tuple[float, float] | None:
    """The centre's error in diameters, capped at 1, and the overlap. None for a label without an area."""
    outline, guessed = label.outline(), guess.outline()
    if outline is None or not len(area := enclosed_pixels(outline)):
        return None
    found = enclosed_pixels(guessed) if guessed is not None else area[:0]
    shared = len(np.intersect1d(area, found, assume_unique=True))
    diameter = 2 * math.sqrt(len(area) / math.pi)
    return min(1, _centre_error(label, guess) / diameter), shared / (len(area) + len(found) - shared)


def _centre_error(label: Pupil, guess: Pupil) -> float:
    centre = label.place()
    return math.dist(centre, guess.centre) if centre and guess.centre else math.inf


def worst_eye_error(labels: Eyes, predictions: Eyes) -> float | None:
    """In distances between the eyes. None unless both are placed and neither is closed."""
    centres = [label.centre for label in labels.values() if label.centre and label.state != State.CLOSED]
    if len(centres) != 2:
        return None
    worst = max(_centre_error(label, predictions.get(eye, Pupil())) for eye, label in labels.items())
    return worst / max(math.dist(*centres), 1e-9)


def relative_errors(labels: Eyes, predictions: Eyes, sizes: Eyes | None = None) -> dict[Eye, float]:
    """For each placed eye that is not closed, the centre's error in diameters, or in whatever stands for one.

    On a face that is half the distance between the eyes, so `GOOD_ERROR` is its threshold of 0.05. A bare centre
    takes its diameter from `sizes`, by default the predictions.
    """
    centres = [centre for label in labels.values() if (centre := label.place())]
    errors = {}
    for eye, label in labels.items():
        guess = predictions.get(eye, Pupil())
        if label.place() and label.state in (None, State.OPEN):
            extent = label.extent() or (predictions if sizes is None else sizes).get(eye, Pupil()).extent()
            diameter = 2 * math.sqrt(extent.rx * extent.ry) if extent else _UNKNOWN_DIAMETER
            errors[eye] = _centre_error(label, guess) / (
                max(math.dist(*centres), 1) / 2 if len(centres) == 2 else diameter
            )
    return errors
