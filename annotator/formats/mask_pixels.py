"""A mask's file as areas of a few values, whether it is grey, palette, coloured, soft-edged or a NumPy array."""

import io
import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image

from annotator.errors import UserError
from annotator.media.images import read_image
from annotator.media.limits import check_size
from ml.pupil import Array

ARRAY_SUFFIX = ".npy"
WHITE = 255
MOST_CLASSES = 32
_SURELY_CLASSES = 4  # values. More than these may be the greys of a soft edge.
_MOST_THIN = 2  # classes without a plain area, such as glints. A soft edge has more greys.
_NOISE = 4  # levels, by which JPEG changes a plain area
_APART = 32  # levels; the classes of a soft mask differ by more
_LEAST_PLAIN = 0.6  # of a soft mask's pixels, that lie in plain areas
_WIDEST_EDGE = 8  # pixels
_MOST_CROSSINGS = 8  # from one area into another, in an average row
_HUES = ("black", "blue", "green", "cyan", "red", "magenta", "yellow", "white")  # by the bits red, green, blue
_NUMBER = re.compile(r"-?\d{1,10}", re.ASCII)
_COLOUR = re.compile(r"\(?(\d{1,3}) *[, ] *(\d{1,3}) *[, ] *(\d{1,3})\)?|#(\w\w)(\w\w)(\w\w)", re.ASCII)

Colour = tuple[int, ...]


class Value(NamedTuple):
    """What the pixels of one area hold. In a palette image they have both a number and a colour."""

    number: int | None
    colour: Colour | None
    is_inexact: bool = False

    def __str__(self) -> str:
        return ",".join(map(str, self.colour or ())) if self.number is None else str(self.number)

    @property
    def is_grey(self) -> bool:
        return not self.colour or max(self.colour) - min(self.colour) <= _NOISE

    def fits(self, text: str) -> bool:
        """Tell whether a number, a colour such as 255,0,0 or #ff0000, or a word such as red means it."""
        slack = _NOISE if self.is_inexact else 0
        if _NUMBER.fullmatch(text):
            is_number = self.number is not None and abs(int(text) - self.number) <= slack
            return is_number or (int(text) > MOST_CLASSES and self.fits(f"{text},{text},{text}"))
        if not self.colour:
            return False
        if colour := parse_colour(text):
            return all(abs(a - b) <= slack for a, b in zip(colour, self.colour, strict=True))
        red, green, blue = (channel > max(_APART, max(self.colour) / 2) for channel in self.colour)
        return text == _HUES[4 * red + 2 * green + blue] and (text != "white" or min(self.colour) >= WHITE - slack)


def parse_colour(text: str) -> Colour | None:
    if not (found := _COLOUR.fullmatch(text)):
        return None
    try:
        return tuple(int(channel, 16 if text.startswith("#") else 10) for channel in found.groups() if channel)
    except ValueError:
        return None


def names_a_value(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text) or parse_colour(text) or text in _HUES)


@dataclass(frozen=True)
class Mask:
    codes: Array  # a whole number for each pixel
    values: dict[int, Value]  # by code
    areas: dict[int, int]  # by code, in pixels
    is_soft: bool  # Each pixel was given the nearest of the values.
    is_plain: bool  # It has a few large areas, as no noisy picture has.

    @property
    def background(self) -> int:
        """The code that most of the border has, so that a mask may be black on white."""
        if len(self.values) == 1:
            return next(iter(self.values))
        border = np.concatenate([self.codes[0], self.codes[-1], self.codes[:, 0], self.codes[:, -1]])
        return max(self.values, key=lambda code: (np.count_nonzero(border == code), -code))


class NoMaskError(UserError):
    def __init__(self) -> None:
        super().__init__("it is no mask: it has shades like a photograph, and no plain areas")


def read_mask(content: bytes, name: str, index: int = 0) -> Mask:
    if name.lower().endswith(ARRAY_SUFFIX):
        return mask_of(_array(content))
    return mask_of(*_image(read_image(content, index)))


def mask_of(pixels: Array, palette: Array | None = None) -> Mask:
    if pixels.ndim == 3 and (pixels[..., 0] == pixels[..., 1]).all() and (pixels[..., 0] == pixels[..., 2]).all():
        pixels = pixels[..., 0]
    is_coloured = pixels.ndim == 3
    codes = _packed(pixels) if is_coloured else _whole(pixels)
    areas, crossings = _areas(codes)
    are_indices = not is_coloured and len(areas) <= MOST_CLASSES and (palette is not None or max(areas) <= MOST_CLASSES)
    is_soft = len(areas) > _SURELY_CLASSES and not (are_indices or _fill_areas(codes, len(areas)))
    if is_soft:
        if palette is not None:
            codes, is_coloured, palette = _packed(palette[codes]), True, None
        elif not is_coloured and (codes.min() < 0 or codes.max() > WHITE):
            codes = np.rint(np.interp(codes, (codes.min(), codes.max()), (0, WHITE))).astype(np.uint8)
        codes = _hardened(codes, is_coloured)
        areas, crossings = _areas(codes)

    def value(code: int) -> Value:
        if is_coloured:
            return Value(None, tuple(_channels(np.array(code), True).tolist()), is_soft)
        if palette is not None:
            return Value(code, tuple(palette[code].tolist()))
        return Value(code, (code,) * 3 if 0 <= code <= WHITE else None, is_soft)

    return Mask(codes, {code: value(code) for code in areas}, areas, is_soft, crossings <= _MOST_CROSSINGS * len(codes))


