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
GOOD_PIXELS = 5  # the field's usual limit for a centre whose pupil has no known size
FACE_THRESHOLDS = (0.025, 0.05, 0.1, 0.25)  # of the distance between the eyes
# The metrics, by the name under which the labels that they rest on are counted.
METRICS_BY_COUNT = {
    "outlines": ("good", "iou", "rpe_median", "rpe_mean", "size", "size_unbiased"),
    "faces": tuple(f"e<={limit}" for limit in FACE_THRESHOLDS),
    "centres": ("px_median", "px_mean", f"px<={GOOD_PIXELS}"),
    "states": ("state",),
}
COUNT_OF = {metric: count for count, metrics in METRICS_BY_COUNT.items() for metric in metrics}
METRICS = ("rows", *(name for count, metrics in METRICS_BY_COUNT.items() for name in (count, *metrics)))
LOWER_IS_BETTER = ("rpe_median", "rpe_mean", "size", "size_unbiased", "px_median", "px_mean")
# The parts of `sums`. Versions store them, so a new one goes at the end.
_OUTLINES, LABELLED_STATES, _HITS, _FACES, _CENTRES = slice(4), slice(4, 7), slice(7, 10), slice(10, 15), slice(15, 18)
_MOST_PIXELS = 100  # what a miss counts as
_UNKNOWN_DIAMETER = 20  # pixels

Eyes = Mapping[Eye, Pupil]


@dataclass(frozen=True, slots=True)
class FrameScore:
    """How one frame's predictions compare with its labels."""

    rows: int
    areas: list[tuple[float, float]]  # as `compare_areas` gives them
    states: list[tuple[State, State | None]]  # labelled, and predicted
    face_error: float | None
    sizes: Sequence[float] = ()  # for each of the `areas`, the predicted diameter over the labelled one
    pixel_errors: Sequence[float] = ()  # of the labels that have a centre and no area

    @classmethod
    def of(cls, labels: Eyes, predictions: Eyes, on_face: bool = True) -> Self:
        """Score a frame. `on_face` is as for `relative_errors`."""
        pairs = [(label, predictions.get(eye, Pupil())) for eye, label in labels.items()]
        outlines = [_compare_outlines(*pair) for pair in pairs]
        compared = list(filter(None, outlines))
        bare = [pair for pair, has_area in zip(pairs, outlines, strict=True) if not has_area and _shows_pupil(pair[0])]
        return cls(
            rows=len(pairs),
            areas=[(error, overlap) for error, overlap, _ in compared],
            states=[(label.state, prediction.state) for label, prediction in pairs if label.state],
            face_error=worst_eye_error(labels, predictions) if on_face else None,
            sizes=[size for _, _, size in compared],
            pixel_errors=[min(_centre_error(*pair), _MOST_PIXELS) for pair in bare],
        )


def score(frames: Iterable[tuple[Eyes, Eyes]]) -> dict[str, float]:
    """Compute the metrics from pairs of a frame's labels and predictions."""
    return summarise([FrameScore.of(*frame) for frame in frames])


def summarise(frames: Sequence[FrameScore]) -> dict[str, float]:
    """Compute the metrics and the counts that they rest on, leaving out any that no label supports."""
    totals = sums(frames)
    scores = {"rows": sum(frame.rows for frame in frames)} | counts_in(totals) | from_sums(totals)
    scores |= {metric: np.median(errors) for metric, errors in errors_of(frames, size_bias(frames)).items()}
    return {name: round(float(scores[name]), 3) for name in METRICS if not math.isnan(scores.get(name, math.nan))}


def size_bias(frames: Iterable[FrameScore]) -> float:
    """Return the median of predicted over labelled diameters. Labs differ in where they draw a pupil's edge."""
    sizes = [size for frame in frames for size in frame.sizes]
    return float(np.median(sizes or [1])) or 1


def errors_of(frames: Sequence[FrameScore], bias: float) -> dict[str, Array]:
    """Return the sorted errors behind each metric that is a median, if it has any. `bias` is the `size_bias`."""
    sizes = np.array([size for frame in frames for size in frame.sizes])
    errors = {
        "rpe_median": 100 * np.array([error for frame in frames for error, _ in frame.areas]),
        "size": 100 * abs(sizes - 1),
        "size_unbiased": 100 * abs(sizes / bias - 1),
        "px_median": _pixel_errors(frames),
    }
    return {metric: np.sort(values) for metric, values in errors.items() if len(values)}


def error_curve(frames: Sequence[FrameScore]) -> list[tuple[float, float]]:
    """Return the percent of labels within each error up to 25% of the diameter, or on faces of the eye distance."""
    errors = [frame.face_error for frame in frames if frame.face_error is not None]
    return _curve(np.array(errors or [error for frame in frames for error, _ in frame.areas]), unit=100)


def pixel_error_curve(frames: Sequence[FrameScore]) -> list[tuple[float, float]]:
    """Return the percent of the centres without an area that are within each error up to 25 pixels."""
    return _curve(_pixel_errors(frames), unit=1)


