"""From a rendered pupil's visible outline to its centre: by normals, by an ellipse fit, and by the centroid."""

import math
import time

import numpy as np

from benchmarks.papers.mask_experiments import covered_eyes, covered_share
from benchmarks.papers.study import print_table, with_interval
from ml.geometry.centres import Estimator
from ml.pupil import Example

_LIMITS = (0.05, 0.2, 0.4, 0.6)


def main() -> None:
    rows = []
    for shape, wobble in (("elliptic", 0), ("irregular", 0.04)):
        eyes = covered_eyes(range(1200), wobble)
        bands = np.searchsorted(_LIMITS, list(map(covered_share, eyes)))
        for estimator in Estimator:
            start = time.process_time()
            errors = np.array([_error(estimator, eye) for eye in eyes])
            milliseconds = 1000 * (time.process_time() - start) / len(eyes)
            columns = [*(errors[bands == band] for band in range(len(_LIMITS))), errors]
            rows.append(
                [shape, estimator, *(with_interval(p, range(len(p))) for p in columns), f"{milliseconds:.2f} ms"]
            )
    covered = [f"{100 * low:.0f} to {100 * high:.0f}%" for low, high in zip((0, *_LIMITS), _LIMITS, strict=False)]
    print_table("Mean error (% of the diameter), by the share covered", ["Pupils", "", *covered, "All", "Time"], rows)


def _error(estimator: Estimator, eye: Example) -> float:
    whole, contour = eye.pupil.ellipse, eye.pupil.contour
    assert whole and contour
    return 100 * math.dist(estimator.centre(contour.points), whole.centre) / whole.diameter


if __name__ == "__main__":
    main()
