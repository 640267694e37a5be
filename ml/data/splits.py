"""Cross-validation folds and validation sets that keep each subject together."""

import hashlib
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

import numpy as np

_FEWEST_FRAMES, _FEWEST_SUBJECTS = 5, 3
_VALIDATION_SHARE, _LARGEST_SHARE = 0.15, 0.35  # of the labelled frames
_ENOUGH_FRAMES = 600  # for validation
_GAP = 25  # frames, about a second of a recording


def assign_folds(
    strata: Mapping[str, Counter[str]], folds: int, earlier: Mapping[str, int] | None = None
) -> dict[str, int]:
    """Map each subject to a fold, spreading every stratum (a class of label) as evenly as subjects allow.

    Subjects that were assigned `earlier` stay where they are.
    """
    totals = sum(strata.values(), Counter[str]())
    shares = {subject: np.array([counts[s] / totals[s] for s in sorted(totals)]) for subject, counts in strata.items()}
    filled = np.zeros((folds, len(totals)))
    assigned = {subject: fold for subject, fold in (earlier or {}).items() if subject in shares}
    for subject, fold in assigned.items():
        filled[fold] += shares[subject]
    for subject in sorted(shares.keys() - assigned.keys(), key=lambda name: (-shares[name].sum(), name)):
        # The fold that has least of what this subject brings; of equals, the emptiest.
        fold = int(np.lexsort((filled.sum(axis=1), filled @ shares[subject]))[0])
        filled[fold] += shares[subject]
        assigned[subject] = fold
    return assigned


def hold_out(
    subjects: Sequence[str | None], times: Sequence[int], known: Collection[int] = ()
) -> tuple[set[int], set[int]]:
    """Return the indices of the validation frames, and of others too near them in time to train on.

    They are taken, if they can be, from the frames whose times are not `known` to the model that is to be beaten.
    """
    if len(subjects) < _FEWEST_FRAMES:
        return set(), set()
    wanted = min(_VALIDATION_SHARE * len(subjects), _ENOUGH_FRAMES)
    sizes = Counter(filter(None, subjects))
    unseen = sizes.keys() - {subject for subject, time in zip(subjects, times, strict=True) if time in known}
    chosen, count = set(), 0
    for subject in sorted(unseen, key=lambda name: hashlib.sha256(name.encode()).digest()):
        if count < wanted and count + sizes[subject] <= _LARGEST_SHARE * len(subjects):
            chosen.add(subject)
            count += sizes[subject]
    if len(sizes) >= _FEWEST_SUBJECTS and count >= wanted / 2:
        return {index for index, subject in enumerate(subjects) if subject in chosen}, set()
    # Without enough subjects, the last frames are held out.
    in_order = sorted(range(len(times)), key=times.__getitem__)
    candidates = [index for index in in_order if times[index] not in known] or in_order
    held = candidates[-max(1, round(wanted)) :]
    held_times = np.array([times[index] for index in held])
    gaps = {index: np.abs(held_times - times[index]).min() for index in set(in_order) - set(held)}
    return set(held), {index for index in sorted(gaps, key=gaps.__getitem__)[: len(held)] if gaps[index] <= _GAP}
