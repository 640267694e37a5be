"""Follows the pupil's edge away from a person's label, so that one correction mends a whole bad stretch.

The label says which edge is the pupil's. The size is still measured as on all other frames, so the trace gets no step.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from ml.geometry.edge_fit import fit_edges
from ml.geometry.levels import usable_levels
from ml.inference.measuring import Convention, measure
from ml.inference.traces import DOUBTFUL
from ml.inference.tracking import Followed
from ml.inference.tracks import OPEN, diameters
from ml.pupil import Array, Prediction, Pupil, State

_CONFIDENCE = 0.95  # of a pupil that is followed from a label
_LEAST_SUPPORT, _SUPPORT_LOST = 0.4, 0.15  # of the rim
_LABEL_OFF = 0.2  # diameters; a label that is further from the edge means something else
_SAME = 0.04  # diameters
_ENOUGH_AGREEING = 3  # frames in a row, after which the track is right again by itself
_LONGEST_LOSS = 60  # frames, as in a blink, after which the edge is not looked for any more


def agrees(entry: Array, pupil: Pupil) -> bool:
    """Tell whether a track's entry is sure of this very pupil."""
    if not (shape := pupil.extent()) or entry["state"] != OPEN or not entry["confidence"] >= DOUBTFUL:
        return False
    off = np.abs([entry["cx"] - shape.cx, entry["cy"] - shape.cy, diameters(entry) - shape.diameter])
    return bool((off <= _SAME * shape.diameter).all())


def anchored(frame: Array, label: Pupil, convention: Convention) -> Followed | None:
    """Return the pupil to follow, or None if the label lies on no edge."""
    if label.state not in (State.OPEN, None) or not (shape := label.extent()) or not shape.rx * shape.ry:
        return None
    rough = Prediction(Pupil(State.OPEN, label.place(), shape, label.contour), _CONFIDENCE)
    [found] = measure([usable_levels(frame)], [(rough, convention)])
    is_near = convention.as_label(found.fit.ellipse).distance(shape) <= _LABEL_OFF * shape.diameter
    return Followed(found, found.fit.ellipse) if is_near and found.fit.support >= _LEAST_SUPPORT else None


def follow(anchor: Followed, frames: Iterable[tuple[Array | None, Array]]) -> Iterator[Prediction | None]:
    """Take the frames away from the anchor's, each with its entry in the track, and yield what should replace that."""
    followed, agreeing, lost = replace(anchor), 0, 0
    least_support = max(_LEAST_SUPPORT, anchor.first.fit.support - _SUPPORT_LOST)
    for frame, entry in frames:
        fits = [] if frame is None else fit_edges([usable_levels(frame)], [followed.edge])
        if fits and fits[0].support >= least_support and followed.can_be(fits[0], frames=lost + 1):
            prediction, lost = followed.move_to(fits[0].ellipse), 0
            agreeing = agreeing + 1 if agrees(entry, prediction.pupil) else 0
            yield None if agreeing else prediction
        else:
            lost += 1
            agreeing = agreeing + 1 if _is_sure_and_like(entry, followed) else 0
            yield None
        if agreeing >= _ENOUGH_AGREEING or lost > _LONGEST_LOSS:
            return


def _is_sure_and_like(entry: Array, followed: Followed) -> bool:
    """Tell whether the track has the same pupil a saccade further, where the edge alone cannot follow it."""
    last = followed.first.convention.as_label(followed.edge)
    is_as_large = abs(diameters(entry) - last.diameter) <= _LABEL_OFF * last.diameter
    is_near = np.hypot(entry["cx"] - last.cx, entry["cy"] - last.cy) <= last.diameter
    return bool(entry["confidence"] >= DOUBTFUL and is_as_large and is_near)
