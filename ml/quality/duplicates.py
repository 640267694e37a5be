"""Frames that look the same, whatever their size, brightness or compression."""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ml.pupil import Array

Pairs = tuple[Array, Array, Array]  # two indices, the lower first, and their similarity

DUPLICATE = 0.92  # Copies of one frame are above it, and frames of two people below.
SAME_SESSION = 0.89  # For folds, where joining two people does no harm.
SAME_PICTURE = 0.985  # Above it, the pupil has seldom moved.
NO_VIDEO = -1
_MOVED = 0.15  # diameters
_ALWAYS_LINKED = 0.98  # Below it, a frame is linked only to its best match, and to those within a tie of that.
_TIE = 0.004
_MOST_LINKS = 6
_CLUSTER_SIZE = 400  # frames, on average, in a cluster of look-alikes
_PROBES = 3  # clusters that each frame is searched for in
_BLOCK = 4_000_000  # similarities at a time


def similar_pairs(embeddings: Array, least: float = DUPLICATE) -> Iterator[Pairs]:
    """Yield similar pairs, some more than once. Only frames of a cluster are compared, so time is about linear."""
    for rows, members, similarity in _blocks(embeddings):
        first, second = np.nonzero((similarity >= least) & (rows[:, None] < members))
        yield rows[first], members[second], similarity[first, second]


def nearest(embeddings: Array, count: int, least: float, videos: Array | None = None) -> tuple[Array, Array]:
    """Return the `count` frames most like each frame, and their similarities; -1 and 0 where there are fewer.

    With `videos`, as in `duplicate_groups`, they are not of its own video.
    """
    found, similarity = np.full((len(embeddings), count), -1), np.zeros((len(embeddings), count), np.float32)
    for rows, members, block in _blocks(embeddings):
        lines = np.arange(len(rows))
        if videos is not None:
            block[(videos[rows, None] == videos[members]) & (videos[members] != NO_VIDEO)] = 0
        for _ in range(count):
            best = block.argmax(axis=1)
            value = block[lines, best]
            block[lines, best] = 0
            weakest = similarity[rows].argmin(axis=1)
            is_known = (found[rows] == members[best, None]).any(axis=1)
            is_new = (value > np.maximum(least, similarity[rows, weakest])) & ~is_known
            slots = rows[is_new], weakest[is_new]
            found[slots], similarity[slots] = members[best[is_new]], value[is_new]
    return found, similarity


