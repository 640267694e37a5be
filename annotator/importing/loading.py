"""The second step of an import: reads each image or video, and makes frames of it."""

import pickle
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from annotator.db.tables import Recording
from annotator.db.timelines import Timeline
from annotator.errors import UserError, at
from annotator.formats.archives import Archive
from annotator.formats.classes import ClassMeanings
from annotator.formats.not_imported import NotImported
from annotator.formats.video_remarks import VideoRemarks
from annotator.importing.catalog import REPLACEMENT, IncomingFrame, IncomingRecording, Media, Picture, Pictures
from annotator.importing.frame_labels import FileAnnotation, with_labels
from annotator.importing.matching import are_same_picture
from annotator.importing.options import Options
from annotator.importing.repeated_proposals import blank_repeated_proposals
from annotator.importing.thumbnails import THUMBNAIL, THUMBNAIL_REMEDY, pass_over_thumbnails, thumbnails_in
from annotator.importing.video_rows import VideoRows
from annotator.media.images import PAGED_SUFFIXES, page_count, page_sizes
from annotator.media.pages import are_one_file, gaps_in
from annotator.media.paths import is_video
from annotator.media.store import StagingArea, digest_of
from annotator.progress import Progress
from ml.pupil import Kind

if TYPE_CHECKING:
    from annotator.importing.videos import VideoReader

_NOT_TAKEN = "it is a prediction for a frame that is not taken", "Take more of the video, with --range or --every"


class PathInput(NamedTuple):
    """All that an import has for one path."""

    path: str
    offered: list[Media]
    annotations: list[bytes]  # pickled
    known: Pictures


@dataclass
class LoadedBatch:
    frames: bytes = b""  # pickled, as they are staged
    faults: list[str] = field(default_factory=list)
    not_imported: NotImported = field(default_factory=NotImported)
    recordings: list[IncomingRecording] = field(default_factory=list)
    videos: list[VideoRemarks] = field(default_factory=list)
    misfits: dict[Kind, list[str]] = field(default_factory=lambda: {kind: [] for kind in Kind})


