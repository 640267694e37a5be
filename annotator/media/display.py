"""A frame as a file that a browser decodes without loss."""

import io
from dataclasses import dataclass

import numpy as np
from PIL import Image

from annotator.media.images import browser_type, in_16_bits, read_pixels
from annotator.media.store import FrameStore
from ml.pupil import Array


@dataclass(frozen=True)
class Display:
    content: bytes
    media_type: str
    deep: bool = False  # A canvas holds 8 bits, so 16 travel as red (high) and green (low).


def stored_for_browser(store: FrameStore, digest: str, index: int) -> Display:
    if store.stack_offsets(digest):
        return pixels_for_browser(store.pixels(digest, index))
    return for_browser(store.read(digest), index)


def for_browser(content: bytes, index: int) -> Display:
    if media_type := browser_type(content):
        return Display(content, media_type)
    return pixels_for_browser(read_pixels(content, index))


def pixels_for_browser(pixels: Array) -> Display:
    if deep := pixels.dtype != np.uint8:
        levels = in_16_bits(pixels)
        pixels = np.dstack([levels >> 8, levels & 255, np.zeros_like(levels)]).astype(np.uint8)
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG", compress_level=1)
    return Display(file.getvalue(), "image/png", deep)
