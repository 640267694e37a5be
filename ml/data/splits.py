"""Cross-validation folds and validation sets that keep each subject together."""

import hashlib
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

import numpy as np

FEWEST_FRAMES = 5  # on which two models are compared
FEW_FRAMES = 60  # Fewer are cross-validated: the share that could be held out of them would be a handful.
_FEWEST_SUBJECTS = 3
_VALIDATION_SHARE, _LARGEST_SHARE = 0.15, 0.35  # of the labelled frames
_SMALLEST_FOLD = 0.25  # of the frames that are cross-validated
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
    if len(subjects) < FEWEST_FRAMES:
        return set(), set()
    wanted = min(max(_VALIDATION_SHARE * len(subjects), FEWEST_FRAMES), _ENOUGH_FRAMES)
    sizes = Counter(filter(None, subjects))
    unseen = sizes.keys() - {subject for subject, time in zip(subjects, times, strict=True) if time in known}
    chosen, count = set(), 0
    for subject in sorted(unseen, key=lambda name: hashlib.sha256(name.encode()).digest()):
        if count < wanted and count + sizes[subject] <= _LARGEST_SHARE * len(subjects):
            chosen.add(subject)
            count += sizes[subject]
    if len(sizes) >= _FEWEST_SUBJECTS and count >= max(wanted / 2, FEWEST_FRAMES):
        return {index for index, subject in enumerate(subjects) if subject in chosen}, set()
    # Without enough subjects, the last frames are held out.
    held = _candidates(times, known)[-round(wanted) :]
    held_times = np.array([times[index] for index in held])
    gaps = {index: np.abs(held_times - times[index]).min() for index in set(range(len(times))) - set(held)}
    return set(held), {index for index in sorted(gaps, key=gaps.__getitem__)[: len(held)] if gaps[index] <= _GAP}


def cross_validation_folds(
    subjects: Sequence[str | None], times: Sequence[int], known: Collection[int] = ()
) -> list[set[int]]:
    """Split the indices of a few frames into folds, so that each frame can validate a model that has not seen it.

    Frames whose times are `known` to the model that is to be beaten are in no fold, if enough others are left.
    """
    if len(subjects) < FEWEST_FRAMES:
        return []
    candidates = _candidates(times, known)
    if len(candidates) <= _LARGEST_SHARE * len(subjects):
        return [set(candidates)]
    sizes = Counter(subjects[index] or "" for index in candidates)
    fold_of = assign_folds({subject: Counter(frames=size) for subject, size in sizes.items()}, 2)
    first = {index for index in candidates if fold_of[subjects[index] or ""] == 0}
    smaller = min(len(first), len(candidates) - len(first))
    if len(sizes) < _FEWEST_SUBJECTS or smaller < _SMALLEST_FOLD * len(candidates):
        first = _earlier_halves(subjects, candidates)
    return [first, set(candidates) - first]


def _earlier_halves(subjects: Sequence[str | None], indices: Sequence[int]) -> set[int]:
    """Return the earlier half of each subject's frames, so that few have a neighbour in time in the other fold."""
    chosen: list[int] = []
    count = 0
    for subject in dict.fromkeys(subjects[index] for index in indices):
        own = [index for index in indices if subjects[index] == subject]
        count += len(own)
        chosen += own[: count // 2 - len(chosen)]
    return set(chosen)


def _candidates(times: Sequence[int], known: Collection[int]) -> list[int]:
    """Return the indices to validate on, in order of time: those that are not known, or if they are too few all."""
    in_order = sorted(range(len(times)), key=times.__getitem__)
    unseen = [index for index in in_order if times[index] not in known]
    return unseen if len(unseen) >= FEWEST_FRAMES else in_order
