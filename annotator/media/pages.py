"""Takes pages out of a multi-page image. A black page stands for each, so that the others keep their numbers."""

import io
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageOps, ImageSequence, TiffTags
from PIL.ExifTags import Base as Tag

from annotator.media.images import frame_pages, is_tiff, opened_tiff, page_count, page_offsets, read_image

if TYPE_CHECKING:
    from tifffile import TiffPage

    from annotator.media.tiff import RawPage

_GAP = "This black page stands for one that is not in the dataset."  # in such a page's description
_PAGED_STARTS = (b"II", b"MM", b"RIFF")  # of TIFF and WebP


def has_pages(content: bytes) -> bool:
    """Whether the file has several pages. Most are told from their first bytes, without being opened."""
    is_animated_png = content.startswith(b"\x89PNG") and b"acTL" in content[: content.find(b"IDAT")]
    return (content.startswith(_PAGED_STARTS) or is_animated_png) and page_count(content) > 1


def gaps_in(content: bytes) -> set[int]:
    """Return the numbers of the black pages that stand for others."""
    if not is_tiff(content) or _GAP.encode() not in content:
        return set()
    with opened_tiff(io.BytesIO(content)) as tiff:
        return {index for index, offset in enumerate(page_offsets(content)) if tiff.page(offset).description == _GAP}


def only_pages(content: bytes, kept: Collection[int]) -> bytes:
    """Return a TIFF in which only these pages have their pixels, without loss; or the file itself if no other has."""
    if not has_pages(content) or set(frame_pages(content)) <= {*kept, *gaps_in(content)}:
        return content
    from annotator.media.tiff import joined

    pages = _of_tiff(content, kept) if is_tiff(content) else _of_animation(content, kept)
    return joined(pages, ">" if content.startswith(b"MM") else "<")


def are_one_file(first: bytes, second: bytes) -> bool:
    """Whether two files differ only in which of their pages are taken out."""
    if not (gaps := gaps_in(first) | gaps_in(second)):
        return first == second
    common = set(frame_pages(first)) - gaps
    return only_pages(first, common) == only_pages(second, common)


def _of_tiff(content: bytes, kept: Collection[int]) -> Iterator["RawPage"]:
    from annotator.media.tiff import can_be_copied

    with opened_tiff(io.BytesIO(content)) as tiff:
        for index, page in enumerate(map(tiff.page, page_offsets(content))):
            if index not in kept:
                gap = _gap(_mode_like(page, tiff.order), (page.imagewidth, page.imagelength))
                is_thumbnail = page.is_reduced or page.is_mask
                yield gap._replace(tags=gap.tags | {Tag.NewSubfileType: (TiffTags.LONG, 1)}) if is_thumbnail else gap
            else:
                yield tiff.raw(page) if can_be_copied(page) else _encoded(read_image(content, index))


def _of_animation(content: bytes, kept: Collection[int]) -> Iterator["RawPage"]:
    with Image.open(io.BytesIO(content)) as image:
        for index, page in enumerate(ImageSequence.Iterator(image)):
            yield _encoded(ImageOps.exif_transpose(page)) if index in kept else _gap(page.mode, page.size)


def _encoded(image: Image.Image) -> "RawPage":
    image.save(file := io.BytesIO(), "TIFF", compression="tiff_adobe_deflate")
    with opened_tiff(file) as tiff:
        return tiff.raw(tiff.page(None))


def _mode_like(page: "TiffPage", order: str) -> str:
    """Return Pillow's nearest mode, since programs that read a stack expect all its pages alike."""
    if page.samplesperpixel > 1:
        return {2: "LA", 3: "RGB"}.get(page.samplesperpixel, "RGBA")
    stored = np.dtype(page.dtype)
    if stored == np.uint16:
        return "I;16B" if order == ">" else "I;16"
    return {"b": "1", "f": "F"}.get(stored.kind, "L" if stored.itemsize == 1 else "I")


@lru_cache(maxsize=8)
def _gap(mode: str, size: tuple[int, int]) -> "RawPage":
    page = _encoded(Image.new("L" if mode == "P" else mode, size))
    return page._replace(tags=page.tags | {Tag.ImageDescription: (TiffTags.ASCII, _GAP)})
