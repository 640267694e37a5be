"""From the points that someone placed on a pupil's rim to its ellipse, or to the reason why there is none."""

import numpy as np

from annotator.formats.not_imported import Count
from ml.geometry.ellipses import ring_ellipse
from ml.pupil import LEAST_RADIUS, Array, Ellipse, Point

_BY_HAND = "Label that frame in the labelling screen, or place more of its points"
# Each is a reason and its remedy.
TOO_FEW = "a label has too few points on the rim, which needs three", _BY_HAND
_TOO_SHORT = "a label's points show too little of the rim to give its centre", _BY_HAND
_SCATTERED = "a label's points do not lie on one ellipse", "If some are not on the pupil's rim, ignore them with --map"
_STRAY = "it lies far off the ellipse through the other points of its rim", "Check that frame's label"
# How far a point may lie from the ellipse, in radii: with nothing to look into, and at all.
_NEAR, _FAR = 0.15, 0.3
_CLICK = 1.5  # pixels, by which it may be off however small the pupil
_LEAST_WITNESSES = 6  # Fewer points fit some ellipse whichever one is left out.
_MOST_SUSPECTS = 16


def fit(
    points: Array, named: int, centre: Point | None, size: tuple[int, int], count: Count
) -> tuple[Ellipse | None, Point | None]:
    """Return the ellipse and the centre, and count the points that are not used. A whole ring has `named` points."""
    ellipse = ring_ellipse(points, len(points) / max(named, 1))
    if not (ellipse and _lie_on(ellipse, points, _NEAR)) and (found := _without_one(points, centre is None)):
        ellipse, odd, points = found
        if centre is None and ellipse.reach(odd) < _FAR:
            centre = odd  # It was numbered along with its rim.
        else:
            count("point", *_STRAY, 1)
    if not ellipse and centre and len(points) >= 2:
        radius = float(np.hypot(*(points - centre).T).mean())
        ellipse = Ellipse(*centre, radius, radius, 0)
    if not ellipse or ellipse.fault("pupil", *size) or min(ellipse.rx, ellipse.ry) < LEAST_RADIUS:
        count("point", *(TOO_FEW if len(points) < 3 else _TOO_SHORT), len(points))
    elif not _lie_on(ellipse, points, _FAR):
        count("point", *_SCATTERED, len(points))
    else:
        return ellipse, centre
    return None, centre


def _lie_on(ellipse: Ellipse, points: Array, tolerance: float) -> bool:
    return bool(np.abs(ellipse.reach(points) - 1).max() <= max(tolerance, min(2 * _CLICK / ellipse.diameter, 0.5)))


def _without_one(points: Array, may_be_centre: bool) -> tuple[Ellipse, Point, Array] | None:
    """Find the one point that is not on the rim. Return the ellipse of the others, the point, and the others."""
    if len(points) < 4:
        return None
    distances = np.hypot(*(points - points.mean(axis=0)).T)
    suspects = [int(distances.argmin())]
    if has_witnesses := len(points) > _LEAST_WITNESSES:
        suspects += np.argsort(-np.abs(distances - np.median(distances)))[:_MOST_SUSPECTS].tolist()
    for index in suspects:
        odd, rest = Point(*points[index].tolist()), np.delete(points, index, axis=0)
        if (ellipse := ring_ellipse(rest, 0)) and _lie_on(ellipse, rest, _NEAR):
            is_centre = may_be_centre and ellipse.reach(odd) < _FAR
            if is_centre or (has_witnesses and not _lie_on(ellipse, points, _FAR)):
                return ellipse, odd, rest
    return None