def _blocks(embeddings: Array) -> Iterator[tuple[Array, Array, Array]]:
    """Yield some frames of a cluster, all its frames, and the similarity of each to each; 0 to itself."""
    for members in _clusters(embeddings):
        vectors = embeddings[members].astype(np.float32)
        step = max(1, _BLOCK // len(members))
        for start in range(0, len(members), step):
            block = vectors[start : start + step] @ vectors.T
            np.fill_diagonal(block[:, start:], 0)
            yield members[start : start + step], members, block


def joined(count: int, links: Iterable[tuple[Array, Array]]) -> Array:
    """Return, for each of `count` frames, the lowest index that a chain of links leads to."""
    lowest = np.arange(count)
    for first, second in links:
        ends, numbers = np.unique(np.concatenate([lowest[first], lowest[second]]), return_inverse=True)
        graph = coo_array((np.ones(len(first), bool), tuple(numbers.reshape(2, -1))), (len(ends), len(ends)))
        _, leaders, groups = np.unique(connected_components(graph, directed=False)[1], True, True)
        renamed = np.arange(count)
        renamed[ends] = ends[leaders[groups]]
        lowest = renamed[lowest]
    return lowest


def duplicate_groups(embeddings: Array, same: Array, pupils: Array, videos: Array | None = None) -> Array:
    """Return the first of each frame's group. `same` gives each a frame known to be the same picture.

    A frame joins those most like it, not all that are alike, or a whole recording would chain into one group.
    From a camera that stands still all frames are alike, so `pupils` separates them: x, y and the diameter, in widths
    of the frame, or NaN. `videos` has the number of each frame's, or `NO_VIDEO`; no group has two frames of one.
    """
    others, similarity = nearest(embeddings, _MOST_LINKS, DUPLICATE, videos)
    enough = np.minimum(similarity.max(axis=1, keepdims=True) - _TIE, _ALWAYS_LINKED)
    is_link = (others >= 0) & (similarity >= enough)
    gaps = np.linalg.norm(pupils[others, :2] - pupils[:, None, :2], axis=2)
    is_link &= (similarity >= SAME_PICTURE) | ~(gaps > _MOVED * np.fmax(pupils[others, 2], pupils[:, None, 2]))
    if videos is None:
        return joined(len(same), [(np.arange(len(same)), same), (np.nonzero(is_link)[0], others[is_link])])
    closest_first = np.argsort(-similarity[is_link], kind="stable")
    first = np.concatenate([np.arange(len(same)), np.nonzero(is_link)[0][closest_first]])
    return _joined_across(videos, first, np.concatenate([same, others[is_link][closest_first]]))


def _joined_across(videos: Array, first: Array, second: Array) -> Array:
    """Join as `joined` does, but pass over each link that would put two frames of one video into a group."""
    from scipy.cluster.hierarchy import DisjointSet  # It is slow to load, and only videos need it.

    is_free = (videos[first] == NO_VIDEO) & (videos[second] == NO_VIDEO)
    lowest = joined(len(videos), [(first[is_free], second[is_free])])
    ends = np.column_stack([lowest[first], lowest[second]])[~is_free & (first != second)]
    groups = DisjointSet(np.unique(ends).tolist())
    held = {frame: {int(videos[frame])} - {NO_VIDEO} for frame in groups}
    taken = np.zeros(len(ends), bool)
    for number, (one, other) in enumerate(ends.tolist()):
        if (ours := held[groups[one]]).isdisjoint(theirs := held[groups[other]]) and groups.merge(one, other):
            held[groups[one]], taken[number] = ours | theirs, True
    return np.asarray(joined(len(videos), [(ends[taken, 0], ends[taken, 1])])[lowest])


def most_different(embeddings: Array, count: int) -> list[int]:
    """Pick the most usual frame, and then each time the one least like any before it."""
    vectors = embeddings.astype(np.float32)
    # A blank frame is like no other, but of no use.
    similarity = np.where(vectors.any(axis=1), -2, 2).astype(np.float32)
    picked = [int((vectors @ vectors.mean(axis=0)).argmax())]
    while len(picked) < min(count, len(vectors)):
        similarity = np.maximum(similarity, vectors @ vectors[picked[-1]])
        similarity[picked[-1]] = np.inf
        picked.append(int(similarity.argmin()))
    return picked


def _clusters(embeddings: Array) -> list[Array]:
    """Find overlapping clusters, by k-means on a subset."""
    usable = np.flatnonzero(embeddings.any(axis=1))
    if (count := len(usable) // _CLUSTER_SIZE) <= 2 * _PROBES:
        return [usable] if len(usable) else []
    subset = embeddings[np.random.default_rng(0).choice(usable, 40 * count, replace=False)].astype(np.float32)
    centres = subset[:count].copy()
    for _ in range(6):
        np.add.at(centres, (subset @ centres.T).argmax(axis=1), subset)
        centres /= np.linalg.norm(centres, axis=1, keepdims=True)
    blocks = (embeddings[batch].astype(np.float32) @ centres.T for batch in np.array_split(usable, count))
    best = [np.argpartition(block, -_PROBES)[:, -_PROBES:].copy() for block in blocks]
    memberships = np.concatenate(best).ravel()
    members = usable[np.argsort(memberships, kind="stable") // _PROBES]
    return [cluster for cluster in np.split(members, np.bincount(memberships).cumsum()) if len(cluster)]
