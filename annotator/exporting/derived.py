"""Pictures that are made from labels: masks, and crops of the eyes."""

from collections.abc import Iterator, Mapping

import cv2
import numpy as np

from annotator.formats.masks import has_area, pixels_in
from ml.inference.faces import region_side
from ml.pupil import Array, Eye, Pupil

_DIAMETERS_IN_CROP = 4
_SMALLEST_CROP = 8  # pixels


def mask_of(pupils: Mapping[Eye, Pupil], width: int, height: int) -> bytes | None:
    """Draw white where a pixel's centre is in a visible pupil. Return None if some eye's area is not known."""
    if not (pupils and all(map(has_area, pupils.values()))):
        return None
    mask = np.zeros((height, width), np.uint8)
    for pupil in pupils.values():
        mask[pixels_in(pupil, width, height)] = 255
    return cv2.imencode(".png", mask)[1].tobytes()


def crops_of(pupils: Mapping[Eye, Pupil], pixels: Array) -> Iterator[tuple[Eye, int, int, Array]]:
    """Yield each placed eye, with its crop's left and top. Pixels are not resampled."""
    places = {eye: place for eye, pupil in pupils.items() if (place := pupil.place())}
    height, width = pixels.shape[:2]
    for eye, (x, y) in places.items():
        extent = pupils[eye].extent()
        side = _DIAMETERS_IN_CROP * extent.diameter if extent else min(width, height) / 2
        side = max(_SMALLEST_CROP, round(region_side(*places.values()) if len(places) == 2 else side))
        left = max(0, min(round(x - (side - 1) / 2), width - side))
        top = max(0, min(round(y - (side - 1) / 2), height - side))
        yield eye, left, top, pixels[top : top + side, left : left + side]
