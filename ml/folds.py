"""Cross-validation folds that never split a subject."""

from collections import Counter
from collections.abc import Mapping

import numpy as np


def assign_folds(
    strata: Mapping[str, Counter[str]], folds: int, earlier: Mapping[str, int] | None = None
) -> dict[str, int]:
    """Maps each subject to a fold, spreading every stratum (a sort of label) as evenly as subjects allow.

    Subjects that were dealt `earlier` stay where they are.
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
