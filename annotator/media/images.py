"""Decodes image files: upright, and at their full depth."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import IO, TYPE_CHECKING

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError

from annotator.errors import UserError
from annotator.media.limits import check_page_count, check_size
from annotator.media.plain_grey import plain_grey
from ml.geometry.levels import usable_levels
from ml.pupil import Array

if TYPE_CHECKING:
    from annotator.media.tiff import Tiff

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".pgm", ".ppm", ".webp", ".tif", ".tiff")
PAGED_SUFFIXES = (".tif", ".tiff", ".webp")
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")  # the last two of BigTIFF
_FORMATS = ("PNG", "JPEG", "BMP", "PPM", "WEBP", "TIFF")
_DEEP_MODES = ("I", "F", "I;16", "I;16B", "I;16L", "I;16N")
_DEEP_COLOUR = re.compile(r"(RGB[AaX]?|LA);16[BLN]")
_REMEMBERED_FILES = 256

Image.MAX_IMAGE_PIXELS = None  # The size is checked below, for every page.


def is_tiff(content: bytes) -> bool:
    return content.startswith(_TIFF_STARTS)


def page_sizes(content: bytes) -> dict[int, tuple[int, int]]:
    """Return the upright width and height of each page that is a frame. Decode all, so that damage is found now."""
    if is_tiff(content):
        offsets = page_offsets(content)
        with opened_tiff(io.BytesIO(content)) as tiff:
            if len(offsets) == 1 and tiff.has_unlisted_pages():
                raise UserError("it is a stack that lists only its first page. Save it with a page for each frame")
            shapes = {index: _tiff_pixels(tiff, offsets, index, True).shape for index in frame_pages(content)}
        return {index: (shape[1], shape[0]) for index, shape in shapes.items()}
    with _opened(content) as image:
        image.verify()  # Decoding alone skips a PNG's checksums.
    with _opened(content) as image:
        check_page_count(pages := _page_count(image))
        return {index: _upright(image, index).size for index in range(pages)}


def page_count(content: bytes) -> int:
    """Count all pages, thumbnails included."""
    if is_tiff(content):
        return len(page_offsets(content))
    with _opened(content) as image:
        return _page_count(image)


def frame_pages(content: bytes) -> Sequence[int]:
    """Return the numbers of the pages that are frames: all but the thumbnails of the others."""
    pages = range(page_count(content))
    if len(pages) == 1 or not is_tiff(content):
        return pages
    with opened_tiff(io.BytesIO(content)) as tiff:
        return [index for index, offset in enumerate(page_offsets(content)) if not tiff.is_thumbnail(offset)] or pages


def page_offsets(content: bytes) -> Sequence[int]:
    """Return where each of a TIFF's pages begins. Asking again with the same `bytes` object costs nothing."""
    if not (offsets := _remembered_offsets(hash(content), len(content))):  # Python keeps the object's hash.
        with opened_tiff(io.BytesIO(content)) as tiff:
            offsets[:] = tiff.offsets()
    return offsets


def read_grey(content: bytes, index: int = 0) -> Array:
    return read_pixels(content, index, colour=False)


def read_pixels(content: bytes, index: int = 0, colour: bool = True) -> Array:
    """Return grey at any depth, or 8-bit RGB. Deeper colour comes as 16-bit grey."""
    if is_tiff(content):
        return read_page(io.BytesIO(content), page_offsets(content) if index else (), index, colour)
    with _opened(content) as image:
        if (image.mode == "L" or not colour) and (grey := plain_grey(image, content)) is not None:
            return grey
        if index and _page_count(image) == 1:  # A video's frame is stored by itself.
            index = 0
        return _pixels(image, content, index, colour)


def read_page(file: IO[bytes], offsets: Sequence[int], index: int, colour: bool) -> Array:
    """Return the pixels of one page of a TIFF, and read no more of the file. The first page needs no `offsets`."""
    with opened_tiff(file) as tiff:
        return _tiff_pixels(tiff, offsets, index, colour)


def read_image(content: bytes, index: int = 0) -> Image.Image:
    """Return the upright page in its own mode, with any palette or transparency."""
    if is_tiff(content):
        with opened_tiff(io.BytesIO(content)) as tiff:
            page = tiff.page(page_offsets(content)[index])
            if np.max(page.bitspersample) > 8:
                return Image.fromarray(read_pixels(content, index))
            content, index = tiff.for_pillow(page, index)
    with _opened(content) as image:
        return _upright(image, index).copy()


@contextmanager
def opened_tiff(file: IO[bytes]) -> Iterator["Tiff"]:
    from annotator.media.tiff import Tiff  # Only those who have a TIFF wait for tifffile to load.

    try:
        yield Tiff(file)
    except UserError:
        raise
    except Exception as error:
        raise _damaged(error) from error


