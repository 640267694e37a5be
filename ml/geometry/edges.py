"""Moves ellipses onto the pupil's edge in the image, by searching along rays. No model is involved."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from ml.geometry.ellipses import moment_ellipses, robust_ellipse
from ml.geometry.normals import as_pairs
from ml.geometry.window import Window, to_cells
from ml.pupil import Array, Ellipse, Pupil

_SNAP_PIXELS = 128  # of the resampled neighbourhood, which is four radii wide
_SNAP_RAYS, _SNAP_SAMPLES = 72, 41
_SNAP_REACHES = (0.4, 0.2, 0.12)  # how far each round searches, in radii
_WEAKEST_EDGE = 0.25  # of the median ray's

_DIRECTIONS = np.exp(2j * np.pi * np.arange(40) / 40)
_DEPTHS = np.linspace(-1, 1, 17)
# Gaps along the rim are explained by a change of size, a shift and a stretch.
_HARMONICS = np.column_stack([np.ones(len(_DIRECTIONS)), as_pairs(_DIRECTIONS), as_pairs(_DIRECTIONS**2)])
_RIDGE = np.diag([1e-3, 0.4, 0.4, 0.4, 0.4])  # Where few rays agree, the network's prediction stands.
_REFINE_REACH, _REFINE_BLUR = 0.18, 0.045  # radii
_TOLERANCES = (0.1, 0.05, 0.035)  # radii, round by round; a ray much further off has met a lid, a lash or a glint


def snap(image: Array, ellipse: Ellipse) -> Ellipse:
    """Fit a roughly drawn ellipse to the nearest edge. A lid's or a glint's edge is ignored."""
    window = Window(ellipse.cx, ellipse.cy, 4 * max(ellipse.rx, ellipse.ry, 2))
    patch = cv2.GaussianBlur(window.cut(image, _SNAP_PIXELS), (0, 0), max(1.0, 0.6 * _SNAP_PIXELS / window.side))
    for reach in _SNAP_REACHES:
        scales = np.linspace(1 - reach, 1 + reach, _SNAP_SAMPLES)
        spokes = ellipse.outline(_SNAP_RAYS) - ellipse.centre
        rays = to_cells(window.from_frame(ellipse.centre + spokes[:, None] * scales[:, None]), _SNAP_PIXELS)
        steps, strengths = _steepest(cv2.remap(patch, rays.astype(np.float32), None, cv2.INTER_CUBIC))
        points = ellipse.centre + spokes * np.interp(steps, np.arange(_SNAP_SAMPLES), scales)[:, None]
        ellipse = robust_ellipse(points[strengths > _WEAKEST_EDGE * np.median(strengths)], ellipse)
    return ellipse


def refine(images: Sequence[Array], pupils: Sequence[Pupil], share: float) -> list[Pupil]:
    """Move a network's nearly right shapes a `share` of the way to the edge, found at the frame's full resolution.

    Only position and proportions change. The size stays the network's, which has learned where a lab draws the line.
    """
    refined = list(pupils)
    ellipses = {i: pupil.ellipse for i, pupil in enumerate(pupils) if pupil.ellipse}
    if not (ellipses and share):
        return refined
    x, y, rx, ry, angles = np.array([ellipse.numbers() for ellipse in ellipses.values()]).T[..., None]
    centres, radii = x + 1j * y, np.sqrt(rx * ry)
    spokes = (rx * _DIRECTIONS.real + 1j * ry * _DIRECTIONS.imag) * np.exp(1j * np.radians(angles))
    reaches = np.maximum(_REFINE_REACH, 2 / radii)
    rays = centres[..., None] + spokes[..., None] * (1 + reaches[..., None] * _DEPTHS)
    profiles = sample_rays([images[i] for i in ellipses], rays, np.maximum(0.7, _REFINE_BLUR * radii[:, 0]))
    steps, strengths = _steepest(profiles)
    gaps = reaches * (2 * steps / (len(_DEPTHS) - 1) - 1)
    rims = centres + spokes * (1 + share * _shift_and_stretch(gaps, strengths))
    for (i, before), (cx, cy, *shape) in zip(ellipses.items(), moment_ellipses(rims).tolist(), strict=True):
        moved = pupils[i].moved(cx - before.cx, cy - before.cy)
        refined[i] = replace(moved, ellipse=Ellipse(cx, cy, *shape))
    return refined


def _steepest(profiles: Array) -> tuple[Array, Array]:
    """Find where each ray changes most, and how much, with the sign that most rays share: a pupil may be the brighter.

    The last two axes are one pupil's rays, and the samples along each.
    """
    ends = np.median(profiles[..., [0, -1]], axis=-2, keepdims=True)
    sign = np.where(ends[..., 1:] < ends[..., :1], np.float32(-1), np.float32(1))
    inside, outside = sign * ends[..., :1], sign * ends[..., 1:]
    # Capped at the iris's grey, a glint or a lid is no stronger an edge than the pupil's own.
    slopes = np.gradient(np.minimum(sign * profiles, outside + 0.3 * (outside - inside)), axis=-1)
    peaks = slopes[..., 1:-1].argmax(axis=-1) + 1
    before, at, after = np.moveaxis(np.take_along_axis(slopes, peaks[..., None] + np.arange(-1, 2), axis=-1), -1, 0)
    return peaks + np.clip((after - before) / (2 * np.maximum(2 * at - before - after, 1e-9)), -1, 1), at


def sample_rays(images: Sequence[Array], rays: Array, blurs: Array) -> Array:
    """Sample each blurred image along its straight rays, whose points are complex numbers."""
    ends = rays[..., [0, -1]]
    ends = np.stack([ends.real, ends.imag])
    corners = np.maximum(ends.min(axis=(2, 3)).astype(int) - 2, 0)
    boxes = np.vstack([corners, np.maximum(corners, ends.max(axis=(2, 3)).astype(int)) + 4]).T.tolist()
    inside = rays.astype(np.complex64, copy=False) - (corners[0] + 1j * corners[1]).astype(np.complex64)[:, None, None]
    maps, profiles = inside.view(np.float32).reshape(*rays.shape, 2), np.zeros(rays.shape, np.float32)
    for image, (left, top, right, bottom), blur, points, out in zip(images, boxes, blurs, maps, profiles, strict=True):
        if (patch := image[top:bottom, left:right]).size:
            blurred = cv2.GaussianBlur(patch.astype(np.float32), (0, 0), blur)
            cv2.remap(blurred, points, None, cv2.INTER_LINEAR, out, cv2.BORDER_REPLICATE)
    return profiles


def _shift_and_stretch(gaps: Array, strengths: Array) -> Array:
    """Return as much of each pupil's gaps as a shift and a stretch explain."""
    weights = np.clip(strengths / np.maximum(np.median(strengths, axis=1, keepdims=True), 1e-9), 0, 1) ** 2
    fitted = np.median(gaps, axis=1, keepdims=True)
    for tolerance in _TOLERANCES:
        weighted = _HARMONICS.T * (weights / (1 + ((gaps - fitted) / tolerance) ** 2) ** 2)[:, None]
        terms = np.linalg.solve(weighted @ _HARMONICS + _RIDGE, weighted @ gaps[..., None])[..., 0]
        fitted = terms @ _HARMONICS.T
    return np.asarray(fitted - terms[:, :1])
