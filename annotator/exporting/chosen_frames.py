"""The frames that an export holds, in their order: those that have rows, and the unlisted frames of recordings."""

import heapq
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import replace
from itertools import groupby
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from annotator.db.filters import Filter, highest_sampled_key, passing_ids
from annotator.db.frames import shuffle_key
from annotator.db.scratch import passing_in_scratch
from annotator.exporting.selection import Selection
from annotator.label import Label, LabelledFrame, Source, are_all_eyes
from annotator.progress import Progress
from annotator.versioning.contents import Contents, LiveContents
from annotator.versioning.snapshots.whole_videos import NO_ID, WholeVideo
from ml.parallel import chunks
from ml.pupil import Array, Eye

if TYPE_CHECKING:
    from annotator.media.video import VideoFrame

Confidences = Mapping[Eye, float | None]
_CHUNK = 500  # frames
_SAMPLE = "sample"  # the one filter that tells a recording's unlisted frames apart


class ChosenFrame(NamedTuple):
    frame: LabelledFrame  # with any predictions that were asked for among its labels
    confidences: Confidences  # of those
    decoded: "VideoFrame | None" = None  # if it is unlisted, and was read from its recording


class ChosenFrames:
    def __init__(self, contents: Contents, selection: Selection, filters: list[Filter], progress: Progress) -> None:
        self._contents, self._selection, self._progress = contents, selection, progress
        self.recordings = contents.recordings()
        self._passing, self._is_picked = _passing(contents, filters), selection.is_picked()
        self._total, self._done = contents.count() + sum(map(WholeVideo.count_unlisted, self.recordings.values())), 0
        self._percent = min((each.values[_SAMPLE] for each in filters if _SAMPLE in each.values), default=None)
        is_by_hand = selection.frames or selection.but
        self._with_unlisted = set() if is_by_hand else _passing_paths(contents, self.recordings.values(), filters)

    def listed(self) -> Iterator[LabelledFrame]:
        for done, frame in enumerate(self._contents.frames(), 1):
            self._progress("Exporting", done / self._total)
            if self._admits(frame):
                yield frame

    def stand_ins(self) -> Iterator[tuple[LabelledFrame, int]]:
        """Yield a frame for the unlisted ones of each recording, with a listed one's image, and their number."""
        for path, video in self.recordings.items():
            if (usual := video.usual) and (count := len(self._unlisted(video))):
                like = max(self._contents.video_frames(path), key=lambda frame: frame.subject == usual.subject)
                yield replace(usual, digest=like.digest), count

    def whole_paths(self, split_of: Callable[[LabelledFrame], str]) -> set[str]:
        """Return the recordings of which every frame that can be decoded is chosen, and in the same split."""
        whole = set()
        for path, video in self.recordings.items():
            count = len(self._unlisted(video))
            splits = {split_of(video.usual)} if count and video.usual else set()
            for frame in filter(self._admits, self._contents.video_frames(path)):
                splits.add(split_of(frame))
                count += 1
            if count >= video.sound_frames and len(splits) == 1:
                whole.add(path)
        return whole

    def all(self, undecoded: Container[str]) -> Iterator[ChosenFrame]:
        """Yield them in the order of import, but all of a recording's at its first, in their order in time."""
        waiting = dict(self.recordings)
        for is_recorded, frames in groupby(self._contents.frames(), lambda frame: frame.path in self.recordings):
            if not is_recorded:
                yield from self._with_predictions(filter(self._admits, frames))
                continue
            for path in map(attrgetter("path"), frames):
                if video := waiting.pop(path, None):
                    yield from self._of_recording(video, is_decoded=path not in undecoded)

    def _admits(self, frame: LabelledFrame) -> bool:
        return (self._passing is None or frame.id in self._passing) and self._is_picked(frame.id)

    def _unlisted(self, video: WholeVideo) -> Array:
        path = video.stored.path
        indices = np.flatnonzero(video.unlisted() if path in self._with_unlisted else [])
        if self._percent is None:
            return indices
        keys = np.fromiter((shuffle_key(path, int(index)) for index in indices), int)
        return np.asarray(indices[keys <= highest_sampled_key(self._percent)])

    def _of_recording(self, video: WholeVideo, is_decoded: bool) -> Iterator[ChosenFrame]:
        """Skip a frame that turns out to be damaged. The import of a long recording has not looked at each."""
        path, indices = video.stored.path, self._unlisted(video)
        listed = filter(self._admits, self._contents.video_frames(path))
        frames = heapq.merge(listed, video.frames(indices) if len(indices) else (), key=attrgetter("index"))
        with video.opened() if is_decoded and len(indices) else nullcontext() as reader:
            for chosen in self._with_predictions(frames, path):
                if reader is None or chosen.frame.id != NO_ID:
                    yield chosen
                elif decoded := reader.read(chosen.frame.index):
                    yield chosen._replace(decoded=decoded)

    def _with_predictions(self, frames: Iterable[LabelledFrame], recording: str | None = None) -> Iterator[ChosenFrame]:
        """A recording's track speaks for those of its frames that have no proposal of their own."""
        contents, selection = self._contents, self._selection
        for chunk in chunks(frames, _CHUNK):
            if isinstance(contents, LiveContents) and not selection.no_images:
                contents.workspace.frames.expect(frame.digest for frame in chunk if frame.digest)
            wanted = [frame for frame in chunk if selection.predictions and not are_all_eyes(frame.labels)]
            proposals = contents.proposals([frame.id for frame in wanted if frame.id != NO_ID]) if wanted else {}
            tracked = contents.tracked(recording, [frame.index for frame in wanted]) if wanted and recording else {}
            for frame in chunk:
                self._done += 1
                self._progress("Exporting", self._done / self._total)
                proposal = proposals.get(frame.id) or tracked.get(frame.index, {})
                predictions = {eye: each for eye, each in proposal.items() if eye not in frame.labels}
                labels = {eye: Label(prediction.pupil, Source.PREDICTED) for eye, prediction in predictions.items()}
                confidences = {eye: prediction.confidence for eye, prediction in predictions.items()}
                yield ChosenFrame(replace(frame, labels=frame.labels | labels) if labels else frame, confidences)


def _passing(contents: Contents, filters: list[Filter]) -> set[int] | None:
    if not filters:
        return None
    if isinstance(contents, LiveContents):
        return passing_ids(contents.session, contents.dataset, filters)
    return passing_in_scratch(contents.label_kind, contents.frames(), filters)


def _passing_paths(contents: Contents, videos: Iterable[WholeVideo], filters: list[Filter]) -> set[str]:
    """Return the recordings whose unlisted frames pass, as a frame with neither a label nor a proposal would."""
    usual = [replace(frame, id=number) for number, frame in enumerate(each.usual for each in videos if each.usual)]
    if not (usual and filters):
        return {frame.path for frame in usual}
    common = [Filter({name: value for name, value in each.values.items() if name != _SAMPLE}) for each in filters]
    return {usual[number].path for number in passing_in_scratch(contents.label_kind, usual, common)}