def _array(content: bytes) -> Array:
    try:
        array = np.lib.format.read_array(io.BytesIO(content), allow_pickle=False).squeeze()
    except Exception as error:  # NumPy raises many types for a damaged header.
        raise UserError(f"it is no NumPy array of numbers ({str(error)[:80]}). Save one with numpy.save") from error
    is_coloured = array.ndim == 3 and array.shape[2] == 3 and array.dtype == np.uint8
    if not (array.ndim == 2 or is_coloured) or array.dtype.kind not in "biuf" or not array.size:
        raise UserError(f"its array has the shape {array.shape}, and a mask needs one number for each pixel")
    check_size(array.shape[1], array.shape[0])
    return array


def _image(image: Image.Image) -> tuple[Array, Array | None]:
    """Return its pixels, and its palette if it has one."""
    if image.mode == "P":
        palette = np.zeros((WHITE + 1, 3), np.uint8)
        colours = np.reshape(image.getpalette() or [], (-1, 3))[: len(palette)]
        palette[: len(colours)] = colours
        return np.asarray(image), palette
    if image.mode in ("RGBA", "LA", "PA"):  # A layer that was painted over a frame is clear where it has no paint.
        layer = image.convert("RGBA")
        on_black = Image.alpha_composite(Image.new("RGBA", image.size, "black"), layer).convert("RGB")
        return np.asarray(on_black if on_black.getbbox() else layer.getchannel("A")), None
    if len(image.getbands()) == 1:
        return np.asarray(image.convert("L") if image.mode == "1" else image), None
    return np.asarray(image.convert("RGB")), None


def _whole(pixels: Array) -> Array:
    """Return whole numbers. Chances from 0 to 1 become greys."""
    if pixels.dtype.kind == "f":
        pixels = np.nan_to_num(pixels.astype(np.float64), posinf=0, neginf=0).clip(-(2**31), 2**31)
        are_chances = pixels.max() <= 1 and (pixels % 1).any()
        pixels = np.rint(pixels * WHITE if are_chances else pixels).astype(np.int64)
    return pixels.astype(np.uint8) if pixels.dtype.kind == "b" else pixels


def _packed(colours: Array) -> Array:
    packed: Array = colours[..., 0].astype(np.int32) << 16 | colours[..., 1].astype(np.int32) << 8 | colours[..., 2]
    return packed


def _channels(codes: Array, is_coloured: bool) -> Array:
    codes = codes.astype(np.int32)
    return np.stack([codes >> 16, codes >> 8 & WHITE, codes & WHITE], -1) if is_coloured else codes[..., None]


def _areas(codes: Array) -> tuple[dict[int, int], int]:
    """Return the pixels of each code, and how often the code changes. A mask has far fewer runs than pixels."""
    flat = codes.ravel()
    starts = np.concatenate([[0], np.flatnonzero(flat[1:] != flat[:-1]) + 1])
    found, which = np.unique(flat[starts], return_inverse=True)
    areas = np.bincount(which, np.diff(starts, append=len(flat))).astype(np.int64)
    return dict(zip(found.tolist(), areas.tolist(), strict=True)), len(starts) - 1


def _inner(codes: Array) -> Array:
    """Return the codes of the pixels whose eight neighbours are the same."""
    across = (codes[:, :-2] == codes[:, 1:-1]) & (codes[:, 2:] == codes[:, 1:-1])
    middle = codes[:, 1:-1]
    is_inner = across[:-2] & across[1:-1] & across[2:] & (middle[:-2] == middle[1:-1]) & (middle[2:] == middle[1:-1])
    inner: Array = middle[1:-1][is_inner]
    return inner


def _fill_areas(codes: Array, count: int) -> bool:
    """Tell whether its `count` values are classes, however close their shades are."""
    return count <= MOST_CLASSES and count - len(np.unique(_inner(codes))) <= _MOST_THIN


def _hardened(codes: Array, is_coloured: bool) -> Array:
    """Give each pixel of an anti-aliased or JPEG mask the nearest of the values that fill plain areas."""
    if (within := _inner(codes)).size < _LEAST_PLAIN / 2 * codes.size:
        raise NoMaskError
    inner, _ = _areas(within)
    left = np.array(sorted(inner, key=inner.__getitem__, reverse=True))
    plain: list[int] = []
    while len(left):
        if len(plain) == MOST_CLASSES:
            raise NoMaskError
        plain.append(int(left[0]))
        left = left[_distances(left, plain[-1], is_coloured) > _APART]
    areas, _ = _areas(codes)
    found, pixels = np.array(list(areas)), np.array(list(areas.values()))
    if len(plain) == 1 and (gaps := _distances(found, plain[0], is_coloured)).max() > _APART:
        plain.append(int(found[gaps.argmax()]))  # A small pupil is all edge.
    distances = np.array([_distances(found, code, is_coloured) for code in plain])
    hard: Array = np.array(plain, codes.dtype)[distances.argmin(axis=0)][np.searchsorted(found, codes)]
    off, edge = distances.min(axis=0), _areas(hard)[1]
    if pixels[off <= _NOISE].sum() < _LEAST_PLAIN * codes.size or pixels[off > _APART].sum() > _WIDEST_EDGE * edge:
        raise NoMaskError
    return hard


def _distances(codes: Array, code: int, is_coloured: bool) -> Array:
    distances: Array = np.abs(_channels(codes, is_coloured) - _channels(np.array(code), is_coloured)).max(axis=-1)
    return distances