def as_grey(pixels: Array) -> Array:
    """Return the very grey that `read_grey` gives for a file of these pixels."""
    return np.asarray(Image.fromarray(pixels).convert("L")) if pixels.ndim == 3 else pixels


def as_png(pixels: Array) -> bytes:
    """Encode them. Other depths than 8 and 16 bits are stretched over 16."""
    import cv2  # It is several times faster at this than Pillow, but slow to load.

    return cv2.imencode(".png", pixels[..., ::-1] if pixels.ndim == 3 else in_16_bits(pixels))[1].tobytes()


def in_16_bits(pixels: Array) -> Array:
    if pixels.dtype in (np.uint8, np.uint16):
        return pixels
    low, high = float(pixels.min()), float(pixels.max())
    if pixels.dtype.kind == "f" or low < 0 or high > 65535:
        pixels = (pixels - np.float64(low)) * (65535 / (high - low or 1))
    return pixels.astype(np.uint16)


def browser_type(content: bytes) -> str | None:
    """Return the file's media type, if a browser would decode it to the very pixels that `read_pixels` gives."""
    if is_tiff(content):
        return None
    with _opened(content) as image:
        if _is_deep_colour(image):
            return None
        plain = image.format in ("PNG", "JPEG") and image.mode in ("L", "RGB") and _page_count(image) == 1
        upright = image.getexif().get(ExifTags.Base.Orientation, 1) == 1
        return image.get_format_mimetype() if plain and upright and "transparency" not in image.info else None


@lru_cache(_REMEMBERED_FILES)
def _remembered_offsets(content_hash: int, length: int) -> list[int]:
    """Return the list to keep a file's offsets in. Its bytes are no key, or the cache would keep them too."""
    return []


def _tiff_pixels(tiff: "Tiff", offsets: Sequence[int], index: int, colour: bool) -> Array:
    page = tiff.page(offsets[index] if index else None)
    if (pixels := tiff.pixels(page)) is not None:
        return pixels if colour else as_grey(pixels)
    content, index = tiff.for_pillow(page, index)
    with _opened(content) as image:
        return _pixels(image, content, index, colour)


def _pixels(image: ImageFile.ImageFile, content: bytes, index: int, colour: bool) -> Array:
    image.seek(index)
    is_deep, page = _is_deep_colour(image), _upright(image, index)
    if is_deep:
        return _deep_grey(content, index, page.size)
    if page.mode in _DEEP_MODES:  # Converting these would clip them to white.
        pixels: Array = np.asarray(page)
        return usable_levels(pixels.astype(pixels.dtype.newbyteorder("=")))
    page.info.pop("transparency", None)
    mode = "RGB" if colour and page.mode not in ("1", "L", "LA") else "L"
    return np.asarray(page if page.mode == mode else page.convert(mode))


def _is_deep_colour(image: ImageFile.ImageFile) -> bool:
    """Tell whether Pillow would keep only the high bytes. Ask before it has decoded the page."""
    if image.mode not in ("RGB", "RGBA") or not image.tile:
        return False
    layout = image.tile[0].args
    if image.format == "PPM":
        return isinstance(layout, tuple) and layout[-1] > 255
    return bool(_DEEP_COLOUR.search(str(layout)))


def _deep_grey(content: bytes, index: int, size: tuple[int, int]) -> Array:
    import cv2

    # OpenCV turns the page upright too.
    _, pages = cv2.imdecodemulti(np.frombuffer(content, np.uint8), cv2.IMREAD_ANYDEPTH, range=(index, index + 1))
    if not pages or pages[0].shape[::-1] != size:
        raise UserError("its 16-bit colour cannot be decoded. Save it as 16-bit grey")
    return pages[0]


def _page_count(image: Image.Image) -> int:
    # A camera's JPEG may hold a preview as a second picture, which is no frame.
    return 1 if image.format == "MPO" else getattr(image, "n_frames", 1)


def _upright(image: Image.Image, index: int) -> Image.Image:
    image.seek(index)
    check_size(*image.size)
    ImageOps.exif_transpose(image, in_place=True)
    return image


@contextmanager
def _opened(content: bytes) -> Iterator[ImageFile.ImageFile]:
    try:
        with Image.open(io.BytesIO(content), formats=_FORMATS) as image:
            yield image
    except UnidentifiedImageError:
        cause = "it is corrupt, or no PNG, JPEG, BMP, PGM, WebP or TIFF image" if content else "the file is empty"
        raise UserError(cause) from None
    except UserError:
        raise
    except Exception as error:  # Pillow's decoders raise many types for damaged files.
        raise _damaged(error) from error


def _damaged(error: Exception) -> UserError:
    return UserError(f"the image is corrupt or truncated ({error})")
