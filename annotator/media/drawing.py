"""A small picture of a frame's pupils, with shapes over it, for the macro `drawn`."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ml.geometry.window import Window
from ml.pupil import Pupil
from ml.shapes import Array, spaced

_PIXELS = 160
_RADII_IN_VIEW = 5


@dataclass(frozen=True)
class Overlay:
    """In percent of the picture's side."""

    is_second: bool
    outlines: list[str]
    centre: list[float] | None


@dataclass(frozen=True)
class Drawing:
    picture: str  # a data address
    shapes: list[Overlay]


def draw(frame: Array, pupils: Sequence[Pupil], others: Sequence[Pupil] = (), view: Window | None = None) -> Drawing:
    view = view or view_of(frame.shape[1], frame.shape[0], [*pupils, *others])
    return Drawing(
        f"data:image/jpeg;base64,{base64.b64encode(picture(frame, view)).decode()}", shapes_in(view, pupils, others)
    )


def shapes_in(view: Window, pupils: Sequence[Pupil], others: Sequence[Pupil]) -> list[Overlay]:
    shapes = []
    for is_second, pupil in (*((True, pupil) for pupil in others), *((False, pupil) for pupil in pupils)):
        rings = [pupil.contour.points if pupil.contour else None, pupil.ellipse.outline(32) if pupil.ellipse else None]
        outlines = [spaced(_percent(view, ring), 1).decode() for ring in rings if ring is not None]
        shapes.append(
            Overlay(
                is_second, outlines, _percent(view, np.array(pupil.centre)).round(1).tolist() if pupil.centre else None
            )
        )
    return shapes


def view_of(width: int, height: int, pupils: Sequence[Pupil]) -> Window:
    """Near enough to see a pixel's difference, and wide enough for all of them."""
    whole = Window((width - 1) / 2, (height - 1) / 2, max(width, height))
    if not (places := [place for pupil in pupils if (place := pupil.place())]):
        return whole
    radii = [max(extent.rx, extent.ry) for pupil in pupils if (extent := pupil.extent())]
    low, high = np.min(places, axis=0), np.max(places, axis=0)
    side = float((high - low).max()) + max(_RADII_IN_VIEW * max(radii) if radii else whole.side / 8, 24)
    x, y = ((low + high) / 2).tolist()
    return Window(x, y, side) if side < whole.side else whole


def picture(frame: Array, window: Window) -> bytes:
    """A JPEG, its contrast stretched."""
    pixels = window.cut(frame, _PIXELS)
    low, high = np.percentile(pixels[::3, ::3], (0.2, 99)).tolist()
    stretched = np.clip((pixels - low) / max(high - low, 1e-6), 0, 1) ** 0.8
    return cv2.imencode(".jpg", (255 * stretched).astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()


def _percent(view: Window, points: Array) -> Array:
    return np.asarray((points - (view.x, view.y)) * (100 / view.side) + 50)
