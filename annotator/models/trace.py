"""The columns that a trace has besides the table's: time, the pupil's size, whether that can be used, and blinks."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from annotator.formats.rows import TIMESTAMP, TRACE_COLUMNS
from annotator.label import TIME
from ml.inference.traces import Trace
from ml.pupil import Array, spaced

_CHUNK = 8192  # frames
_DECIMALS = 4


class Scale(NamedTuple):
    mm_per_pixel: float | None = None  # of a pixel's height
    pixel_aspect: float = 1  # its width over its height


def trace_columns(has_scale: bool, has_stamps: bool) -> list[str]:
    wanted = (name for name in TRACE_COLUMNS if (has_scale or "_mm" not in name) and (has_stamps or name != TIMESTAMP))
    return [TIME, *wanted]


def trace_cells(trace: Trace, stamps: Array | None, scale: Scale, columns: Sequence[str]) -> Iterator[bytes]:
    """Yield these cells of each frame and eye, as CSV."""
    for start in range(0, len(trace.times), _CHUNK):
        values = trace_values(trace, stamps, scale, slice(start, start + _CHUNK))
        shape = values["valid"].shape
        cells = (spaced(np.broadcast_to(values[name], shape)).replace(b"NaN", b"").split(b" ") for name in columns)
        yield from map(b",".join, zip(*cells, strict=True))


def trace_values(trace: Trace, stamps: Array | None, scale: Scale, frames: slice) -> dict[str, Array]:
    """Return the columns by name. Each has a row for each frame, and a value for each eye or one for all."""
    diameter, track = trace.diameter[frames].astype(float), trace.track[frames]
    down, across = scale.mm_per_pixel or math.nan, (scale.mm_per_pixel or math.nan) * scale.pixel_aspect
    lengths = {
        "diameter": diameter,
        "area": math.pi * diameter**2 / 4,
        "diameter_filled": trace.diameter_filled[frames].astype(float),
        "x_mm": track["x"].astype(float) * across,
        "y_mm": track["y"].astype(float) * down,
        "diameter_mm": diameter * math.sqrt(across * down),
        "area_mm2": math.pi * diameter**2 / 4 * across * down,
    }
    return {name: values.round(_DECIMALS) for name, values in lengths.items()} | {
        TIME: trace.times[frames, None],
        TIMESTAMP: np.array(math.nan) if stamps is None else stamps[frames, None],
        "blink": trace.blink[frames, None].astype(int),
        "valid": trace.valid[frames].astype(int),
    }
