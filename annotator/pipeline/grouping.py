"""Finds the frames that folds and splits must keep together: duplicates, and what stands for a missing subject."""

from collections.abc import Callable, Sequence
from itertools import chain

import numpy as np

from annotator.db.frames import pupil_summary
from annotator.label import LabelledFrame
from annotator.media.images import read_grey
from annotator.media.paths import uncut
from annotator.progress import Progress
from ml.pupil import Array


def groups_of(frames: Sequence[LabelledFrame], read: Callable[[str], bytes], progress: Progress) -> dict[str, str]:
    """Name each path's group: the frames of one file and those that look alike, with a subject if one has any."""
    from ml.quality.duplicates import SAME_SESSION, joined, similar_pairs
    from ml.quality.embedding import embedding

    embeddings = []
    first_of_file: dict[str, int] = {}
    for position, frame in enumerate(frames):
        progress("Grouping frames without a subject", position / len(frames))
        embeddings.append(embedding(read_grey(read(frame.digest), frame.index)))
        first_of_file.setdefault(uncut(frame.path), position)
    by_file = np.arange(len(frames)), np.array([first_of_file[uncut(frame.path)] for frame in frames])
    alike = (pairs[:2] for pairs in similar_pairs(np.array(embeddings), SAME_SESSION))
    leaders = joined(len(frames), chain([by_file], alike)).tolist()
    subjects = {leader: frame.subject for leader, frame in zip(leaders, frames, strict=True) if frame.subject}
    return {
        frame.path: subjects.get(leader) or f"like {frames[leader].path}"
        for leader, frame in zip(leaders, frames, strict=True)
        if not frame.subject
    }


def duplicates_among(
    frames: Sequence[LabelledFrame], grey: Callable[[LabelledFrame], Array], progress: Progress
) -> list[int]:
    """Return, for each frame, the position of the first of its duplicates."""
    from ml.quality.duplicates import duplicate_groups
    from ml.quality.embedding import embedding

    embeddings, firsts = [], dict[tuple[str, int], int]()
    for position, frame in enumerate(frames):
        progress("Looking for duplicates", position / len(frames))
        embeddings.append(embedding(grey(frame)))
    same = [firsts.setdefault((frame.digest, frame.index), position) for position, frame in enumerate(frames)]
    return list(duplicate_groups(np.array(embeddings), np.array(same), np.array(list(map(_pupil_of, frames)))).tolist())


def _pupil_of(frame: LabelledFrame) -> Array:
    """Return the pupil's x, y and diameter in widths of the frame, or NaN."""
    summary = pupil_summary(list(frame.pupils.values()))
    return np.asarray(np.array([summary["x"], summary["y"], summary["size"]], float) / frame.width)
