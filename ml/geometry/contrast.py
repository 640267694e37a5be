"""Whether a pupil is brighter than the iris around it."""

import numpy as np

from ml.pupil import Array, Ellipse

_RAYS = 24
_INSIDE, _OUTSIDE = (0.5, 0.7), (1.2, 1.4)  # radii


def is_bright(image: Array, pupil: Ellipse) -> bool:
    """Let rays across the edge vote, so that neither a glint nor a lid decides."""
    spokes = pupil.outline(_RAYS) - pupil.centre
    points = np.rint(pupil.centre + np.multiply.outer(_INSIDE + _OUTSIDE, spokes)).astype(int)
    greys = image[points[..., 1].clip(0, image.shape[0] - 1), points[..., 0].clip(0, image.shape[1] - 1)].astype(float)
    return bool(np.median(greys[: len(_INSIDE)].mean(axis=0) - greys[len(_INSIDE) :].mean(axis=0)) > 0)
