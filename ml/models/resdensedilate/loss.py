"""The Contour Centering Loss of the paper's section 2.3, and the mask's own loss.

The paper does not say how a gradient gets from the centre to the weights. Here, the contour is where the logit is
zero, so by the implicit function theorem a rise of the logit by d moves a contour point by -d * slope / |slope|**2.
From those points on, normals, crossings and their mean are smooth arithmetic. The choices (which blob, which points,
which cluster) are held fixed for the step, as a max pooling holds its winner.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ml.geometry.normals import POINTS, agreeing_pairs, crossings, normals, smooth
from ml.models.resdensedilate.contours import find_edge

_FURTHEST = 0.25  # diameters. Past it the blob is not the pupil, or not yet: that is for the mask's loss to mend.


def mask_loss(logits: Tensor, coverage: Tensor) -> Tensor:
    """Return the cross-entropy per pixel of pupil, so that a small pupil counts like a large one."""
    entropy = functional.binary_cross_entropy_with_logits(logits, coverage, reduction="none")
    return (entropy.sum((1, 2)) / (coverage.sum((1, 2)) + 0.02 * coverage[0].numel())).mean()


def contours(logits: Tensor) -> tuple[list[int], Tensor]:
    """Return the images that have a contour, and its points, as complex numbers with a gradient to the logits."""
    edges = {i: edge for i, image in enumerate(logits.detach().cpu().numpy()) if (edge := find_edge(image))}
    found = np.array(list(edges.values()), np.complex64).reshape(-1, 2, POINTS)
    points, shifts = torch.as_tensor(found, device=logits.device).unbind(1)
    grid = torch.view_as_real(points)[:, None] / (logits.shape[-1] - 1) * 2 - 1
    levels = functional.grid_sample(logits[list(edges), None], grid, padding_mode="border", align_corners=True)[:, 0, 0]
    return list(edges), points + (levels - levels.detach()) * shifts


def predicted_centres(logits: Tensor) -> tuple[list[int], Tensor]:
    """Return the images whose normals agree on a centre, and those centres as complex numbers (equations 3 to 7)."""
    images, points = contours(logits)
    points = smooth(points)
    choices = map(agreeing_pairs, points.detach().cpu().numpy())
    pairs = {row: pair for row, pair in enumerate(choices) if pair[0].size}
    if not pairs:
        return [], points[:0, 0]
    first, second = np.concatenate([np.array(pair) + row * POINTS for row, pair in pairs.items()], axis=1)
    found = crossings(points.flatten(), normals(points).flatten(), first, second)
    clusters = found.split([len(pair[0]) for pair in pairs.values()])
    return [images[row] for row in pairs], torch.stack([cluster.mean() for cluster in clusters])


def contour_centring_loss(logits: Tensor, centres: Tensor, diameters: Tensor) -> Tensor:
    """Compute equation 8, in diameters. An image without a true centre (NaN) or a predicted one adds nothing."""
    images, predicted = predicted_centres(logits)
    known = centres[images].isfinite().all(1)
    errors = (torch.view_as_real(predicted)[known] - centres[images][known]) / diameters[images][known, None]
    return errors.square().sum(1).clamp(max=_FURTHEST**2).sum() / len(logits)
