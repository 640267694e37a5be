"""Whether a prediction, or a second label, agrees with a label."""

import numpy as np

from ml.metrics.scores import GOOD_ERROR, Eyes, compare_areas, relative_errors
from ml.pupil import Eye, Pupil

# Against an accepted label, the cost rises from 0 to 1 between:
_ALIKE = (0.6, 1.4)  # times the error that is still `good`
_ALIKE_IN_AREA = (0.3, 0.5)  # of the area not shared


def are_right(labels: Eyes, guesses: Eyes) -> dict[Eye, bool]:
    """For each labelled eye, whether a person would have accepted the guess."""
    errors = relative_errors(labels, guesses)
    return {
        eye: _same_state(label, guesses.get(eye)) and errors.get(eye, 0) <= GOOD_ERROR for eye, label in labels.items()
    }


def costs(labels: Eyes, guesses: Eyes, accepted: frozenset[Eye], sizes: Eyes) -> list[float]:
    """For each labelled eye, from 0 for a perfect guess to 1 for a useless one. `sizes` serve where labels have none.

    A label that was accepted untouched is some model's own answer, and says only that the truth is near it. A guess
    that a person could hardly tell from it costs nothing, or else that model could never be beaten.
    """
    errors, found = relative_errors(labels, guesses, sizes), []
    for eye, label in labels.items():
        error, areas = errors.get(eye, 0) / GOOD_ERROR, compare_areas(label, guesses.get(eye, Pupil()))
        if error >= 2 or not _same_state(label, guesses.get(eye)):
            found.append(1.0)
        elif eye in accepted:
            unshared = 1 - areas[1] if areas else 0
            found.append(
                max(
                    float(np.interp(value, ends, (0, 1)))
                    for value, ends in ((error, _ALIKE), (unshared, _ALIKE_IN_AREA))
                )
            )
        else:
            found.append((error / 2 + 1 - areas[1]) / 2 if areas else error / 2)
    return found


def _same_state(label: Pupil, guess: Pupil | None) -> bool:
    return guess is not None and label.state in (None, guess.state)
