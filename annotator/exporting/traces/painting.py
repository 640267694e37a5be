"""Draws the shapes and the words on one frame of an overlay."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ml.pupil import Array, Ellipse, Eye, Point, Polygon, Pupil

_LEAST_SIDE = 360  # pixels; on a smaller picture a line would hide the pupil's edge
_SIDE_PER_LINE = 1000  # pixels of the picture for each of a line's width
_SHIFT = 6  # the bits of a coordinate's fraction
_DASH, _MARK = 6, 3  # line widths
_FONT, _FONT_SIZE, _ROW = cv2.FONT_HERSHEY_SIMPLEX, 0.45, 18
_LABEL, _PROPOSAL, _WORDS = (90, 255, 140), (255, 176, 32), (255, 255, 255)
_PLUS, _CROSS = (
    np.array([[[-1, 0], [1, 0]], [[0, -1], [0, 1]]]),
    0.8 * np.array([[[-1, -1], [1, 1]], [[-1, 1], [1, -1]]]),
)


class ShownEye(NamedTuple):
    eye: Eye
    pupil: Pupil | None
    is_label: bool
    is_valid: bool

    @property
    def colour(self) -> tuple[int, int, int]:
        return _LABEL if self.is_label else _PROPOSAL

    @property
    def words(self) -> str:
        side = "" if self.eye == Eye.ONLY else f"{self.eye}: "
        if not self.pupil:
            return f"{side}not found"
        parts = "label" if self.is_label else "proposal", self.pupil.state, "" if self.is_valid else "NOT VALID"
        return side + ", ".join(filter(None, parts))


class Painter:
    """For the frames of one video. Its pictures are RGB, and all of one size."""

    def __init__(self, width: int, height: int) -> None:
        self._factor = math.ceil(_LEAST_SIDE / max(width, height))
        self._size = width * self._factor, height * self._factor
        self._line = max(1, round(max(self._size) / _SIDE_PER_LINE))
        self._zoom = max(1, max(self._size) / _SIDE_PER_LINE * 1.5)  # of the words
        self._bits = 8  # the most that a frame has used so far, since a camera may fill only 10 or 12 of 16

    def blank(self, title: str, why: str) -> Array:
        picture = np.zeros((*self._size[::-1], 3), np.uint8)
        self._write(picture, title, 0, _WORDS)
        self._write(picture, why, -1, _WORDS)
        return picture

    def paint(self, pixels: Array, title: str, eyes: Sequence[ShownEye], is_blink: bool) -> Array:
        if pixels.dtype != np.uint8:
            self._bits = max(self._bits, int(pixels.max()).bit_length())
            pixels = (pixels >> (self._bits - 8)).astype(np.uint8)
        picture = cv2.resize(pixels, self._size)
        picture = cv2.cvtColor(picture, cv2.COLOR_GRAY2RGB) if picture.ndim == 2 else picture
        self._write(picture, f"{title}   BLINK" if is_blink else title, 0, _WORDS)
        for row, shown in enumerate(eyes, -len(eyes)):
            self._write(picture, shown.words, row, shown.colour)
        for shown in eyes:
            if shown.pupil:
                self._draw(picture, shown.pupil.centred().resized(self._factor, self._factor), shown)
        return picture

    def _draw(self, picture: Array, pupil: Pupil, shown: ShownEye) -> None:
        for shape in pupil.parts().values():
            if isinstance(shape, Ellipse):
                dashes = max(4, round(math.pi * shape.diameter / (2 * _DASH * self._line)))
                ring = shape.outline(8 * dashes)
                lines = ring[None] if shown.is_label else ring.reshape(dashes, 8, 2)[:, :5]
            elif isinstance(shape, Polygon):
                lines = shape.points[None]
            else:
                points = np.array([shape]) if isinstance(shape, Point) else shape.points
                mark = (_PLUS if shown.is_label else _CROSS) * _MARK * self._line
                lines = (points[:, None, None] + mark).reshape(-1, 2, 2)
            fixed = list(np.rint(lines * 2**_SHIFT).astype(np.int32))
            cv2.polylines(picture, fixed, len(lines) == 1, shown.colour, self._line, cv2.LINE_AA, _SHIFT)

    def _write(self, picture: Array, words: str, row: int, colour: tuple[int, int, int]) -> None:
        """Write on a dark ground, in a row that counts from the top, or if it is negative from the foot."""
        size, height = _FONT_SIZE * self._zoom, round(_ROW * self._zoom)
        top, margin = max(row * height + (len(picture) if row < 0 else 0), 0), height // 4
        width = cv2.getTextSize(words, _FONT, size, 1)[0][0]
        picture[top : top + height, : width + 2 * margin] >>= 2
        cv2.putText(picture, words, (margin, top + height - margin - 1), _FONT, size, colour, 1, cv2.LINE_AA)
