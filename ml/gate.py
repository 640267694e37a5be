"""Which labels a new model is not shown, and how it and its rival do on them."""

import hashlib
import math
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from ml.metrics import GOOD_ERROR, Eyes, compare_areas, relative_errors
from ml.pupil import Eye, Pupil

_SHARE, _LARGEST_SHARE = 0.15, 0.35  # of the labelled frames
_ENOUGH = 600  # frames
_FEWEST_FRAMES = 5
_SEVERAL = 3  # subjects
# Against an accepted label, the cost rises from 0 to 1 between:
_ALIKE = (0.6, 1.4)  # times the error that is still `good`
_ALIKE_IN_AREA = (0.3, 0.5)  # of the area not shared
_MOST_NOISE = 0.01
_GAP = 25  # frames, about a second of a recording


def hold_out(
    subjects: Sequence[str | None], times: Sequence[int], known: Collection[int] = ()
) -> tuple[set[int], set[int]]:
    """The indices of the frames to test on, and of others too near them in time to train on.

    They are taken, if they can be, from the frames whose times are not `known` to the model that is to be beaten.
    """
    total, sizes = len(subjects), Counter(filter(None, subjects))
    if total < _FEWEST_FRAMES:
        return set(), set()
    wanted, chosen, count = min(_SHARE * total, _ENOUGH), set(), 0
    strangers = sizes.keys() - {subject for subject, time in zip(subjects, times, strict=True) if time in known}
    for subject in sorted(strangers, key=lambda name: hashlib.sha256(name.encode()).digest()):
        if len(sizes) >= _SEVERAL and count < wanted and count + sizes[subject] <= _LARGEST_SHARE * total:
            chosen.add(subject)
            count += sizes[subject]
    if count >= wanted / 2:
        return {index for index, subject in enumerate(subjects) if subject in chosen}, set()
    in_order = sorted(range(total), key=times.__getitem__)
    held = ([index for index in in_order if times[index] not in known] or in_order)[-max(1, round(wanted)) :]
    moments = np.array([times[index] for index in held])
    gaps = {index: np.abs(moments - times[index]).min() for index in set(in_order) - set(held)}
    return set(held), {index for index in sorted(gaps, key=gaps.__getitem__)[: len(held)] if gaps[index] <= _GAP}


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


def is_no_worse(own: Sequence[float], rival: Sequence[float]) -> bool:
    """The best and the worst label are left out, or one borderline frame could keep every new model out."""
    differences = np.sort(np.subtract(own, rival))
    kept = differences[1:-1] if len(differences) >= _FEWEST_FRAMES else differences
    return bool(kept.mean() <= min(1.5 * kept.std() / math.sqrt(len(kept)), _MOST_NOISE) + 1e-9)


def _same_state(label: Pupil, guess: Pupil | None) -> bool:
    return guess is not None and label.state in (None, guess.state)
