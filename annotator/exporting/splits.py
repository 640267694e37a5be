"""Train, validation and test, with no subject in two of them."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace

from annotator.errors import UserError
from annotator.exporting.selection import SPLITS
from annotator.label import LabelledFrame
from annotator.media.paths import uncut
from annotator.media.store import digest_of
from annotator.pipeline.grouping import groups_of
from annotator.progress import Progress
from annotator.wording import counted


def splitter(
    frames: Callable[[], Iterable[LabelledFrame]],
    shares: tuple[float, ...],
    read: Callable[[str], bytes],
    progress: Progress,
) -> Callable[[LabelledFrame], str]:
    """Return the function that names a frame's split. The largest subject goes first, to the split that lacks most."""
    sizes, groups = Counter(frame.subject or "" for frame in frames()), {}
    if "" in sizes:
        bare = [replace(frame, path=uncut(frame.path), labels={}, attributes={}) for frame in frames()]
        groups = groups_of(bare, read, progress)
        sizes = Counter(frame.subject or groups[frame.path] for frame in bare)
    lacking = {name: sizes.total() * share / sum(shares) for name, share in zip(SPLITS, shares, strict=False) if share}
    if len(sizes) < len(lacking):
        raise UserError(
            f"A split into {len(lacking)} needs as many subjects, "
            f"and these frames are of {counted(len(sizes), 'subject')}, "
            "counting each video and each group of look-alikes as one."
        )
    chosen: dict[str, str] = {}
    empty = set(lacking)
    for subject in sorted(sizes, key=lambda name: (-sizes[name], digest_of(name.encode()))):
        candidates = empty if len(sizes) - len(chosen) == len(empty) else lacking
        chosen[subject] = split = max(sorted(candidates), key=lacking.__getitem__)
        lacking[split] -= sizes[subject]
        empty.discard(split)
    return lambda frame: chosen[frame.subject or groups[uncut(frame.path)]]