@dataclass(frozen=True)
class Loader:
    archives: Sequence[Archive]
    options: Options
    meanings: ClassMeanings
    staging: StagingArea
    progress: Progress
    recordings: Mapping[str, Recording]  # those of the dataset, by path
    timeline_of: Callable[[str], Timeline | None]  # such a path
    timestamps: Path | None

    @cached_property
    def _videos(self) -> "VideoReader":
        from annotator.importing.videos import VideoReader  # FFmpeg is slow to load.

        return VideoReader(self.options, self.timestamps, self.staging, self.progress)

    def __call__(self, batch: Sequence[PathInput]) -> LoadedBatch:
        loaded, frames = LoadedBatch(), list[IncomingFrame]()
        faults = loaded.faults if self.options.skip_bad else None
        for source in batch:
            with at("", faults):
                frames += list(self._frames(source, loaded, faults))
        loaded.frames = pickle.dumps(frames)
        return loaded

    def _frames(self, source: PathInput, loaded: LoadedBatch, faults: list[str] | None) -> Iterator[IncomingFrame]:
        path, known = source.path, source.known
        by_index, general = self._annotations(source)
        if by_index and path in self.recordings and (timeline := self.timeline_of(path)):
            blank_repeated_proposals(by_index, timeline)
        needed = VideoRows(by_index).needed if is_video(path) else set(by_index)
        files = {path: {} if source.offered or by_index else known}  # A video's regions each get a path of their own.
        from_path: dict[str, str] = {}
        for media in source.offered:
            archive = self.archives[media.archive]
            with at(archive.place(media.name)):
                from_path = self.options.describe(f"{archive.outer_folders}/{media.name}")
                files = self._read(archive, media, known | files.get(path, {}), needed, by_index, loaded)
        if by_index and not source.offered and (stored := self.recordings.get(path)):
            with at(path):
                files = {path: self._videos.from_recording(stored, known, VideoRows(by_index))}
        for found in chain.from_iterable(by_index.values()):
            if found.annotation.embedded and not source.offered and not is_video(path):
                with at(f"{found.where}: imageData"):
                    files = {path: self._pages(found.annotation.embedded, path, known)}

        for index in by_index.keys() - files.get(path, {}).keys() - known.keys():
            with at(by_index[index][0].where, faults):
                if path not in files:
                    raise UserError("labels cannot come with a region")
                if index in needed:
                    count = len(files[path] or known)
                    has = "lacks that frame" if is_video(path) else f"has only frames 0 to {count - 1}"
                    raise UserError(f"frame is {index}, but {path} {has}")
                loaded.not_imported.add("row", *_NOT_TAKEN, by_index[index][0].where, len(by_index[index]))
        annotated = {index: picture for index, picture in known.items() if index in by_index}
        for frame_path, pictures in files.items():
            for index, picture in sorted((annotated | pictures).items()):
                frame = IncomingFrame(frame_path, index, picture, from_path, None, {})
                annotations = by_index.get(index) or general
                with at("", faults):
                    frame = with_labels(frame, annotations, general, self.meanings, self.options, loaded.not_imported)
                for kind in Kind:
                    if why := frame.misfit(kind):
                        loaded.misfits[kind].append(f"{annotations[-1].where}: {frame_path}: {why}")
                yield frame

    def _annotations(self, source: PathInput) -> tuple[dict[int, list[FileAnnotation]], list[FileAnnotation]]:
        """Return them by their frame's index, and then the rows that name a video but no frame: those describe all."""
        by_index, general = defaultdict(list), []
        for number, name, is_frame_list, annotation in map(pickle.loads, source.annotations):
            found, row = FileAnnotation(self.archives[number], name, is_frame_list, annotation), annotation.row
            if row and is_video(source.path) and not (row.has_index or is_frame_list) and row.label.pupil.is_empty:
                general.append(found)
            else:
                by_index[annotation.index or 0].append(found)
        return by_index, general

    def _read(
        self,
        archive: Archive,
        media: Media,
        known: Pictures,
        needed: set[int],
        by_index: dict[int, list[FileAnnotation]],
        loaded: LoadedBatch,
    ) -> dict[str, Pictures]:
        if is_video(media.name):
            video = self._videos.read(archive, media, known, self.recordings.get(media.path), VideoRows(by_index))
            loaded.videos.append(video.remarks)
            loaded.recordings += filter(None, [video.recording])
            return video.files
        pages = self._pages(content := archive.read(media.name), media.path, known)
        if thumbnails := thumbnails_in(content, pages.keys() | known.keys()):
            pass_over_thumbnails(thumbnails, pages, by_index)
            loaded.not_imported.add("page", THUMBNAIL, THUMBNAIL_REMEDY, archive.place(media.name), len(thumbnails))
        taken = {n: page for n, page in pages.items() if len(pages) == 1 or n in needed or self.options.takes(n)}
        if not taken:
            raise UserError("none of its pages is in the range")
        return {media.path: taken}

    def _pages(self, content: bytes, path: str, known: Pictures) -> Pictures:
        """Return the file's pages, but for black ones that stand for those that an export or an erasure took out."""
        digest, gaps = digest_of(content), gaps_in(content)
        if other := next((picture.digest for picture in known.values() if picture.digest != digest), None):
            page_sizes(content)  # Damage is the likelier cause, and the better message.
            content = self._fuller(content, self.staging.store.intact(other), path, known)
            digest, known = digest_of(content), {}
        is_whole = known and (not path.lower().endswith(PAGED_SUFFIXES) or page_count(content) == len(known))
        pictures = known if is_whole else {n: Picture(digest, *size) for n, size in page_sizes(content).items()}
        self.staging.hold(digest, content)
        return {index: picture for index, picture in pictures.items() if index not in gaps} if gaps else pictures

    def _fuller(self, offered: bytes, stored: bytes | None, path: str, known: Pictures) -> bytes:
        """Return whichever of two files has the pages of both. Refuse another image."""
        if stored and are_one_file(offered, stored):
            if gaps_in(stored) <= gaps_in(offered):
                return stored
            if gaps_in(offered).isdisjoint(known):
                return offered
        if stored and are_same_picture(offered, stored):  # An export has converted it for another tool.
            return stored
        raise UserError(REPLACEMENT.format(path))
