"""Takes a snapshot's images into the frame store. An erasure, here or there, may have taken pages out of a file."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from annotator.errors import UserError, at
from annotator.media.images import read_pixels
from annotator.media.pages import only_pages
from annotator.media.paths import clean_path
from annotator.media.store import FrameStore, StagingArea, digest_of
from annotator.progress import Progress
from annotator.versioning.snapshots.incoming import Incoming
from annotator.versioning.snapshots.layout import FrameKey, FrameRow


@dataclass(frozen=True)
class StagedFrames:
    new: list[FrameRow]
    moved: list[FrameRow]  # known frames with the digest of a file that has their pages and new ones too


def stage_images(
    staging: StagingArea,
    incoming: Incoming,
    frames: Sequence[FrameRow],
    known: Mapping[FrameKey, FrameRow],
    progress: Progress,
) -> StagedFrames:
    """Hold the images of new frames, and those that the store has lost."""
    _check_same_images(staging.store, incoming, frames, known)
    pages = defaultdict(set)
    for row in frames:
        pages[row.digest].add(_page(row))
    of_new = {row.digest for row in frames if row.key not in known}
    of_known = {row.digest for row in known.values()}
    needed = {row.digest for row in frames if not row.left_out}
    stored = {digest: digest for digest in pages}
    for done, digest in enumerate(pages):
        progress(f"Restoring {incoming.snapshot.name}", done / len(pages))
        was_lost = digest not in needed and not incoming.snapshot.has_image(digest)
        if (digest in of_new or digest in of_known) and not was_lost:
            content = incoming.snapshot.read(digest)
            if digest in incoming.erased_digests and digest not in of_known:
                content = only_pages(content, pages[digest])
                stored[digest] = digest_of(content)
            staging.hold(stored[digest], content)
    rows = [replace(row, digest=stored[row.digest]) for row in frames if row.digest in of_new]
    return StagedFrames(
        new=[row for row in rows if row.key not in known],
        moved=[row for row in rows if row.key in known and known[row.key].digest != row.digest],
    )


def _check_same_images(
    store: FrameStore, incoming: Incoming, frames: Sequence[FrameRow], known: Mapping[FrameKey, FrameRow]
) -> None:
    """Refuse another image under a known path. Files may differ, if only in their other pages."""
    name, differing = incoming.snapshot.name, defaultdict(list)
    for row in frames:
        if clean_path(row.path) != row.path:
            raise UserError(f"The snapshot of {name} has a frame at {row.path!r}, which is no path inside a dataset.")
        if (ours := known.get(row.key, row).digest) not in (row.digest, incoming.erased.current_digest(row.digest)):
            differing[ours, row.digest].append(row)
    for (ours, theirs), rows in differing.items():
        with at(rows[0].path):
            our_file, their_file = store.read(ours), incoming.snapshot.read(theirs)
        for row in (rows[0], rows[-1]):
            if not np.array_equal(read_pixels(our_file, _page(row)), read_pixels(their_file, _page(row))):
                raise UserError(f"{name} has another image at {row.path!r}. Restore in a fresh clone.")


def _page(row: FrameRow) -> int:
    return row.index if row.time is None else 0  # A video's frame is stored by itself.
