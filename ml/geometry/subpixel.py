"""Moves a network's nearly right shapes onto the pupil's edge, found at the frame's full resolution.

Only the place and the proportions change. The size stays the network's, which has learned where a lab draws the line.
"""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from ml.geometry.edges import steepest
from ml.geometry.ellipses import fit_ellipse
from ml.geometry.normals import as_pairs
from ml.pupil import Pupil
from ml.shapes import Array

_TURNS = np.exp(2j * np.pi * np.arange(40) / 40)
# Gaps along the rim are explained by a change of size, a shift and a stretch.
_HARMONICS = np.column_stack([np.ones(len(_TURNS)), as_pairs(_TURNS), as_pairs(_TURNS**2)])
_RELUCTANCE = np.diag([1e-3, 0.4, 0.4, 0.4, 0.4])  # Where few rays agree, the network's answer stands.
_DEPTHS = np.linspace(-1, 1, 17)
# In radii:
_REACH = 0.18
_BLUR = 0.045
_TOLERANCES = (0.1, 0.05, 0.035)  # round by round; a ray much further from the rest has met a lid, a lash or a glint


def refine(images: Sequence[Array], pupils: Sequence[Pupil], share: float) -> list[Pupil]:
    """`share` is how much of the way they go."""
    chosen, refined = {i: pupil.ellipse for i, pupil in enumerate(pupils) if pupil.ellipse and share}, list(pupils)
    if not chosen:
        return refined
    x, y, rx, ry, angles = np.array([(e.cx, e.cy, e.rx, e.ry, e.angle) for e in chosen.values()]).T[..., None]
    centres, radii = x + 1j * y, np.sqrt(rx * ry)
    spokes = (rx * _TURNS.real + 1j * ry * _TURNS.imag) * np.exp(1j * np.radians(angles))
    reaches = np.maximum(_REACH, 2 / radii)
    places = centres[..., None] + spokes[..., None] * (1 + reaches[..., None] * _DEPTHS)
    profiles = map(_profiles, (images[i] for i in chosen), places, np.maximum(0.7, _BLUR * radii[:, 0]))
    steps, strengths = steepest(np.array(list(profiles)))
    rims = centres + spokes * (1 + share * _explained(reaches * (2 * steps / (len(_DEPTHS) - 1) - 1), strengths))
    for (i, before), rim in zip(chosen.items(), rims, strict=True):
        if after := fit_ellipse(as_pairs(rim)):
            moved = pupils[i].moved(after.cx - before.cx, after.cy - before.cy)
            refined[i] = replace(
                moved, ellipse=moved.ellipse and replace(moved.ellipse, rx=after.rx, ry=after.ry, angle=after.angle)
            )
    return refined


def _profiles(image: Array, places: Array, blur: float) -> Array:
    left, top = (max(0, int(part.min()) - 2) for part in (places.real, places.imag))
    near = image[top : max(top, int(places.imag.max())) + 4, left : max(left, int(places.real.max())) + 4]
    if not near.size:
        return np.zeros(places.shape, np.float32)
    spots = (places - complex(left, top)).astype(np.complex64).view(np.float32).reshape(*places.shape, 2)
    smooth = cv2.GaussianBlur(near.astype(np.float32), (0, 0), blur)
    return cv2.remap(smooth, spots, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _explained(gaps: Array, strengths: Array) -> Array:
    """The part of each pupil's gaps that is a shift or a stretch."""
    trust = np.clip(strengths / np.maximum(np.median(strengths, axis=1, keepdims=True), 1e-9), 0, 1) ** 2
    fitted = np.median(gaps, axis=1, keepdims=True)
    for tolerance in _TOLERANCES:
        weighted = _HARMONICS.T * (trust / (1 + ((gaps - fitted) / tolerance) ** 2) ** 2)[:, None]
        terms = np.linalg.solve(weighted @ _HARMONICS + _RELUCTANCE, weighted @ gaps[..., None])[..., 0]
        fitted = terms @ _HARMONICS.T
    return np.asarray(fitted - terms[:, :1])
