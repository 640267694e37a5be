"""Finds and decodes the pages of a TIFF, each in a time that does not depend on how many others there are.

A page's number is its place in the file's chain of pages, thumbnails included, as other programs count too.
"""

import io
import logging
import re
import struct
from collections.abc import Iterable
from functools import cache
from itertools import accumulate
from typing import IO, Any, NamedTuple

import numpy as np
from PIL import TiffImagePlugin, TiffTags
from PIL.ExifTags import Base as Tag
from tifffile import COMPRESSION, PHOTOMETRIC, TiffFile, TiffPage

from annotator.errors import UserError
from annotator.media.limits import check_page_count, check_size
from ml.geometry.levels import usable_levels
from ml.pupil import Array

_LITTLE_ENDIAN, _BIG_ENDIAN = b"II*\0", b"MM\0*"
_ENTRY_BYTES = 12
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_SEVERAL_IMAGES = re.compile(r'(?s)^ImageJ=.*\nimages=(?!1\n)|^\{.*"truncated": true')  # in a page's description
_MOST_SAMPLES = 4  # of a pixel
_PLAIN_COLOURS = (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB, PHOTOMETRIC.PALETTE)
# By the tag's value: whether rows and columns are swapped, and then the direction of each.
_ORIENTATIONS = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}
# What it takes to decode a page. The other tags may describe other pages, or hold a preview of one.
_KEPT_TAGS = (
    *(Tag.ImageWidth, Tag.ImageLength, Tag.BitsPerSample, Tag.Compression, Tag.PhotometricInterpretation),
    *(Tag.FillOrder, Tag.Orientation, Tag.SamplesPerPixel, Tag.RowsPerStrip, Tag.PlanarConfiguration),
    *(Tag.XResolution, Tag.YResolution, Tag.ResolutionUnit, Tag.T4Options, Tag.T6Options, Tag.Predictor),
    *(Tag.ColorMap, Tag.TileWidth, Tag.TileLength, Tag.ExtraSamples, Tag.SampleFormat, Tag.JPEGTables),
    *(Tag.YCbCrCoefficients, Tag.YCbCrSubSampling, Tag.YCbCrPositioning, Tag.ReferenceBlackWhite),
)

logging.getLogger("tifffile").disabled = True  # It remarks on makers' own tags. What matters is raised.


class RawPage(NamedTuple):
    tags: dict[int, tuple[int, object]]  # each one's type and value
    blocks: list[bytes]  # its strips or tiles, as they are compressed


class Tiff:
    """An open file, for one thread."""

    def __init__(self, file: IO[bytes]) -> None:
        file.seek(0)
        self._file = file
        # For these makers' files, tifffile would walk through all pages at once.
        self._tiff = TiffFile(file, is_lsm=False, is_ndpi=False, is_scanimage=False)
        self.order = self._tiff.byteorder

    def offsets(self) -> list[int]:
        """Return where each page begins. tifffile would pass over those that a truncated file has lost."""
        layout, file, found = self._tiff.tiff, self._file, dict[int, None]()
        offset = self._tiff.pages.first.offset
        while offset and offset not in found:
            found[offset] = None
            check_page_count(len(found))
            file.seek(offset)
            (tags,) = struct.unpack(layout.tagnoformat, file.read(layout.tagnosize))
            file.seek(tags * layout.tagsize, io.SEEK_CUR)
            (offset,) = struct.unpack(layout.offsetformat, file.read(layout.offsetsize))
        return list(found)

    def page(self, offset: int | None) -> TiffPage:
        """Return the page at this offset, or without one the first."""
        first = self._tiff.pages.first
        if offset is None or offset == first.offset:
            return first
        self._file.seek(offset)
        return TiffPage(self._tiff, index=1)

    def has_unlisted_pages(self) -> bool:
        """Tell whether a file of one page has further frames behind it, as ImageJ and tifffile can write a stack."""
        first = self._tiff.pages.first
        is_large_enough = first.is_contiguous and self._tiff.filehandle.size > 2 * first.nbytes
        return bool(is_large_enough and _SEVERAL_IMAGES.search(first.description))

    def is_thumbnail(self, offset: int) -> bool:
        """Tell whether the page is marked as a smaller copy of another, or as its transparency."""
        page = self.page(offset)
        return bool(page.is_reduced or page.is_mask)

    def pixels(self, page: TiffPage) -> Array | None:
        """Decode the page, unless it is of a kind that only Pillow knows how to show, such as CMYK or one bit deep."""
        check_size(page.imagewidth, page.imagelength)
        check_size(page.tilewidth, page.tilelength)
        ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))
        if max(ends) > self._tiff.filehandle.size:
            raise EOFError("the file ends within a page")
        is_plain = page.photometric in _PLAIN_COLOURS and isinstance(page.bitspersample, int)
        return _plain_pixels(page) if is_plain and page.bitspersample >= 8 and can_be_copied(page) else None

    def for_pillow(self, page: TiffPage, index: int) -> tuple[bytes, int]:
        """Return a file in which Pillow finds the page at once, and its number there."""
        if can_be_copied(page):
            return joined([self.raw(page)], self.order), 0
        self._file.seek(0)
        return self._file.read(), index

    def raw(self, page: TiffPage) -> RawPage:
        blocks = []
        for offset, count in zip(page.dataoffsets, page.databytecounts, strict=True):
            self._file.seek(offset)
            blocks.append(self._file.read(count))
        tags = (tag for code in _KEPT_TAGS if (tag := page.tags.get(code)))
        return RawPage({tag.code: _for_pillow(tag) for tag in tags}, blocks)


