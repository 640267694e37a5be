"""Frames that look the same, whatever their size, brightness or compression."""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ml.shapes import Array

Pairs = tuple[Array, Array, Array]  # two indices, the lower first, and their similarity

ALIKE = 0.92  # Copies of one frame are above it, and frames of two people below.
SAME_SESSION = 0.89  # For folds, where joining two people does no harm.
SAME_PICTURE = 0.985  # Above it, the pupil has seldom moved.
_MOVED = 0.15  # diameters
_ALL_BUT_SAME = 0.98
_AS_ALIKE = 0.004
_LINKS = 6
_CELL = 400  # frames, on average, in a region of look-alikes
_REGIONS = 3  # that each frame is looked for in
_BLOCK = 4_000_000  # likenesses at a time


def similar_pairs(embeddings: Array, least: float = ALIKE) -> Iterator[Pairs]:
    """Some come more than once. Only frames of one region are compared, so time grows about as their number does."""
    for own, members, similarity in _blocks(embeddings):
        first, second = np.nonzero((similarity >= least) & (own[:, None] < members))
        yield own[first], members[second], similarity[first, second]


def nearest(embeddings: Array, count: int, least: float) -> tuple[Array, Array]:
    """Return the `count` frames most like each frame, and their similarities; -1 and 0 where there are fewer."""
    found, similarity = np.full((len(embeddings), count), -1), np.zeros((len(embeddings), count), np.float32)
    for own, members, block in _blocks(embeddings):
        lines = np.arange(len(own))
        for _ in range(count):
            best = block.argmax(axis=1)
            value, block[lines, best] = block[lines, best], 0
            weakest, is_known = similarity[own].argmin(axis=1), (found[own] == members[best, None]).any(axis=1)
            is_new = (value > np.maximum(least, similarity[own, weakest])) & ~is_known
            places = own[is_new], weakest[is_new]
            found[places], similarity[places] = members[best[is_new]], value[is_new]
    return found, similarity


def _blocks(embeddings: Array) -> Iterator[tuple[Array, Array, Array]]:
    """Some frames of a region, all its frames, and the similarity of each to each; 0 to itself."""
    for members in _regions(embeddings):
        vectors, rows = embeddings[members].astype(np.float32), max(1, _BLOCK // len(members))
        for start in range(0, len(members), rows):
            block = vectors[start : start + rows] @ vectors.T
            np.fill_diagonal(block[:, start:], 0)
            yield members[start : start + rows], members, block


def joined(count: int, links: Iterable[tuple[Array, Array]]) -> Array:
    """For each of `count` frames, the lowest index that a chain of links leads to."""
    lowest = np.arange(count)
    for first, second in links:
        ends, numbers = np.unique(np.concatenate([lowest[first], lowest[second]]), return_inverse=True)
        graph = coo_array((np.ones(len(first), bool), tuple(numbers.reshape(2, -1))), (len(ends), len(ends)))
        _, leaders, groups = np.unique(connected_components(graph, directed=False)[1], True, True)
        renamed = np.arange(count)
        renamed[ends] = ends[leaders[groups]]
        lowest = renamed[lowest]
    return lowest


def duplicate_groups(embeddings: Array, same: Array, pupils: Array) -> Array:
    """For each frame, its group's first. `same` gives each a frame that is known to be the same picture.

    A frame joins those most like it, not all that are alike, or a whole recording would chain into one group.
    From a camera that stands still all frames are alike, so `pupils` parts them: x, y and the diameter, in widths of
    the frame, or NaN.
    """
    others, similarity = nearest(embeddings, _LINKS, ALIKE)
    is_link = (others >= 0) & (
        similarity >= np.minimum(similarity.max(axis=1, keepdims=True) - _AS_ALIKE, _ALL_BUT_SAME)
    )
    gaps = np.linalg.norm(pupils[others, :2] - pupils[:, None, :2], axis=2)
    is_link &= (similarity >= SAME_PICTURE) | ~(gaps > _MOVED * np.fmax(pupils[others, 2], pupils[:, None, 2]))
    return joined(len(same), [(np.arange(len(same)), same), (np.nonzero(is_link)[0], others[is_link])])


def most_different(embeddings: Array, count: int) -> list[int]:
    """The most usual frame, and then each time the one least like any before it."""
    vectors = embeddings.astype(np.float32)
    # A blank frame is like no other, but teaches nothing.
    similarity = np.where(vectors.any(axis=1), -9, 9).astype(np.float32)
    picked = [int((vectors @ vectors.mean(axis=0)).argmax())]
    while len(picked) < min(count, len(vectors)):
        similarity = np.maximum(similarity, vectors @ vectors[picked[-1]])
        similarity[picked[-1]] = np.inf
        picked.append(int(similarity.argmin()))
    return picked


def _regions(embeddings: Array) -> list[Array]:
    """Overlapping clusters, by k-means on a subset."""
    usable = np.flatnonzero(embeddings.any(axis=1))
    if (count := len(usable) // _CELL) <= 2 * _REGIONS:
        return [usable] if len(usable) else []
    subset = embeddings[np.random.default_rng(0).choice(usable, 40 * count, replace=False)].astype(np.float32)
    centres = subset[:count].copy()
    for _ in range(6):
        np.add.at(centres, (subset @ centres.T).argmax(axis=1), subset)
        centres /= np.linalg.norm(centres, axis=1, keepdims=True)
    homes = np.concatenate(
        [
            np.argpartition(embeddings[some].astype(np.float32) @ centres.T, -_REGIONS)[:, -_REGIONS:].copy()
            for some in np.array_split(usable, count)
        ]
    ).ravel()
    order = np.argsort(homes, kind="stable")
    return [region for region in np.split(usable[order // _REGIONS], np.bincount(homes).cumsum()) if len(region)]
