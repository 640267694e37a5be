"""Whether masks that do not say what they show are of the iris or the whole eye, as many public sets' are."""

from collections.abc import Sequence

import numpy as np

from annotator.errors import UserError
from annotator.formats.archives import Archive
from annotator.formats.mask_looks import spread
from annotator.formats.mask_pixels import read_mask
from annotator.media.images import read_grey
from ml.pupil import Array

_COMPARED = 15  # masks that show something
_MOST_READ = 60
_LEAST_PIXELS = 50
_DARKEST = 1  # percentile
_LEAST_CONTRAST = 0.1  # between a pupil and its surroundings, of the range of the frame's greys
_LEAST_SHARE = 0.01  # of the eye's area, that its pupil has
_MOST_ON_RIM = 0.15  # of a pupil's pixels, that lie on the rim of the eye's mask


def surround_pupils(archive: Archive, pairs: Sequence[tuple[str, str]]) -> bool:
    """Tell whether most of a few masks do, each given with its image."""
    votes = []
    for mask_name, image in spread(pairs, _MOST_READ):
        try:
            mask, grey = read_mask(archive.read(mask_name), mask_name), read_grey(archive.read(image))
        except UserError:  # It is reported when its turn comes.
            continue
        pixels = mask.codes != mask.background
        if pixels.shape == grey.shape and np.count_nonzero(pixels) >= _LEAST_PIXELS:
            votes.append(surrounds_pupil(pixels, grey))
        if len(votes) == _COMPARED:
            break
    return 2 * sum(votes) > len(votes)


def surrounds_pupil(pixels: Array, grey: Array) -> bool:
    """Tell whether a much darker spot lies within the mask, away from its rim. A pupil has none."""
    import cv2

    # A camera that sharpens puts a thin dark halo around each glint.
    grey = cv2.morphologyEx(cv2.medianBlur(grey.astype(np.float32), 3), cv2.MORPH_CLOSE, np.ones((5, 5)))
    outlines, _ = cv2.findContours(pixels.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    hull = cv2.convexHull(max(outlines, key=cv2.contourArea))  # An iris is a ring, which a lid may cut open.
    whole = cv2.fillConvexPoly(np.zeros(pixels.shape, np.uint8), hull, 1)
    inside = whole.view(bool)
    rim = cv2.morphologyEx(whole, cv2.MORPH_GRADIENT, np.ones((3, 3)), borderValue=0).view(bool)
    darkest, usual = np.percentile(grey[inside], _DARKEST), np.median(grey[inside & pixels])
    if usual - darkest <= _LEAST_CONTRAST * np.ptp(np.percentile(grey, [_DARKEST, 100 - _DARKEST])):
        return False
    is_dark = inside & (grey < darkest + (usual - darkest) / 3)
    _, blobs, stats, _ = cv2.connectedComponentsWithStats(is_dark.view(np.uint8))
    spot = blobs == 1 + stats[1:, cv2.CC_STAT_AREA].argmax()
    return bool(spot[inside].mean() >= _LEAST_SHARE and rim[spot].mean() <= _MOST_ON_RIM)
