"""The columns that `predict` adds for a video: time, the pupil's size, and blinks."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, groupby

from annotator.formats.rows import TRACE_COLUMNS, Row
from annotator.label import TIME
from ml.inference.blinks import in_blinks
from ml.pupil import Pupil


def trace_columns(mm_per_pixel: float | None) -> list[str]:
    return [TIME, *(name for name in TRACE_COLUMNS if mm_per_pixel or "_mm" not in name)]


def with_trace(rows_by_frame: Iterable[list[Row]], mm_per_pixel: float | None) -> Iterator[Row]:
    """Yield the rows of each frame, those of a video with the trace's columns filled in."""
    for (_, is_video), frames in groupby(rows_by_frame, lambda rows: (rows[0].image, TIME in rows[0].attributes)):
        if not is_video:
            yield from chain.from_iterable(frames)
            continue
        timed = ((rows, float(rows[0].attributes[TIME]), [row.label.pupil.state for row in rows]) for rows in frames)
        for rows, blink in in_blinks(timed):
            for row in rows:
                measures = {name: f"{value:.4f}" for name, value in _measure(row.label.pupil, mm_per_pixel).items()}
                yield replace(row, attributes={**row.attributes, "blink": "1" if blink else "0", **measures})


def _measure(pupil: Pupil, mm_per_pixel: float | None) -> dict[str, float]:
    measures: dict[str, float] = {}
    if extent := pupil.extent():
        area = math.pi * extent.rx * extent.ry
        measures.update(diameter=extent.diameter, area=area)
        if mm_per_pixel:
            measures.update(diameter_mm=extent.diameter * mm_per_pixel, area_mm2=area * mm_per_pixel**2)
    if pupil.centre and mm_per_pixel:
        measures.update(x_mm=pupil.centre.x * mm_per_pixel, y_mm=pupil.centre.y * mm_per_pixel)
    return measures
