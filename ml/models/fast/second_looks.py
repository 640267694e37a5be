"""Improves segmentations by looking again: at other scales, from a crop that fits better, and mirrored and turned."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ml.inference.runners import Runner
from ml.metrics.scores import GOOD_ERROR
from ml.models.fast.segmentation import Segmentation, segment
from ml.parallel import chunks

_DOUBTFUL, _CERTAIN = 0.8, 0.92  # confidences, below which other scales are tried, and several looks are averaged
_MISFIT = 0.3  # log ratio of a crop's side to the one that its pupil calls for, from which it is cut again
_VARIANTS = ((0.85, 0, -1), (1, math.pi, 1), (1.15, math.pi, -1))  # zoom, rotation and mirroring
_SAME_PLACE, _SAME_SIZE = 0.2, math.log(1.3)  # diameters; log ratio


def improve(segmenter: Runner, firsts: Sequence[Segmentation], zooms: Sequence[float]) -> list[Segmentation]:
    improved = recentre(segmenter, _try_other_zooms(segmenter, firsts, zooms))
    unsure = {i: each for i, each in enumerate(improved) if each.confidence < _CERTAIN}
    for i, averaged in zip(unsure, average(segmenter, list(unsure.values())), strict=True):
        improved[i] = averaged
    return improved


def recentre(segmenter: Runner, segmentations: Sequence[Segmentation]) -> list[Segmentation]:
    """Look again wherever the pupil turned out to fit its crop badly."""
    crops = ((i, each, each.fitting_crop()) for i, each in enumerate(segmentations))
    views = {i: (each.image, crop) for i, each, crop in crops if each.crop.differs_from(crop, _MISFIT)}
    again = dict(zip(views, segment(segmenter, list(views.values())), strict=True))
    return [again.get(i, each) for i, each in enumerate(segmentations)]


def average(segmenter: Runner, segmentations: Sequence[Segmentation]) -> list[Segmentation]:
    """Give each the mean place and size of several looks at it. Where those scatter, its confidence falls."""
    views = [
        (each.image, replace(crop, side=zoom * crop.side, rotation=rotation, stretch=mirror))
        for each, crop in zip(segmentations, map(Segmentation.fitting_crop, segmentations), strict=True)
        for zoom, rotation, mirror in _VARIANTS
    ]
    return list(map(_mean, segmentations, chunks(segment(segmenter, views), len(_VARIANTS))))


def are_alike(one: Segmentation, other: Segmentation) -> bool:
    is_near = math.dist(one.centre, other.centre) < _SAME_PLACE * one.ellipse.diameter
    return is_near and abs(math.log(one.ellipse.diameter / other.ellipse.diameter)) < _SAME_SIZE


def _try_other_zooms(segmenter: Runner, firsts: Sequence[Segmentation], zooms: Sequence[float]) -> list[Segmentation]:
    best = list(firsts)
    tries = [(i, zoom) for i, first in enumerate(firsts) if first.confidence < _DOUBTFUL for zoom in zooms]
    views = [(firsts[i].image, replace(firsts[i].crop, side=zoom * firsts[i].crop.side)) for i, zoom in tries]
    for (i, _), other in zip(tries, segment(segmenter, views), strict=True):
        best[i] = max(best[i], other, key=lambda each: each.confidence)
    return best


def _mean(first: Segmentation, others: Sequence[Segmentation]) -> Segmentation:
    looks = [first, *others]
    best = max(looks, key=lambda each: each.confidence)
    alike = [each for each in looks if are_alike(best, each)]
    weights = [each.confidence**2 + 1e-9 for each in alike]
    centres = np.array([complex(*each.centre) for each in alike])
    shift = complex(np.average(centres, weights=weights)) - complex(*best.centre)
    scatter = float(centres.std()) / (GOOD_ERROR * best.ellipse.diameter)
    confidence = sum(each.confidence for each in alike) / len(looks) / (1 + scatter**2)
    growth = float(np.average([each.ellipse.diameter for each in alike], weights=weights)) / best.ellipse.diameter
    return best.moved(shift.real, shift.imag).grown(growth)._replace(confidence=confidence)
