"""Reads a video for an import: whole, as a recording, or the frames that the options choose, cut to their regions."""

import posixpath
from collections.abc import Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from annotator.db.tables import Recording
from annotator.errors import UserError
from annotator.formats.archives import Archive
from annotator.formats.timestamps import ClockOptions, find_clock
from annotator.formats.video_remarks import VideoRemarks
from annotator.importing.catalog import REPLACEMENT, IncomingRecording, Media, Picture, Pictures
from annotator.importing.options import Options
from annotator.importing.video_rows import VideoRows
from annotator.media.images import as_png, read_pixels
from annotator.media.recordings import open_video, sample_indices
from annotator.media.regions import crop_folder, region_errors
from annotator.media.store import FrameStore, StagingArea, digest_of
from annotator.media.video import Video, VideoFrame
from annotator.progress import Progress
from annotator.runtime import core_count
from annotator.wording import listed_numbers
from ml.geometry.regions import CropRegion
from ml.parallel import chunks
from ml.pupil import Array

_PROBED = 3  # frames
_MOST_COMPARED = 20_000  # frames, spread evenly, among which the most different are looked for
_MOST_CHECKED = 200_000_000  # pixels, which take a second to decode. In a longer video, tracking finds the damage.
_REST = "To import the rest, give --skip-bad"


class ReadVideo(NamedTuple):
    files: dict[str, Pictures]  # by path, of which each region has its own
    remarks: VideoRemarks
    recording: IncomingRecording | None = None