def joined(pages: Iterable[RawPage], order: str) -> bytes:
    """Make a file of these pages in the byte order < or >. Pillow would decode and compress them again."""
    signature = _LITTLE_ENDIAN if order == "<" else _BIG_ENDIAN
    file, link = io.BytesIO(), len(signature)  # `link` is where the next page's place is given.
    start = file.write(signature + bytes(4))
    for page in pages:
        directory = TiffImagePlugin.ImageFileDirectory_v2(signature + bytes(4))
        is_tiled = Tag.TileWidth in page.tags
        offsets_tag = Tag.TileOffsets if is_tiled else Tag.StripOffsets
        counts_tag = Tag.TileByteCounts if is_tiled else Tag.StripByteCounts
        counts = tuple(map(len, page.blocks))
        offsets = tuple(accumulate(counts[:-1], initial=0))
        tags = page.tags | {offsets_tag: (TiffTags.LONG, offsets), counts_tag: (TiffTags.LONG, counts)}
        for tag, (tag_type, value) in tags.items():
            directory.tagtype[tag] = tag_type
            directory[tag] = value
        if is_tiled:  # Pillow counts the offsets of strips from the directory's end by itself.
            end = start + len(directory.tobytes(start))
            directory[offsets_tag] = tuple(end + offset for offset in offsets)
        file.seek(link)
        file.write(struct.pack(f"{order}L", start))
        file.seek(start)
        link = start + 2 + _ENTRY_BYTES * len(directory)
        start += file.write(directory.tobytes(start) + b"".join(page.blocks) + bytes(sum(counts) % 2))
    return file.getvalue()


def can_be_copied(page: TiffPage) -> bool:
    """Tell whether its tags and blocks are all that it needs. The old kind of JPEG keeps its tables elsewhere."""
    return page.compression != COMPRESSION.OJPEG


def _plain_pixels(page: TiffPage) -> Array:
    """Return the upright page as grey at any depth, or as 8-bit RGB. Deeper colour comes as grey."""
    if page.imagedepth > 1 or page.samplesperpixel > _MOST_SAMPLES or not page.dtype or page.dtype.kind == "c":
        raise UserError("a page is a volume, or has complex pixels or over four channels. Save a page for each frame")
    planes, _, height, width, samples = page.shaped
    pixels: Array = page.asarray(maxworkers=1).reshape(planes, height, width, samples)
    pixels = np.moveaxis(pixels[..., 0], 0, -1) if planes > 1 else pixels[0]
    if page.photometric == PHOTOMETRIC.RGB:
        pixels = pixels[..., :3] if pixels.dtype == np.uint8 else _as_grey(pixels[..., :3])
    elif page.photometric == PHOTOMETRIC.PALETTE:
        colours = np.asarray(page.colormap).T  # It should have 16 bits, but some programs write 8.
        pixels = (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8).take(pixels[..., 0], axis=0)
    elif page.photometric == PHOTOMETRIC.MINISWHITE and Tag.PhotometricInterpretation in page.tags:
        pixels = _inverted(pixels[..., 0], page.bitspersample)
    else:
        pixels = pixels[..., 0]
    swaps, down, across = _ORIENTATIONS.get(page.tags.valueof(Tag.Orientation), (False, 1, 1))
    pixels = (pixels.swapaxes(0, 1) if swaps else pixels)[::down, ::across]
    pixels = usable_levels(np.ascontiguousarray(pixels, _usual_type(pixels.dtype)))
    return pixels.astype(np.float32) if pixels.dtype == np.float64 else pixels


def _as_grey(colours: Array) -> Array:
    grey: Array = colours @ _LUMA
    return grey if colours.dtype.kind == "f" else grey.round().astype(colours.dtype)


def _inverted(levels: Array, bits: int) -> Array:
    if levels.dtype.kind == "u":
        return np.asarray(2**bits - 1 - levels)
    return np.asarray(1 - levels if levels.dtype.kind == "f" else ~levels)


@cache
def _usual_type(stored: np.dtype[Any]) -> np.dtype[Any]:
    """Return the one of uint8, uint16, int32, float32 and float64 that holds such levels."""
    usual = (np.uint8, np.uint16, np.int32, np.float32)
    return np.dtype(next((each for each in usual if np.can_cast(stored, each)), np.float64))


def _for_pillow(tag: Any) -> tuple[int, object]:
    value, tag_type = tag.value, int(tag.dtype)
    if isinstance(value, bytes):
        return tag_type, value
    numbers = np.ravel(value).tolist()
    if tag_type == TiffTags.RATIONAL:
        return tag_type, tuple(map(TiffImagePlugin.IFDRational, numbers[::2], numbers[1::2]))
    return TiffTags.LONG if tag_type == TiffTags.LONG8 else tag_type, tuple(numbers)