def _curve(errors: Array, unit: float) -> list[tuple[float, float]]:
    if not len(errors):
        return []
    limits = np.arange(101) / 4
    within = 100 * np.searchsorted(np.sort(errors), limits / unit, "right") / len(errors)
    return list(zip(limits.tolist(), within.round(3).tolist(), strict=True))


def sums(frames: Sequence[FrameScore]) -> Array:
    """Return all that the metrics need, the medians apart. The sums of two sets of frames add up to those of both."""
    errors, overlaps = np.array([area for frame in frames for area in frame.areas]).reshape(-1, 2).T
    faces = np.array([frame.face_error for frame in frames if frame.face_error is not None])
    pixels = _pixel_errors(frames)
    states = Counter(pair for frame in frames for pair in frame.states)
    of_outlines = [len(errors), (errors <= GOOD_ERROR).sum(), overlaps.sum(), errors.sum()]
    labelled = [sum(count for pair, count in states.items() if pair[0] == state) for state in State]
    hits = [states[state, state] for state in State]
    of_faces = [len(faces), *((faces <= limit).sum() for limit in FACE_THRESHOLDS)]
    of_centres = [len(pixels), (pixels <= GOOD_PIXELS).sum(), pixels.sum()]
    return np.array([*of_outlines, *labelled, *hits, *of_faces, *of_centres], float)


def counts_in(totals: Array) -> dict[str, float]:
    """Return how many labels of each sort went into one row of sums, if any did."""
    counts = {
        "outlines": totals[_OUTLINES][0],
        "centres": totals[_CENTRES][0],
        "states": totals[LABELLED_STATES].sum(),
        "faces": totals[_FACES][0],
    }
    return {name: float(count) for name, count in counts.items() if count}


def from_sums(totals: Array) -> dict[str, Any]:
    """Compute the metrics from one row of sums or many; NaN where no label supports one."""
    outlines, good, overlap, error = totals.T[_OUTLINES]
    labelled, hits = totals.T[LABELLED_STATES], totals.T[_HITS]
    faces, *within = totals.T[_FACES]
    centres, near, pixels = totals.T[_CENTRES]
    with np.errstate(invalid="ignore"):
        return {
            "good": 100 * good / outlines,
            "iou": overlap / outlines,
            "rpe_mean": 100 * error / outlines,
            "px_mean": pixels / centres,
            f"px<={GOOD_PIXELS}": 100 * near / centres,
            "state": 100 * np.nansum(hits / labelled, axis=0) / (labelled > 0).sum(axis=0),
            **{f"e<={limit}": 100 * count / faces for limit, count in zip(FACE_THRESHOLDS, within, strict=True)},
        }


def compare_areas(label: Pupil, prediction: Pupil) -> tuple[float, float] | None:
    """Return the centre's error in diameters, capped at 1, and the overlap. None for a label without an area."""
    return compared[:2] if (compared := _compare_outlines(label, prediction)) else None


def _compare_outlines(label: Pupil, prediction: Pupil) -> tuple[float, float, float] | None:
    """Return what `compare_areas` does, and the predicted diameter over the labelled one."""
    outline, predicted_outline = label.outline(), prediction.outline()
    if outline is None or not len(area := enclosed_pixels(outline)):
        return None
    predicted = enclosed_pixels(predicted_outline) if predicted_outline is not None else area[:0]
    shared = len(np.intersect1d(area, predicted, assume_unique=True))
    diameter = 2 * math.sqrt(len(area) / math.pi)
    error = min(1, _centre_error(label, prediction) / diameter)
    return error, shared / (len(area) + len(predicted) - shared), math.sqrt(len(predicted) / len(area))


def _pixel_errors(frames: Sequence[FrameScore]) -> Array:
    return np.array([error for frame in frames for error in frame.pixel_errors])


def _shows_pupil(label: Pupil) -> bool:
    return label.place() is not None and label.state in (None, State.OPEN)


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


def relative_errors(
    labels: Eyes, predictions: Eyes, sizes: Eyes | None = None, on_face: bool = True
) -> dict[Eye, float]:
    """Return the centre's error for each placed eye that is not closed, in diameters or whatever stands for one.

    On a face that is half the distance between the eyes, so `GOOD_ERROR` is its threshold of 0.05. Without `on_face`,
    two eyes are two close-ups, whose distance says nothing. A bare centre takes its diameter from `sizes`, by default
    the predictions.
    """
    centres = [centre for label in labels.values() if (centre := label.place())]
    sizes = predictions if sizes is None else sizes
    errors = {}
    for eye, label in labels.items():
        if _shows_pupil(label):
            if on_face and len(centres) == 2:
                unit = max(math.dist(*centres), 1) / 2
            else:
                extent = label.extent() or sizes.get(eye, Pupil()).extent()
                unit = extent.diameter if extent else _UNKNOWN_DIAMETER
            errors[eye] = _centre_error(label, predictions.get(eye, Pupil())) / unit
    return errors
