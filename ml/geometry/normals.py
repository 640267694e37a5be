"""A contour's centre as the point where its normals meet (Yang et al., 2024, section 2.3).

Points are complex numbers, in order along a closed contour. `smooth`, `normals` and `crossings` take a torch tensor
as well as an array, so that the loss runs the very arithmetic that the plain estimator does.
"""

from typing import Any

import numpy as np

from ml.pupil import Array, Point

POINTS = 64
_BEFORE, _AFTER = np.roll(np.arange(POINTS), 1), np.roll(np.arange(POINTS), -1)
_CIRCLE = 2 * np.pi / POINTS  # a circle's curvature, as the paper measures it
_SMOOTHINGS = 5
_THRESHOLD = 0.45 * _CIRCLE
_EPSILON = 0.1 * _CIRCLE
_SAMPLES = 20
_LEAST_SINE = 0.4  # between two normals; nearer to parallel, they meet anywhere or nowhere
_NEIGHBOURHOOD = 0.5  # DBSCAN's radius, in radii of the contour
_NEIGHBOURS = 0.1  # DBSCAN's least neighbourhood, as a share of the crossings


def centre_by_normals(outline: Array) -> Point | None:
    """Return the centre, or None if the normals agree on no point."""
    points = smooth(resample(outline))
    first, second = agreeing_pairs(points)
    if not len(first):
        return None
    centre = crossings(points, normals(points), first, second).mean()  # equation 7
    return Point(float(centre.real), float(centre.imag))


def agreeing_pairs(points: Array) -> tuple[Array, Array]:
    """Return the pairs of points whose normals cross in the cluster. These choices have no gradient."""
    chosen, directions = sample(curvature(points)), normals(points)
    first, second = (chosen[side] for side in np.triu_indices(len(chosen), 1))
    apart = np.abs(_cross(directions[first], directions[second])) > _LEAST_SINE
    first, second = first[apart], second[apart]
    radius = _NEIGHBOURHOOD * np.abs(points - points.mean()).mean()
    found = crossings(points, directions, first, second)
    kept = largest_cluster(found, radius, max(1, round(_NEIGHBOURS * len(found))))
    return first[kept], second[kept]


def resample(outline: Array) -> Array:
    """Space points evenly along the outline: the angle of equation 3 is a curvature only between equal steps."""
    corners = np.append(outline, outline[:1], axis=0) @ np.array([1, 1j])
    along = np.append(0, np.abs(np.diff(corners)).cumsum())
    return np.asarray(np.interp(np.arange(POINTS) * (along[-1] / POINTS), along, corners))


def as_pairs(points: Array) -> Array:
    return np.column_stack([points.real, points.imag])


def smooth(points: Any) -> Any:
    """Smooth a contour, or else its curvature and normals would be those of the pixel grid."""
    for _ in range(_SMOOTHINGS):
        points = (points[..., _BEFORE] + 2 * points + points[..., _AFTER]) / 4
    return points


def curvature(points: Array) -> Array:
    """Compute equation 3, with the difference of the two angles wrapped."""
    return np.asarray(np.abs(np.angle((points[_AFTER] - points) * (points - points[_BEFORE]).conj())))


def is_curved(curvatures: Array) -> Array:
    """Apply the paper's threshold. A lid's edge is nearly straight."""
    return curvatures > _THRESHOLD


def sample(curvatures: Array) -> Array:
    """Pick curved points at even steps of their summed weights (equation 4), so that a corner is passed over."""
    summed = np.where(is_curved(curvatures), 1 / (curvatures + _EPSILON), 0).cumsum()
    return np.unique(np.searchsorted(summed, (np.arange(_SAMPLES) + 0.5) * (summed[-1] / _SAMPLES)))


def normals(points: Any) -> Any:
    """Return unit normals (equation 5). The printed slope divides by zero at a level or upright tangent."""
    tangents = points[..., _AFTER] - points[..., _BEFORE]
    return 1j * tangents / (abs(tangents) + 1e-9)


def crossings(points: Any, directions: Any, first: Array, second: Array) -> Any:
    """Return where the normals of each pair of indices cross (equation 6)."""
    reach = _cross(points[second] - points[first], directions[second]) / _cross(directions[first], directions[second])
    return points[first] + reach * directions[first]


def largest_cluster(points: Array, radius: float, neighbours: int) -> Array:
    """Return a mask of the largest cluster by DBSCAN (Ester et al., 1996). A point is its own neighbour."""
    near = np.abs(points[:, None] - points) <= radius
    core = near.sum(axis=1) >= neighbours
    best, unvisited = np.zeros(len(points), bool), core.copy()
    while unvisited.any():
        cluster = near[unvisited.argmax()]
        while (grown := near[cluster & core].any(axis=0)).sum() > cluster.sum():
            cluster = grown
        unvisited &= ~cluster
        best = max(best, cluster, key=np.sum)
    return best


def _cross(a: Any, b: Any) -> Any:
    return a.real * b.imag - a.imag * b.real