@dataclass(frozen=True)
class VideoReader:
    options: Options
    timestamps: Path | None
    staging: StagingArea
    progress: Progress
    _kept: set[str] = field(default_factory=set)  # the digests of the recordings, which two paths may share

    def read(
        self, archive: Archive, media: Media, known: Pictures, stored: Recording | None, rows: VideoRows
    ) -> ReadVideo:
        """Stage the file if it is taken whole, and the frames that are to be listed."""
        with archive.open(media.name) as file:
            if self.options.is_for_video:
                with Video(file) as video:
                    return self._read(video, archive, media, known, rows, None)
            self.progress(f"Copying {posixpath.basename(media.name)}", 0)
            digest = self.staging.hold_stream(file)
        with ExitStack() as unless_kept:
            if digest not in self._kept:
                unless_kept.callback(self.staging.release, digest)
            with self.staging.path(digest).open("rb") as file, Video(file) as video:
                # An export's copy has the same frames in other bytes, and black ones for any that it lacks.
                is_copy = video.index.facts.has_gaps or bool(stored and stored.digest != digest)
                if stored and is_copy and len(video) > stored.frames:
                    raise UserError(REPLACEMENT.format(media.path))
                found = self._read(video, archive, media, known, rows, None if is_copy else digest, stored)
            if not is_copy:
                self._kept.add(digest)
                unless_kept.pop_all()
        return found

    def from_recording(self, stored: Recording, known: Pictures, rows: VideoRows) -> Pictures:
        """Stage the frames that labels name, of a recording that the dataset has."""
        if not (indices := sorted(rows.to_list(stored.frames) - known.keys())):
            return {}
        with open_video(self.staging.store, stored) as video:
            return self._stage(video, stored.path, indices, {})[0][0]

    def _read(
        self,
        video: Video,
        archive: Archive,
        media: Media,
        known: Pictures,
        rows: VideoRows,
        digest: str | None,
        stored: Recording | None = None,
    ) -> ReadVideo:
        facts, own_times, options = video.index.facts, video.index.times, self.options
        given = ClockOptions(self.timestamps, options.fps)
        if clock := find_clock(archive, media.name, own_times, given, facts.is_cut):
            video.index = replace(video.index, times=clock.times, stamps=clock.stamps, has_given_times=True)
        if digest or stored:
            is_short = len(video) * facts.width * facts.height <= _MOST_CHECKED
            chosen = {*sample_indices(stored.frames if stored else len(video)), *rows.to_list(len(video))}
            checked: Collection[int] = range(len(video)) if is_short else ()
        else:
            chosen, checked = {*self._chosen(video, media), *rows.needed}, ()
        if known and not options.regions and _differs(video, known, None, self.staging.store, may_be_lost=True):
            raise UserError(REPLACEMENT.format(media.path))
        if not options.is_for_video:
            chosen |= known.keys()  # so that a lost image is mended
        corrupt = {index for index in checked if not video.read(index)}
        pictures, unread = self._stage(video, media.path, sorted(n for n in chosen if n < len(video)), known)
        self._refuse_damage(video, damaged := sorted(corrupt | unread))
        if not any(pictures):
            raise UserError("none of its frames is in the range")
        folder, name = posixpath.split(media.path)
        paths = [posixpath.join(folder, crop_folder(region), name) for region in self._regions] or [media.path]
        remarks = VideoRemarks.of(media.path, facts, own_times, clock, damaged)
        recording = None
        if digest:
            remarks = remarks._replace(keyframe_gap=int(np.diff(video.index.keys[:, 0], append=len(video)).max()))
            index = replace(video.index, damaged=np.array(damaged, int)).to_bytes()
            self.staging.hold(digest_of(index), index)
            size = facts.width, facts.height, len(video), len(damaged), float(video.index.times[-1])
            recording = IncomingRecording(media.path, digest, digest_of(index), *size, has_clock=bool(clock))
        return ReadVideo(dict(zip(paths, pictures, strict=True)), remarks, recording)

    @property
    def _regions(self) -> list[CropRegion]:
        return list(dict.fromkeys(self.options.regions))

    def _refuse_damage(self, video: Video, damaged: Sequence[int]) -> None:
        if self.options.skip_bad:
            return
        if damaged:
            raise UserError(f"it is corrupt at frame {listed_numbers(damaged)}. {_REST}")
        if video.index.facts.is_cut and self.options.last_frame >= len(video):
            raise UserError(f"it is corrupt or truncated after frame {len(video) - 1}. {_REST}")

    def _chosen(self, video: Video, media: Media) -> Iterable[int]:
        from ml.quality.duplicates import most_different
        from ml.quality.embedding import embedding

        options = self.options
        offered = range(
            options.range[0] if options.range else 0, min(options.last_frame + 1, len(video)), options.every
        )
        if not options.most_different:
            return offered
        embeddings = {}
        for frame in video.frames(offered[:: len(offered) // _MOST_COMPARED + 1]):
            self.progress(f"Comparing the frames of {posixpath.basename(media.name)}", frame.index / offered.stop)
            if not frame.is_gap:
                parts = (_cut(frame.grey(), region) for region in options.regions or (None,))
                embeddings[frame.index] = np.concatenate(list(map(embedding, parts)))
        picks = most_different(np.array(list(embeddings.values())), options.most_different) if embeddings else []
        compared = list(embeddings)
        return [compared[pick] for pick in picks]

    def _stage(self, video: Video, path: str, indices: list[int], known: Pictures) -> tuple[list[Pictures], set[int]]:
        """Return the pictures of each region, and the frames that could not be decoded."""
        regions: list[CropRegion | None] = [*self._regions] or [None]

        def stage(frame: VideoFrame) -> list[Picture]:
            pixels, time = frame.pixels(), float(video.index.times[frame.index])
            if not self._regions and (old := known.get(frame.index)):
                # Another version of the encoder may give other bytes for the same pixels.
                content = self.staging.store.intact(old.digest)
                if content and not _are_same(read_pixels(content), pixels):
                    raise UserError(REPLACEMENT.format(path))
                if content or digest_of(as_png(pixels)) != old.digest:
                    return [old]
            pictures = []
            for part in (_cut(pixels, region) for region in regions):
                self.staging.hold(digest := digest_of(content := as_png(part)), content)
                pictures.append(Picture(digest, part.shape[1], part.shape[0], time))
            return pictures

        found, unread = [Pictures() for _ in regions], set(indices)
        with ThreadPoolExecutor(core_count()) as pool:
            for batch in chunks(video.frames(indices), 4 * core_count()):
                unread -= {frame.index for frame in batch}
                self.progress(f"Reading {posixpath.basename(path)}", 1 - len(unread) / len(indices))
                frames = [frame for frame in batch if not frame.is_gap]
                for frame, pictures in zip(frames, pool.map(stage, frames), strict=True):
                    for by_index, picture in zip(found, pictures, strict=True):
                        by_index[frame.index] = picture
        return found, unread


def shows_other_frames(
    archive: Archive, name: str, known: Pictures, region: CropRegion | None, store: FrameStore
) -> bool:
    """Tell whether the video differs from the frames that the dataset has of one."""
    with archive.open(name) as file, Video(file) as video:
        return _differs(video, known, region, store)


def _differs(
    video: Video, known: Pictures, region: CropRegion | None, store: FrameStore, may_be_lost: bool = False
) -> bool:
    """Go by the first few."""
    probed = [index for index in sorted(known)[:_PROBED] if index < len(video)]
    return any(
        not _are_same(store.pixels(known[frame.index].digest, 0), _cut(frame.pixels(), region))
        for frame in video.frames(probed)
        if not frame.is_gap and (not may_be_lost or store.has(known[frame.index].digest))
    )


def _cut(pixels: Array, region: CropRegion | None) -> Array:
    if not region:
        return pixels
    with region_errors():
        region.check_fits(pixels.shape[1], pixels.shape[0])
    return region.cut(pixels)


def _are_same(one: Array, other: Array) -> bool:
    one, other = (pixels if pixels.ndim == 3 else np.dstack([pixels] * 3) for pixels in (one, other))
    return np.array_equal(one, other)
