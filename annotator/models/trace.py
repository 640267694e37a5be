"""The columns that `predict` adds for a video: time, the pupil's size, and blinks."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby

from annotator.formats.rows import TRACE_COLUMNS, Row
from annotator.label import TIME
from ml.inference.blinks import in_blinks
from ml.pupil import Eye


def trace_columns(mm_per_pixel: float | None) -> list[str]:
    return [TIME, *(name for name in TRACE_COLUMNS if mm_per_pixel or "_mm" not in name)]


def traced(entries: Iterable[Row], eyes: tuple[Eye, ...], mm_per_pixel: float | None) -> Iterator[Row]:
    """Takes a row for each eye of each frame, those of a video with their time."""
    for (_, is_video), rows in groupby(entries, lambda entry: (entry.image, TIME in entry.attributes)):
        if not is_video:
            yield from rows
            continue
        frames = zip(*[rows] * len(eyes), strict=True)
        told = (
            (frame, float(frame[0].attributes[TIME]), [each.label.pupil.state for each in frame]) for frame in frames
        )
        for frame, blink in in_blinks(told):
            yield from (replace(each, attributes=_measured(each, blink, mm_per_pixel)) for each in frame)


def _measured(entry: Row, blink: bool, mm_per_pixel: float | None) -> dict[str, str]:
    """The diameter is that of a circle of the whole pupil's area."""
    values, pupil = {}, entry.label.pupil
    if extent := pupil.extent():
        values = {"diameter": 2 * math.sqrt(extent.rx * extent.ry), "area": math.pi * extent.rx * extent.ry}
    if mm_per_pixel:
        lengths = {"x": pupil.centre.x, "y": pupil.centre.y} if pupil.centre else {}
        values |= {f"{name}_mm": value * mm_per_pixel for name, value in (lengths | values).items() if name != "area"}
        values |= {"area_mm2": values["area"] * mm_per_pixel**2} if extent else {}
    return {**entry.attributes, "blink": str(int(blink))} | {name: f"{value:.4f}" for name, value in values.items()}
