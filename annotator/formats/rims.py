"""From the points that someone placed on a pupil's rim to its ellipse, or to the reason why there is none."""

from itertools import combinations
from statistics import median_low

import numpy as np

from annotator.formats.not_imported import Count
from ml.geometry.ellipses import ring_ellipse, ring_gaps
from ml.pupil import LEAST_RADIUS, Array, Ellipse, Point

_BY_HAND = "Label that frame in the labelling screen, or place more of its points"
# Each is a reason and its remedy.
TOO_FEW = "a label has too few points on the rim, which needs three", _BY_HAND
_TOO_SHORT = "a label's points show too little of the rim to give its centre", _BY_HAND
_SCATTERED = "a label's points do not lie on one ellipse", "If some are not on the pupil's rim, ignore them with --map"
_STRAY = "it lies far off the ellipse through the other points of its rim", "Check that frame's label"
_OUTSIDE = "a label lies outside its image", "If the images were cropped or resized since, import the originals"
# How far a point may lie from the ellipse, in radii: with nothing to look into, and at all.
_NEAR, _FAR = 0.15, 0.3
_CLICK = 1.5  # pixels, by which it may be off however small the pupil
_LEAST_WITNESSES = 6  # Fewer points fit some ellipse whichever one is left out.
_MOST_SUSPECTS, _MOST_STRAYS = 8, 2
_FLATTEST = 5  # A flatter ellipse runs around the rims of two eyes.
_BUNCHED, _APART = 0.6, 2.5  # a gap as a share of that of an even ring, and one as a multiple of such gaps


def fit(
    points: Array, named: int, centre: Point | None, size: tuple[int, int], count: Count
) -> tuple[Ellipse | None, Point | None]:
    """Return the ellipse and the centre, and count the points that are not used. A whole ring has `named` points."""
    named = max(named, len(points))
    ellipse = ring_ellipse(points, len(points) / named)
    is_stretched = bool(ellipse and _is_stretched(ellipse, points, named, centre))
    is_doubtful = is_stretched or not (ellipse and _lie_on(ellipse, points, _NEAR))
    if is_doubtful and (found := _without_odd_points(points, named, centre is None, is_stretched)):
        (ellipse, odd, points), is_stretched = found, False
        if centre is None and len(odd) == 1 and ellipse.reach(odd[0]) < _FAR:
            centre = Point(*odd[0].tolist())  # It was numbered along with its rim.
        else:
            count("point", *_STRAY, len(odd))
    if not ellipse and centre and len(points) >= 2:
        radius = float(np.hypot(*(points - centre).T).mean())
        ellipse = Ellipse(*centre, radius, radius, 0)
    if not ellipse or min(ellipse.rx, ellipse.ry) < LEAST_RADIUS:
        count("point", *(TOO_FEW if len(points) < 3 else _TOO_SHORT), len(points))
    elif is_stretched or not _lie_on(ellipse, points, _FAR) or (not centre and ellipse.rx > _FLATTEST * ellipse.ry):
        count("point", *_SCATTERED, len(points))
    elif ellipse.fault("pupil", *size) or (not centre and _is_outside(ellipse, *size)):
        count("point", *_OUTSIDE, len(points))
    else:
        return ellipse, centre
    return None, centre


def _lie_on(ellipse: Ellipse, points: Array, tolerance: float) -> bool:
    return bool(np.abs(ellipse.reach(points) - 1).max() <= max(tolerance, min(2 * _CLICK / ellipse.diameter, 0.5)))


def _is_outside(ellipse: Ellipse, width: int, height: int) -> bool:
    radius = max(ellipse.rx, ellipse.ry)
    return not (-radius < ellipse.cx < width + radius and -radius < ellipse.cy < height + radius)


def _is_stretched(ellipse: Ellipse, points: Array, named: int, centre: Point | None = None) -> bool:
    """Tell whether the ellipse is so large only to reach a stray point. The true rim is then a bunch at its other end.

    A lid leaves one wide gap between the points. Two lids leave two, but with more than a point or two between them.
    """
    if centre and centre.distance(ellipse.centre) < _NEAR * ellipse.diameter:
        return False
    gaps = ring_gaps(ellipse, points[:, 0] + 1j * points[:, 1])
    *others, widest = sorted(range(len(gaps)), key=gaps.__getitem__)
    usual, between = median_low(gaps[index] for index in others), abs(widest - others[-1])
    is_bunched = usual < _BUNCHED * 360 / named and gaps[others[-1]] > _APART * usual
    return is_bunched and min(between, len(gaps) - between) <= _MOST_STRAYS


def _without_odd_points(
    points: Array, named: int, may_be_centre: bool, is_stretched: bool
) -> tuple[Ellipse, Array, Array] | None:
    """Find the one or two points that are not on the rim. Return the ellipse of the others, those, and the others."""
    if len(points) < 4:
        return None
    distances = np.hypot(*(points - np.median(points, axis=0)).T)
    suspects = [[int(np.hypot(*(points - points.mean(axis=0)).T).argmin())]]
    if has_witnesses := len(points) > _LEAST_WITNESSES:
        oddest = np.argsort(-np.abs(distances - np.median(distances)))[:_MOST_SUSPECTS].tolist()
        suspects += [[index] for index in oddest]
        if len(points) >= _LEAST_WITNESSES + _MOST_STRAYS:
            suspects += map(list, combinations(oddest[: _MOST_STRAYS + 1], _MOST_STRAYS))
    elif is_stretched:
        suspects.append([int(distances.argmax())])
    for indices in suspects:
        odd, rest = points[indices], np.delete(points, indices, axis=0)
        ellipse = ring_ellipse(rest, 0)
        if ellipse and _lie_on(ellipse, rest, _NEAR) and not _is_stretched(ellipse, rest, named):
            is_centre = may_be_centre and len(odd) == 1 and ellipse.reach(odd[0]) < _FAR
            is_off = not any(_lie_on(ellipse, point, _FAR) for point in odd)
            if is_centre or (is_off and (has_witnesses or is_stretched)):
                return ellipse, odd, rest
    return None
