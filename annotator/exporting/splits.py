"""Train, validation and test, with no subject and no image in two of them."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from annotator.errors import UserError
from annotator.exporting.selection import SPLITS
from annotator.label import LabelledFrame
from annotator.media.paths import uncut
from annotator.media.store import digest_of
from annotator.pipeline.grouping import groups_of
from annotator.progress import Progress
from annotator.wording import counted


def splitter(
    listed: Callable[[], Iterable[LabelledFrame]],
    stand_ins: Sequence[tuple[LabelledFrame, int]],
    shares: tuple[float, ...],
    read: Callable[[str], bytes],
    progress: Progress,
) -> Callable[[LabelledFrame], str]:
    """Return the function that names a frame's split. The largest subject goes first, to the split that lacks most.

    Each of the `stand_ins` is for so many unlisted frames of a recording.
    """

    def frames() -> Iterable[LabelledFrame]:
        return chain(listed(), (frame for frame, _ in stand_ins))

    groups = {}
    if not all(frame.subject for frame in frames()):
        bare = [replace(frame, path=uncut(frame.path), labels={}, attributes={}) for frame in frames()]
        groups = groups_of(bare, read, progress)

    def subject_of(frame: LabelledFrame) -> str:
        return frame.subject or groups[uncut(frame.path)]

    leaders = _joined_by_copies(frames(), subject_of)
    sizes = Counter(leaders[subject_of(frame)] for frame in listed())
    for frame, count in stand_ins:
        sizes[leaders[subject_of(frame)]] += count
    lacking = {name: sizes.total() * share / sum(shares) for name, share in zip(SPLITS, shares, strict=False) if share}
    if len(sizes) < len(lacking):
        raise UserError(
            f"A split into {len(lacking)} needs as many subjects, "
            f"and these frames are of {counted(len(sizes), 'subject')}, "
            "counting as one each video, each group of look-alikes, and subjects that share an identical image."
        )
    chosen: dict[str, str] = {}
    empty = set(lacking)
    for subject in sorted(sizes, key=lambda name: (-sizes[name], digest_of(name.encode()))):
        candidates = empty if len(sizes) - len(chosen) == len(empty) else lacking
        chosen[subject] = split = max(sorted(candidates), key=lacking.__getitem__)
        lacking[split] -= sizes[subject]
        empty.discard(split)
    return lambda frame: chosen[leaders[subject_of(frame)]]


def _joined_by_copies(frames: Iterable[LabelledFrame], subject_of: Callable[[LabelledFrame], str]) -> dict[str, str]:
    """Return for each subject the one that stands for all with which it shares an image, directly or through others."""
    from ml.quality.duplicates import joined  # SciPy is slow to load.

    numbers: dict[str, int] = {}
    owners: dict[int, int] = {}  # by the hash of an image
    links = {(0, 0)}
    for frame in frames:
        number = numbers.setdefault(subject_of(frame), len(numbers))
        page = frame.index if frame.time is None else 0  # A video's frames are stored one by one.
        links.add((number, owners.setdefault(hash((frame.digest, page)), number)))
    first, second = np.array(list(links)).T
    names = list(numbers)
    return {name: names[leader] for name, leader in zip(names, joined(len(names) + 1, [(first, second)]), strict=False)}
