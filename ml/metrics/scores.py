"""How near predictions are to labels. A labelled eye without a prediction is a miss."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ml.geometry.masks import enclosed_pixels
from ml.pupil import Array, Eye, Pupil, State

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
        states = [(label.state, prediction.state) for label, prediction in pairs if label.state]
        return cls(len(pairs), areas, states, worst_eye_error(labels, predictions))


def score(frames: Iterable[tuple[Eyes, Eyes]]) -> dict[str, float]:
    """Compute the metrics from pairs of a frame's labels and predictions."""
    return summarise([FrameScore.of(*frame) for frame in frames])


def summarise(frames: Sequence[FrameScore]) -> dict[str, float]:
    """Compute the metrics, leaving out any that no label supports."""
    scores = {"rows": sum(frame.rows for frame in frames)} | from_sums(sums(frames))
    if errors := [error for frame in frames for error, _ in frame.areas]:
        scores["rpe_median"] = 100 * np.median(errors)
    return {name: round(float(scores[name]), 3) for name in METRICS if not math.isnan(scores.get(name, math.nan))}


def error_curve(frames: Sequence[FrameScore]) -> list[tuple[float, float]]:
    """Return the percent of labels within each error up to 25% of the diameter, or on faces of the eye distance."""
    errors = [frame.face_error for frame in frames if frame.face_error is not None]
    errors = errors or [error for frame in frames for error, _ in frame.areas]
    limits = np.arange(101) / 4
    within = 100 * np.searchsorted(np.sort(errors), limits / 100, "right") / max(len(errors), 1)
    return list(zip(limits.tolist(), within.round(3).tolist(), strict=True)) if errors else []


def sums(frames: Sequence[FrameScore]) -> Array:
    """Return all that the metrics need, the median apart. The sums of two sets of frames add up to those of both."""
    errors, overlaps = np.array([area for frame in frames for area in frame.areas]).reshape(-1, 2).T
    faces = np.array([frame.face_error for frame in frames if frame.face_error is not None])
    states = Counter(pair for frame in frames for pair in frame.states)
    of_areas = [len(errors), (errors <= GOOD_ERROR).sum(), overlaps.sum(), errors.sum()]
    labelled = [sum(count for pair, count in states.items() if pair[0] == state) for state in State]
    hits = [states[state, state] for state in State]
    of_faces = [len(faces), *((faces <= limit).sum() for limit in FACE_THRESHOLDS)]
    return np.array([*of_areas, *labelled, *hits, *of_faces], float)


def from_sums(totals: Array) -> dict[str, Any]:
    """Compute the metrics from one row of sums or many; NaN where no label supports one."""
    (areas, good, overlap, error), labelled, hits, (faces, *within) = np.split(totals.T, [4, 7, 10])
    with np.errstate(invalid="ignore"):
        state = 100 * np.nansum(hits / labelled, axis=0) / (labelled > 0).sum(axis=0)
        scores = {"good": 100 * good / areas, "iou": overlap / areas, "rpe_mean": 100 * error / areas, "state": state}
        return scores | {f"e<={limit}": 100 * n / faces for limit, n in zip(FACE_THRESHOLDS, within, strict=True)}


def compare_areas(label: Pupil, prediction: Pupil) -> tuple[float, float] | None:
    """Return the centre's error in diameters, capped at 1, and the overlap. None for a label without an area."""
    outline, predicted_outline = label.outline(), prediction.outline()
    if outline is None or not len(area := enclosed_pixels(outline)):
        return None
    predicted = enclosed_pixels(predicted_outline) if predicted_outline is not None else area[:0]
    shared = len(np.intersect1d(area, predicted, assume_unique=True))
    diameter = 2 * math.sqrt(len(area) / math.pi)
    return min(1, _centre_error(label, prediction) / diameter), shared / (len(area) + len(predicted) - shared)


def _centre_error(label: Pupil, prediction: Pupil) -> float:
    centre = label.place()
    return math.dist(centre, prediction.centre) if centre and prediction.centre else math.inf


def worst_eye_error(labels: Eyes, predictions: Eyes) -> float | None:
    """Return the larger error in distances between the eyes. None unless both are placed and neither is closed."""
    centres = [label.centre for label in labels.values() if label.centre and label.state != State.CLOSED]
    if len(centres) != 2:
        return None
    worst = max(_centre_error(label, predictions.get(eye, Pupil())) for eye, label in labels.items())
    return worst / max(math.dist(*centres), 1e-9)


def relative_errors(labels: Eyes, predictions: Eyes, sizes: Eyes | None = None) -> dict[Eye, float]:
    """Return the centre's error for each placed eye that is not closed, in diameters or whatever stands for one.

    On a face that is half the distance between the eyes, so `GOOD_ERROR` is its threshold of 0.05. A bare centre
    takes its diameter from `sizes`, by default the predictions.
    """
    centres = [centre for label in labels.values() if (centre := label.place())]
    sizes = predictions if sizes is None else sizes
    errors = {}
    for eye, label in labels.items():
        if label.place() and label.state in (None, State.OPEN):
            if len(centres) == 2:
                unit = max(math.dist(*centres), 1) / 2
            else:
                extent = label.extent() or sizes.get(eye, Pupil()).extent()
                unit = extent.diameter if extent else _UNKNOWN_DIAMETER
            errors[eye] = _centre_error(label, predictions.get(eye, Pupil())) / unit
    return errors
