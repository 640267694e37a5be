"""Whether a prediction, or a second label, agrees with a label."""

import numpy as np

from ml.metrics.scores import GOOD_ERROR, Eyes, compare_areas, relative_errors
from ml.pupil import Eye, Pupil

# Against an accepted label, the cost rises from 0 to 1 between:
_ACCEPTED_ERROR = (0.6, 1.4)  # times the error that is still `good`
_ACCEPTED_UNSHARED = (0.3, 0.5)  # of the area not shared


def are_right(labels: Eyes, predictions: Eyes, on_face: bool = True) -> dict[Eye, bool]:
    """Say for each labelled eye whether a person would have accepted the prediction."""
    errors = relative_errors(labels, predictions, on_face=on_face)
    return {eye: _same_state(labels[eye], predictions.get(eye)) and errors.get(eye, 0) <= GOOD_ERROR for eye in labels}


def costs(labels: Eyes, predictions: Eyes, accepted: frozenset[Eye], sizes: Eyes) -> list[float]:
    """Rate each labelled eye's prediction from 0, perfect, to 1, useless. `sizes` serve where labels have none.

    A label that was accepted untouched is some model's prediction, and says only that the truth is near it. A
    prediction that a person could hardly tell from it costs nothing, or else that model could never be beaten.
    """
    errors = relative_errors(labels, predictions, sizes)
    return [_cost(labels[eye], predictions.get(eye), errors.get(eye, 0), eye in accepted) for eye in labels]


def _cost(label: Pupil, prediction: Pupil | None, error: float, is_accepted: bool) -> float:
    error /= GOOD_ERROR
    if prediction is None or error >= 2 or not _same_state(label, prediction):
        return 1.0
    areas = compare_areas(label, prediction)
    if is_accepted:
        unshared = 1 - areas[1] if areas else 0
        return float(max(np.interp(error, _ACCEPTED_ERROR, (0, 1)), np.interp(unshared, _ACCEPTED_UNSHARED, (0, 1))))
    return (error / 2 + 1 - areas[1]) / 2 if areas else error / 2


def _same_state(label: Pupil, prediction: Pupil | None) -> bool:
    return prediction is not None and label.state in (None, prediction.state)
