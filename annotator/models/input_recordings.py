"""The recordings that `predict` is given: videos and, where the user gives them a clock, stacks and numbered images."""

import posixpath
import re
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from annotator.errors import UserError, at
from annotator.formats.archives import Archive
from annotator.media.images import PAGED_SUFFIXES, frame_pages, read_grey
from annotator.media.paths import is_video, natural_order
from annotator.media.recent import RecentFiles
from ml.pupil import Array

if TYPE_CHECKING:
    from annotator.media.video_index import VideoFacts

ReadFrames = Callable[[range], list[Array | None]]  # grey, and None for one that is damaged
ASSUMED_RATE = 30  # of images; it only tells the unit of their timestamps
_LAST_NUMBER = re.compile(r"(\d{1,18})\.\w+$")
ANOTHER_SIZE = "the frames of a recording must have one size and type, and this differs from the first"


@dataclass(frozen=True)
class InputRecording:
    name: str  # of its first file
    times: Array
    place_of: Callable[[int], tuple[str, int | None]]  # a frame's file, and its index if that has several
    opened: Callable[[], AbstractContextManager[ReadFrames]]  # Each process opens it for itself.
    facts: "VideoFacts | None" = None


def group_images(files: RecentFiles, names: Sequence[str]) -> list[list[str]]:
    """Return the files of each recording: a video or a stack by itself, or the other images of a folder."""
    groups = defaultdict(list)
    for name in names:
        is_alone = is_video(name) or len(pages_of(files, name)) > 1
        groups[is_alone, name if is_alone else posixpath.dirname(name)].append(name)
    return [sorted(group, key=natural_order) for group in groups.values()]


def refuse_missing_numbers(archive: Archive, names: Sequence[str]) -> None:
    """With a frame rate for a clock, one missing image would shift the times of all later ones."""
    numbered = [(int(found[1]), name) for name in names if (found := _LAST_NUMBER.search(name))]
    steps = [(later - number, name) for (number, name), (later, _) in pairwise(numbered)]
    gaps = [name for step, name in steps if step > 1]
    if gaps and sum(step == 1 for step, _ in steps) > len(gaps):  # Other numbers do not count frames.
        advice = "Put the missing images back, or give --timestamps with a time for each image that is there"
        raise UserError(f"{archive.place(gaps[0])}: the next number is missing, so --fps would shift times. {advice}.")


def pages_of(files: RecentFiles, name: str) -> Sequence[int]:
    return frame_pages(files(name)) if name.lower().endswith(PAGED_SUFFIXES) else (0,)


def open_recording(archive: Archive, files: RecentFiles, names: list[str]) -> AbstractContextManager[InputRecording]:
    return _video(archive, names[0]) if is_video(names[0]) else nullcontext(_images(archive, files, names))


@contextmanager
def _video(archive: Archive, name: str) -> Iterator[InputRecording]:
    from annotator.media.video import Video  # FFmpeg is slow to load.
    from annotator.media.video_index import index_video

    @contextmanager
    def opened() -> Iterator[ReadFrames]:
        with path.open("rb") as file, Video(file, index) as video:
            yield video.greys

    with tempfile.TemporaryDirectory() if archive.is_zip else nullcontext() as scratch:
        with at(archive.place(name)), archive.open(name) as file:
            path = Path(scratch, posixpath.basename(name)) if scratch else Path(archive.place(name))
            if scratch:  # Each seek in a zip would unpack it from its start.
                with path.open("wb") as copy:
                    shutil.copyfileobj(file, copy)
            with path.open("rb") as local:
                index = index_video(local)
        yield InputRecording(name, index.times, lambda frame: (name, frame), opened, index.facts)


def _images(archive: Archive, files: RecentFiles, names: list[str]) -> InputRecording:
    pages = pages_of(files, names[0])
    places = [(names[0], page) for page in pages] if len(pages) > 1 else [(name, None) for name in names]
    with at(archive.place(names[0])):
        shape = read_grey(files(names[0]), pages[0]).shape

    def read(frame: int) -> Array:
        name, page = places[frame]
        with at(archive.place(name)):
            if (grey := read_grey(files(name), page or 0)).shape != shape:
                raise UserError(ANOTHER_SIZE)
        return grey

    times = np.arange(len(places)) / ASSUMED_RATE
    return InputRecording(names[0], times, places.__getitem__, lambda: nullcontext(lambda some: list(map(read, some))))
