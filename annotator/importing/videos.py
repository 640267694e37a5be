"""Which of a video's frames an import takes, and how it cuts them."""

import posixpath
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from annotator.errors import UserError
from annotator.formats.archives import Archive
from annotator.importing.catalog import REPLACEMENT, Media, Picture, Pictures
from annotator.importing.options import Options
from annotator.media.images import as_png, read_pixels
from annotator.media.regions import crop_folder, region_errors
from annotator.media.store import FrameStore, StagingArea, digest_of
from annotator.media.video import VideoFrame, video_frames
from annotator.progress import Progress, silent
from annotator.runtime import core_count
from ml.geometry.regions import CropRegion
from ml.parallel import chunks
from ml.pupil import Array

_PROBED = 3  # frames
_MOST_COMPARED = 20_000  # frames, spread evenly, among which the most different are looked for


def read_video(
    archive: Archive,
    media: Media,
    known: Pictures,
    needed: Collection[int],
    options: Options,
    staging: StagingArea,
    progress: Progress,
) -> dict[str, Pictures]:
    """Stage the frames that the options choose, and the `needed` ones in any case. Return them by their path."""
    regions: list[CropRegion | None] = list(dict.fromkeys(options.regions)) or [None]
    chosen = _most_different(archive, media, options, progress) if options.most_different else None
    probe = min(known) if known and not options.regions else -1  # It tells another video of the same name.
    last = max([probe, *needed, options.last_frame])

    def is_wanted(frame: VideoFrame) -> bool:
        return frame.index in needed or (_is_offered(frame, options) if chosen is None else frame.index in chosen)

    def stage(frame: VideoFrame) -> list[Picture]:
        pixels = frame.pixels()
        if not options.regions and (old := known.get(frame.index)):
            # Another version of the encoder may give other bytes for the same pixels.
            content = staging.store.intact(old.digest)
            if content and not np.array_equal(_colour(read_pixels(content)), _colour(pixels)):
                raise UserError(REPLACEMENT.format(media.path))
            if content or digest_of(as_png(pixels)) != old.digest:
                return [old]
        pictures = []
        for part in (_cut(pixels, region) for region in regions):
            staging.hold(digest := digest_of(content := as_png(part)), content)
            pictures.append(Picture(digest, part.shape[1], part.shape[0], frame.time))
        return pictures

    folder, name = posixpath.split(media.path)
    found: dict[str, Pictures] = {
        posixpath.join(folder, crop_folder(region) if region else "", name): {} for region in regions
    }
    with archive.open(media.name) as file, ThreadPoolExecutor(core_count()) as pool:
        frames = _up_to(last, video_frames(file), f"Reading {posixpath.basename(media.name)}", progress)
        for batch in chunks((frame for frame in frames if frame.index == probe or is_wanted(frame)), 4 * core_count()):
            for frame, pictures in zip(batch, pool.map(stage, batch), strict=True):
                if is_wanted(frame):
                    for by_index, picture in zip(found.values(), pictures, strict=True):
                        by_index[frame.index] = picture
    if not any(found.values()):
        raise UserError("none of its frames is in the range")
    return found


def shows_other_frames(
    archive: Archive, name: str, known: Pictures, region: CropRegion | None, store: FrameStore
) -> bool:
    """Tell whether the video differs from the frames that the dataset has of one, by the first few of those."""
    wanted = sorted(known)[:_PROBED]
    with archive.open(name) as file:
        for frame in _up_to(wanted[-1], video_frames(file), "", silent):
            if frame.index in wanted and not frame.is_gap:
                stored = store.pixels(known[frame.index].digest, 0)
                if not np.array_equal(_colour(stored), _colour(_cut(frame.pixels(), region))):
                    return True
    return False


def _up_to(last: int, frames: Iterator[VideoFrame], task: str, progress: Progress) -> Iterator[VideoFrame]:
    for frame in frames:
        progress(task, frame.done)
        yield frame
        if frame.index >= last:
            return


def _is_offered(frame: VideoFrame, options: Options) -> bool:
    return options.takes(frame.index) and not frame.is_gap


def _most_different(archive: Archive, media: Media, options: Options, progress: Progress) -> set[int]:
    from ml.quality.duplicates import most_different
    from ml.quality.embedding import embedding

    samples: list[tuple[int, Array]] = []
    stride = 1
    with archive.open(media.name) as file:
        task = f"Comparing the frames of {posixpath.basename(media.name)}"
        frames = _up_to(options.last_frame, video_frames(file), task, progress)
        for count, frame in enumerate(frame for frame in frames if _is_offered(frame, options)):
            if count % stride == 0:
                pixels = frame.pixels(colour=False)
                parts = [embedding(_cut(pixels, region)) for region in options.regions or (None,)]
                samples.append((frame.index, np.concatenate(parts)))
                if len(samples) > _MOST_COMPARED:
                    samples, stride = samples[::2], 2 * stride
    if not samples:
        return set()
    indices, embeddings = zip(*samples, strict=True)
    return {indices[pick] for pick in most_different(np.array(embeddings), options.most_different or 0)}


def _cut(pixels: Array, region: CropRegion | None) -> Array:
    if not region:
        return pixels
    with region_errors():
        region.check_fits(pixels.shape[1], pixels.shape[0])
    return region.cut(pixels)


def _colour(pixels: Array) -> Array:
    return pixels if pixels.ndim == 3 else np.dstack([pixels] * 3)
