"""How near predictions are to labels. A labelled eye without a prediction is a miss."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np

from ml.masks import enclosed_pixels
from ml.pupil import Eye, Pupil, State

GOOD_ERROR = 0.1  # of the pupil's diameter
FACE_THRESHOLDS = (0.025, 0.05, 0.1, 0.25)  # of the distance between the eyes
_UNKNOWN_DIAMETER = 20  # pixels

Eyes = Mapping[Eye, Pupil]


def score(frames: Iterable[tuple[Eyes, Eyes]]) -> dict[str, float]:
    """Scores pairs of a frame's labels and predictions. A metric that no label supports is left out."""
    rows, areas, face_errors = 0, [], []
    state_hits: dict[State, list[bool]] = defaultdict(list)
    for labels, predictions in frames:
        for eye, label in labels.items():
            rows += 1
            guess = predictions.get(eye, Pupil())
            if label.state:
                state_hits[label.state].append(guess.state == label.state)
            if (compared := compare_areas(label, guess)) is not None:
                areas.append(compared)
        if (worst := worst_eye_error(labels, predictions)) is not None:
            face_errors.append(worst)

    scores = {"rows": float(rows)}
    if areas:
        errors, overlaps = np.array(areas).T
        scores["good"] = 100 * np.mean(errors <= GOOD_ERROR)
        scores["iou"] = overlaps.mean()
        scores["rpe_median"], scores["rpe_mean"] = 100 * np.median(errors), 100 * errors.mean()
    if state_hits:
        scores["state"] = 100 * float(np.mean([np.mean(hits) for hits in state_hits.values()]))
    if face_errors:
        scores |= {f"e<={limit}": 100 * np.mean(np.array(face_errors) <= limit) for limit in FACE_THRESHOLDS}
    return {name: round(float(value), 3) for name, value in scores.items()}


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
