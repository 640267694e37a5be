"""A small picture of a frame's pupils, with shapes over it, for the macro `drawn`."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ml.geometry.window import Window
from ml.pupil import Array, Ellipse, Geometry, Kind, Polygon, Pupil, spaced

_PIXELS = 160
_RADII_IN_VIEW = 5
_LEAST_VIEW = 24  # pixels of the frame
_EYE_ON_FACE = 1 / 8  # of the frame
_BESIDE_BARE_CENTRE = 1 / 3  # of the frame, at least: another pupil's size is only a hint, and may be a glint's
_DIAMOND = np.array([[-2, 0], [0, -2], [2, 0], [0, 2]])  # around a named part's point, in percent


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


def draw(
    frame: Array,
    pupils: Sequence[Pupil],
    others: Sequence[Pupil] = (),
    view: Window | None = None,
    kind: Kind = Kind.EYE,
    side: int = _PIXELS,
) -> Drawing:
    view = view or view_of(frame.shape[1], frame.shape[0], [*pupils, *others], kind)
    address = f"data:image/jpeg;base64,{base64.b64encode(picture(frame, view, side)).decode()}"
    return Drawing(address, shapes_in(view, pupils, others))


def shapes_in(view: Window, pupils: Sequence[Pupil], others: Sequence[Pupil]) -> list[Overlay]:
    return [_overlay(view, pupil, True) for pupil in others] + [_overlay(view, pupil, False) for pupil in pupils]


def _overlay(view: Window, pupil: Pupil, is_second: bool) -> Overlay:
    rings: list[Array] = []
    for shape in filter(None, (pupil.contour, pupil.ellipse, *pupil.named_parts().values())):
        points = _percent(view, _points(shape))
        rings += [points] if isinstance(shape, Ellipse | Polygon) else [point + _DIAMOND for point in points]
    centre = _percent(view, np.array(pupil.centre)).round(1).tolist() if pupil.centre else None
    return Overlay(is_second, [spaced(ring, 1).decode() for ring in rings], centre)


def view_of(width: int, height: int, pupils: Sequence[Pupil], kind: Kind) -> Window:
    """Return a view near enough to see a pixel's difference, and wide enough for all their parts."""
    whole = Window((width - 1) / 2, (height - 1) / 2, max(width, height))
    points = [point for pupil in pupils for shape in pupil.named_parts().values() for point in _points(shape)]
    points += [centre for pupil in pupils if (centre := pupil.place())]
    if not points:
        return whole
    low, high = np.min(points, axis=0), np.max(points, axis=0)
    side = float((high - low).max()) + max(_margin(pupils, kind, whole.side), _LEAST_VIEW)
    x, y = ((low + high) / 2).tolist()
    return Window(x, y, side) if side < whole.side else whole


def _margin(pupils: Sequence[Pupil], kind: Kind, frame_side: float) -> float:
    """Return how much wider than their centres a view must be, to show the pupils with some eye around them."""
    extents = [pupil.extent() for pupil in pupils if pupil.place()]
    by_size = max((_RADII_IN_VIEW * max(extent.rx, extent.ry) for extent in extents if extent), default=0)
    if kind == Kind.FACE:
        return by_size or _EYE_ON_FACE * frame_side
    if not by_size:  # A close-up's pupil may fill most of the frame, so any nearer view may lie wholly inside it.
        return frame_side
    return by_size if all(extents) else max(by_size, _BESIDE_BARE_CENTRE * frame_side)


def picture(frame: Array, window: Window, side: int = _PIXELS) -> bytes:
    """Return a JPEG, its contrast stretched."""
    pixels = window.cut(frame, side)
    low, high = np.percentile(pixels[::3, ::3], (0.2, 99)).tolist()
    stretched = np.clip((pixels - low) / max(high - low, 1e-6), 0, 1) ** 0.8
    return cv2.imencode(".jpg", (255 * stretched).astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()


def _points(shape: Geometry) -> Array:
    return shape.outline(32) if isinstance(shape, Ellipse) else np.reshape(shape.numbers(), (-1, 2))


def _percent(view: Window, points: Array) -> Array:
    return np.asarray((points - (view.x, view.y)) * (100 / view.side) + 50)
