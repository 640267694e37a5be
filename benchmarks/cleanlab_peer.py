"""Runs in an environment with cleanlab. Reads labels and chances as JSON, and prints which labels it doubts."""

import json
import sys

import numpy as np
from cleanlab.filter import find_label_issues
from cleanlab.rank import get_label_quality_scores

if __name__ == "__main__":
    labels, chances = map(np.array, json.load(sys.stdin))
    flagged = np.flatnonzero(find_label_issues(labels, chances, n_jobs=1))
    json.dump(
        {"flagged": flagged.tolist(), "ranked": np.argsort(get_label_quality_scores(labels, chances)).tolist()},
        sys.stdout,
    )
