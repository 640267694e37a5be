"""Takes pages out of a multi-page image. A black page stands for each, so that the others keep their numbers."""

import io
import struct
from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from PIL import Image, ImageOps, TiffImagePlugin, TiffTags
from PIL.ExifTags import Base as Tag

from annotator.media.images import page_count

_GAP = "This black page stands for one that is not in the dataset."  # in such a page's description
_PAGED_STARTS = (b"II", b"MM", b"RIFF")  # of TIFF and WebP
_LITTLE_ENDIAN, _BIG_ENDIAN = b"II*\0", b"MM\0*"
_OLD_JPEG = 6  # a compression that keeps its tables outside the page
_ENTRY_BYTES = 12
# What it takes to decode a page. The other tags may describe the pages that go, or hold a preview of one.
_KEPT_TAGS = (
    *(Tag.ImageWidth, Tag.ImageLength, Tag.BitsPerSample, Tag.Compression, Tag.PhotometricInterpretation),
    *(Tag.FillOrder, Tag.Orientation, Tag.SamplesPerPixel, Tag.RowsPerStrip, Tag.PlanarConfiguration),
    *(Tag.XResolution, Tag.YResolution, Tag.ResolutionUnit, Tag.T4Options, Tag.T6Options, Tag.Predictor),
    *(Tag.ColorMap, Tag.TileWidth, Tag.TileLength, Tag.ExtraSamples, Tag.SampleFormat, Tag.JPEGTables),
    *(Tag.YCbCrCoefficients, Tag.YCbCrSubSampling, Tag.YCbCrPositioning, Tag.ReferenceBlackWhite),
)


class _Page(NamedTuple):
    tags: dict[int, tuple[int, object]]  # each one's type and value
    blocks: list[bytes]  # its strips or tiles, as they are compressed


def has_pages(content: bytes) -> bool:
    """Whether the file has several pages. Most are told from their first bytes, without being opened."""
    is_animated_png = content.startswith(b"\x89PNG") and b"acTL" in content[: content.find(b"IDAT")]
    return (content.startswith(_PAGED_STARTS) or is_animated_png) and page_count(content) > 1


def gaps_in(content: bytes) -> set[int]:
    """Return the numbers of the black pages that stand for others."""
    if _GAP.encode() not in content:
        return set()
    with Image.open(io.BytesIO(content)) as image:
        return {index for index in _seek_each(image) if image.getexif().get(Tag.ImageDescription) == _GAP}


def only_pages(content: bytes, kept: Collection[int]) -> bytes:
    """Return a TIFF in which only these pages have their pixels, without loss; or the file itself if no other has."""
    if not has_pages(content) or set(range(page_count(content))) <= {*kept, *gaps_in(content)}:
        return content
    with Image.open(io.BytesIO(content)) as image:
        pages = [
            _copied(image, content) if index in kept else _gap(image.mode, image.size) for index in _seek_each(image)
        ]
    return _tiff(_BIG_ENDIAN if content.startswith(b"MM") else _LITTLE_ENDIAN, pages)


def are_one_file(first: bytes, second: bytes) -> bool:
    """Whether two files differ only in which of their pages are taken out."""
    if not (gaps := gaps_in(first) | gaps_in(second)):
        return first == second
    common = set(range(page_count(first))) - gaps
    return only_pages(first, common) == only_pages(second, common)


def _seek_each(image: Image.Image) -> Iterator[int]:
    for index in range(getattr(image, "n_frames", 1)):
        image.seek(index)
        yield index


def _copied(image: Image.Image, content: bytes) -> _Page:
    if not isinstance(image, TiffImagePlugin.TiffImageFile) or image.tag_v2.get(Tag.Compression) == _OLD_JPEG:
        return _encoded(ImageOps.exif_transpose(image))
    tags = image.tag_v2
    offsets, counts = (tags[tag] for tag in _block_tags(tags))
    blocks = [content[offset : offset + count] for offset, count in zip(offsets, counts, strict=True)]
    return _Page({tag: (tags.tagtype[tag], tags[tag]) for tag in _KEPT_TAGS if tag in tags}, blocks)


def _encoded(image: Image.Image) -> _Page:
    file = io.BytesIO()
    image.save(file, "TIFF", compression="tiff_adobe_deflate")
    with Image.open(file) as page:
        return _copied(page, file.getvalue())


@lru_cache(maxsize=8)
def _gap(mode: str, size: tuple[int, int]) -> _Page:
    """Return a black page like its neighbours, since programs that read a stack expect them all alike."""
    page = _encoded(Image.new("L" if mode == "P" else mode, size))
    return page._replace(tags=page.tags | {Tag.ImageDescription: (TiffTags.ASCII, _GAP)})


def _block_tags(tags: Collection[int]) -> tuple[int, int]:
    """Return the tags that give the places and the lengths of a page's blocks."""
    return (Tag.TileOffsets, Tag.TileByteCounts) if Tag.TileWidth in tags else (Tag.StripOffsets, Tag.StripByteCounts)


def _tiff(signature: bytes, pages: list[_Page]) -> bytes:
    """Join the pages. Pillow would decode and compress them again, and read all earlier ones for each that it adds."""
    order = "<" if signature == _LITTLE_ENDIAN else ">"
    file, link = bytearray(signature + bytes(4)), len(signature)  # `link` is where the next page's place is given.
    for page in pages:
        directory = TiffImagePlugin.ImageFileDirectory_v2(signature + bytes(4))
        offsets_tag, counts_tag = _block_tags(page.tags)
        counts = tuple(map(len, page.blocks))
        offsets = tuple(accumulate(counts[:-1], initial=0))
        tags = page.tags | {offsets_tag: (TiffTags.LONG, offsets), counts_tag: (TiffTags.LONG, counts)}
        for tag, (tag_type, value) in tags.items():
            directory.tagtype[tag] = tag_type
            directory[tag] = value
        start = len(file)
        if offsets_tag == Tag.TileOffsets:  # Pillow counts those of strips from the directory's end by itself.
            end = start + len(directory.tobytes(start))
            directory[offsets_tag] = tuple(end + offset for offset in offsets)
        struct.pack_into(f"{order}L", file, link, start)
        link = start + 2 + _ENTRY_BYTES * len(directory)
        file += directory.tobytes(start) + b"".join(page.blocks) + bytes(sum(counts) % 2)
    return bytes(file)
