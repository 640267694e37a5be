"""Which of a video's frames an import takes, and how it cuts them."""

import posixpath
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from annotator.errors import UserError
from annotator.formats.archives import Archive
from annotator.importing.catalog import REPLACEMENT, Media, Picture, Pictures
from annotator.importing.options import CropRegion, Options
from annotator.media.images import as_png, read_pixels
from annotator.media.store import StagingArea, digest_of
from annotator.media.video import VideoFrame, video_frames
from annotator.progress import Progress
from annotator.runtime import core_count
from ml.parallel import chunks
from ml.shapes import Array

_MOST_COMPARED = 20_000  # frames, spread evenly, among which the most different are looked for


def region_path(path: str, region: CropRegion | None) -> str:
    return posixpath.join(posixpath.dirname(path), str(region), posixpath.basename(path)) if region else path


def read_video(
    archive: Archive,
    media: Media,
    known: Pictures,
    named: Collection[int | None],
    options: Options,
    staging: StagingArea,
    progress: Progress,
) -> dict[str, Pictures]:
    """A frame that a label has `named` is taken whatever the options say."""
    regions: tuple[CropRegion | None, ...] = options.regions or (None,)
    chosen = _most_different(archive, media, options, progress) if options.most_different else None
    witness = min(known) if known and not options.regions else -1  # It tells another video of the same name.
    last = max([witness, *filter(None, named), options.last_frame])

    def is_wanted(frame: VideoFrame) -> bool:
        return frame.index in named or (_is_offered(frame, options) if chosen is None else frame.index in chosen)

    def stored(frame: VideoFrame) -> list[Picture]:
        pixels = frame.pixels()
        if old := not options.regions and known.get(frame.index):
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

    found: list[Pictures] = [{} for _ in regions]
    with archive.open(media.name) as file, ThreadPoolExecutor(core_count()) as pool:
        frames = _up_to(last, video_frames(file), f"Reading {posixpath.basename(media.name)}", progress)
        for some in chunks((frame for frame in frames if frame.index == witness or is_wanted(frame)), 4 * core_count()):
            for frame, pictures in zip(some, pool.map(stored, some), strict=True):
                for own, picture in zip(found, pictures, strict=True):
                    own |= {frame.index: picture} if is_wanted(frame) else {}
    if not found[0]:
        raise UserError("none of its frames is in the range")
    return {region_path(media.path, region): own for region, own in zip(regions, found, strict=True)}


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

    embeddings, stride, count = list[tuple[int, Array]](), 1, 0
    with archive.open(media.name) as file:
        task = f"Comparing the frames of {posixpath.basename(media.name)}"
        for frame in _up_to(options.last_frame, video_frames(file), task, progress):
            if _is_offered(frame, options) and (count := count + 1) % stride == 1 % stride:
                pixels = frame.pixels(colour=False)
                embeddings.append(
                    (
                        frame.index,
                        np.concatenate([embedding(_cut(pixels, each)) for each in options.regions or (None,)]),
                    )
                )
                if len(embeddings) > _MOST_COMPARED:
                    embeddings, stride = embeddings[::2], 2 * stride
    picked = (
        most_different(np.array([each for _, each in embeddings]), options.most_different or 0) if embeddings else []
    )
    return {embeddings[place][0] for place in picked}


def _cut(pixels: Array, region: CropRegion | None) -> Array:
    if not region:
        return pixels
    left, top, width, height = region
    if left + width > pixels.shape[1] or top + height > pixels.shape[0]:
        raise UserError(
            f"the region {left},{top},{width},{height} leaves its frames of {pixels.shape[1]} x "
            f"{pixels.shape[0]} pixels"
        )
    return pixels[top : top + height, left : left + width]


def _colour(pixels: Array) -> Array:
    return pixels if pixels.ndim == 3 else np.dstack([pixels] * 3)
