"""The videos beside an exported table, each with its clock."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Mapping
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np

from annotator.errors import UserError, at
from annotator.formats.timestamps import ENDINGS, UNITS, read_clock, stamps_as_npy
from annotator.formats.writing import Draft, File
from annotator.label import LabelledFrame
from annotator.media.images import read_pixels
from annotator.versioning.contents import Contents
from annotator.versioning.snapshots.whole_videos import WholeVideo
from ml.pupil import Array

_PIECE = 1 << 20  # bytes
_NPY, _CSV, _ = ENDINGS
_Frames = dict[int, tuple[float, str]]  # the time and the digest, by index. An unlisted frame has no digest.


class TableVideos:
    """A recording that is `whole` is copied as it came. Any other is written anew, so that no other frame escapes."""

    def __init__(
        self, contents: Contents, recordings: Mapping[str, WholeVideo], whole: Container[str], drafts: Path
    ) -> None:
        self._contents, self._recordings, self.whole, self._drafts = contents, recordings, whole, drafts
        self._videos = defaultdict[str, _Frames](dict)

    def add(self, frame: LabelledFrame) -> None:
        frames = self._videos[frame.path]
        if frame.path not in self.whole:
            frames[frame.index] = frame.time or 0, frame.digest

    def finish(self) -> Iterator[File]:
        stems = Counter(posixpath.splitext(path)[0] for path in self._videos)
        for path, frames in self._videos.items():
            stem = posixpath.splitext(path)[0]
            video = self._copied(self._recordings[path]) if path in self.whole else self._written(path, frames)
            for ending, pieces in video:
                if not ending or stems[stem] == 1:  # Otherwise an import would give one's clock to the other too.
                    yield stem + ending if ending else path, pieces

    def _copied(self, recording: WholeVideo) -> Iterator[File]:
        """Yield the clock under its name's ending, and the video under none."""
        index = recording.index()
        with at(recording.stored.path), recording.open_file(recording.stored.digest) as file:
            yield from _clock(file, index.times, index.stamps)
            file.seek(0)
            yield "", iter(partial(file.read, _PIECE), b"")

    def _written(self, path: str, frames: _Frames) -> Iterator[File]:
        from annotator.media.video_writing import write_video  # FFmpeg is slow to load.

        recording, draft, length = self._recordings.get(path), Draft(folder=self._drafts), max(frames) + 1
        has_unlisted = not all(digest for _, digest in frames.values())
        with recording.opened() if recording and has_unlisted else nullcontext() as video:

            def read(index: int) -> Array:
                if digest := frames[index][1]:
                    return read_pixels(self._contents.read(digest))
                if video is None or not (frame := video.read(index)):
                    raise UserError(f"frame {index} is corrupt")
                return frame.pixels()

            with at("" if has_unlisted else path):
                write_video(draft.file, path, [(index, time) for index, (time, _) in frames.items()], read)
        if recording and (index := recording.index()).stamps is not None:
            yield from _clock(draft.file, index.times[:length], index.stamps[:length])
        elif len(frames) == length:  # An import keeps it as a recording, whose unlisted frames go by its clock.
            yield from _clock(draft.file, np.array([frames[index][0] for index in range(length)]), None)
        yield "", draft.pieces()


def _clock(video: IO[bytes], times: Array, stamps: Array | None) -> Iterator[File]:
    """Yield the file by which an import gives the video these times, if it needs one."""
    from annotator.media.video_index import index_video

    own = index_video(video).times
    if stamps is None and np.array_equal(own, times):
        return
    with suppress(UserError):  # A table may have given its frames times that no clock has.
        if stamps is not None and np.array_equal(read_clock(content := stamps_as_npy(stamps), own).times, times):
            yield _NPY, [content]
            return
        # An array does not say its unit, which a video with a very wrong rate of its own does not give away.
        numbers = times if stamps is None else stamps
        unit = UNITS[min(UNITS, key=lambda per_second: abs(np.ptp(numbers) / per_second - times[-1]))]
        content = "\n".join([f"time in {unit}", *map(str, numbers.tolist()), ""]).encode()
        read_clock(content, own)
        yield _CSV, [content]
