"""Makes the grey levels of a floating-point or 32-bit frame fit to compute with."""

import numpy as np

from ml.pupil import Array

_NO_DATA = 1e38  # Programs mark a missing pixel with the largest float, as others do with NaN.
_SAMPLED_PIXELS = 20_000
_USUAL_QUANTILES = (0.002, 0.998)
_MOST_SPANS = 10  # how far a real level lies beyond the usual ones, in their spans
_SAFE_SPANS = (0.01, 1e10)  # between which float32 neither drowns in a network's epsilon nor overflows when squared
_MOST_OFFSET = 1e4  # spans from zero, beyond which float32 keeps too few digits of the detail


def usable_levels(frame: Array) -> Array:
    """Return the frame with wild and missing pixels replaced, and rescaled if its levels are extreme.

    A frame that needs neither is returned as it is.
    """
    if frame.dtype.kind != "f" and frame.itemsize <= 2:
        return frame
    levels = frame.astype(np.float64)
    is_known = np.abs(levels) < _NO_DATA
    if not (known := levels[is_known]).size:
        return np.zeros(frame.shape, np.float32)
    sample = known[:: known.size // _SAMPLED_PIXELS + 1]
    low, high = np.quantile(sample, _USUAL_QUANTILES, method="nearest").tolist()
    reach = _MOST_SPANS * (high - low) or np.inf  # On a flat background, the few other pixels are the picture.
    real = known[(known >= low - reach) & (known <= high + reach)]
    darkest, brightest = float(real.min()), float(real.max())
    span = brightest - darkest
    is_safe = _SAFE_SPANS[0] <= span <= _SAFE_SPANS[1] and abs(darkest) <= _MOST_OFFSET * span
    if is_safe and real.size == frame.size:
        return frame
    levels = np.where(is_known, levels, np.median(sample)).clip(darkest, brightest)
    return np.asarray(levels if is_safe else (levels - darkest) / (span or 1), np.float32)
