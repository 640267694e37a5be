"""Sheets of eyes with their shapes, for looking at misses. They show real frames, so they are never committed."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from ml.geometry.window import Window, to_cells
from ml.pupil import Array, Pupil

_TILE_PIXELS, _COLUMNS = 128, 12
_COLOURS = (0, 255, 0), (0, 0, 255), (255, 200, 0)  # green, red and blue


def read_frame(file: Path) -> Array:
    return np.asarray(cv2.imread(str(file), cv2.IMREAD_GRAYSCALE))


def tile(frame: Array, window: Window, pupils: Sequence[Pupil], caption: str = "") -> Array:
    """Draw the window's content, with the label in green, the proposal in red, and a peer's in blue."""
    grey = window.cut(frame, _TILE_PIXELS)
    picture = cv2.cvtColor(cv2.normalize(grey, grey, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U), cv2.COLOR_GRAY2BGR)

    def in_tile(points: Array) -> Array:
        return np.asarray(to_cells(window.from_frame(points), _TILE_PIXELS).round(), np.int32)

    for pupil, colour in zip(pupils, _COLOURS, strict=False):
        if (outline := pupil.outline()) is not None:
            cv2.polylines(picture, [in_tile(outline)], True, colour)
        if centre := pupil.place():
            cv2.circle(picture, in_tile(np.array(centre)).tolist(), 1, colour, -1)
    return cv2.putText(picture, caption, (2, 11), cv2.FONT_HERSHEY_SIMPLEX, 0.4, (0, 255, 255))


def save(file: Path, tiles: Sequence[Array]) -> None:
    filled = [*tiles, *[np.zeros_like(tiles[0])] * (-len(tiles) % _COLUMNS)]
    rows = [np.hstack(filled[first : first + _COLUMNS]) for first in range(0, len(filled), _COLUMNS)]
    file.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(file), np.vstack(rows))
