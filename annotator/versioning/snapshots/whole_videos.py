"""A recording as a dataset or a version has it: its files, and the frames that have no row."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import IO, TYPE_CHECKING

import numpy as np

from annotator.db.tables import Recording
from annotator.errors import at
from annotator.label import LabelledFrame
from annotator.versioning.snapshots.layout import RecordingRow
from ml.pupil import Array

if TYPE_CHECKING:
    from annotator.media.video import Video
    from annotator.media.video_index import VideoIndex

NO_ID = -1  # of an unlisted frame


@dataclass(frozen=True, eq=False)
class WholeVideo:
    stored: Recording | RecordingRow
    listed: Collection[int]  # the indices, of left out frames too
    usual: LabelledFrame | None  # any unlisted frame; None if those are left out
    open_file: Callable[[str], AbstractContextManager[IO[bytes]]]  # by digest, which it has checked

    @property
    def sound_frames(self) -> int:
        return self.stored.frames - self.stored.damaged

    def count_unlisted(self) -> int:
        return self.sound_frames - len(self.listed) if self.usual else 0

    def unlisted(self) -> Array:
        """Tell of each frame whether it is unlisted, and neither left out nor known to be damaged."""
        found = np.full(self.stored.frames, self.usual is not None)
        found[[*self.listed, *(self.index().damaged if self.stored.damaged else ())]] = False
        return found

    def frames(self, indices: Iterable[int]) -> Iterator[LabelledFrame]:
        """Yield these unlisted frames. They have no digest."""
        if usual := self.usual:
            times, fields = self.index().times, (usual.subject, usual.attributes, usual.labels, usual.regions)
            for index in map(int, indices):
                yield LabelledFrame(NO_ID, usual.path, index, "", usual.width, usual.height, times.item(index), *fields)

    def index(self) -> "VideoIndex":
        from annotator.media.video_index import VideoIndex  # FFmpeg is slow to load.

        with at(self.stored.path), self.open_file(self.stored.index_digest) as file:
            return VideoIndex.from_bytes(file.read())

    @contextmanager
    def opened(self) -> Iterator["Video"]:
        from annotator.media.video import Video

        index = self.index()
        with at(self.stored.path), self.open_file(self.stored.digest) as file, Video(file, index) as video:
            yield video
