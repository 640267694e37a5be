"""What stands for a subject where frames name none, so that folds and splits part no look-alikes."""

from collections.abc import Callable, Sequence
from itertools import chain

import numpy as np

from annotator.label import LabelledFrame
from annotator.media.images import read_grey
from annotator.media.paths import uncut
from annotator.progress import Progress


def groups_of(frames: Sequence[LabelledFrame], read: Callable[[str], bytes], progress: Progress) -> dict[str, str]:
    """By path. Frames of one file, and those that look alike, go together: with a subject, if one of them names it."""
    from ml.quality.duplicates import SAME_SESSION, joined, similar_pairs
    from ml.quality.embedding import embedding

    embeddings, firsts = [], dict[str, int]()
    for place, frame in enumerate(frames):
        progress("Grouping frames without a subject", place / len(frames))
        embeddings.append(embedding(read_grey(read(frame.digest), frame.index)))
        firsts.setdefault(uncut(frame.path), place)
    by_file = np.arange(len(frames)), np.array([firsts[uncut(frame.path)] for frame in frames])
    alike = (pairs[:2] for pairs in similar_pairs(np.array(embeddings), SAME_SESSION))
    leaders = joined(len(frames), chain([by_file], alike)).tolist()
    subjects = {leader: frame.subject for leader, frame in zip(leaders, frames, strict=True) if frame.subject}
    return {
        frame.path: subjects.get(leader) or f"like {frames[leader].path}"
        for leader, frame in zip(leaders, frames, strict=True)
        if not frame.subject
    }
