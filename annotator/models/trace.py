"""The columns that `predict` adds for a video: time, the pupil's size, whether that can be used, and blinks."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, groupby, tee
from operator import itemgetter
from typing import NamedTuple

from annotator.formats.rows import TRACE_COLUMNS, Row
from annotator.label import TIME
from ml.inference.blinks import in_blinks
from ml.inference.traces import bridged, validity
from ml.pupil import State


class _Measured(NamedTuple):
    """One eye at one moment."""

    row: Row
    is_valid: bool
    diameter: float | None
    diameter_filled: float | None = None

    @property
    def state(self) -> State | None:
        """A pupil that cannot be measured counts as hidden, so that a blink takes in the lid's way down and up."""
        state = self.row.label.pupil.state
        return State.HIDDEN if state == State.OPEN and not self.is_valid else state


def trace_columns(mm_per_pixel: float | None) -> list[str]:
    return [TIME, *(name for name in TRACE_COLUMNS if mm_per_pixel or "_mm" not in name)]


def with_trace(rows_by_frame: Iterable[list[Row]], mm_per_pixel: float | None) -> Iterator[Row]:
    """Yield the rows of each frame, those of a video with the trace's columns filled in."""
    for (_, is_video, eye_count), frames in groupby(rows_by_frame, _source):
        if not is_video:
            yield from chain.from_iterable(frames)
            continue
        by_eye = (_measured(map(itemgetter(eye), copy)) for eye, copy in enumerate(tee(frames, eye_count)))
        timed = ((eyes, _time(eyes[0].row), [each.state for each in eyes]) for eyes in zip(*by_eye, strict=True))
        for eyes, blink in in_blinks(timed):
            for each in eyes:
                cells = {name: f"{value:.4f}" for name, value in _numbers(each, mm_per_pixel).items()}
                cells.update(blink=str(int(blink)), valid=str(int(each.is_valid)))
                yield replace(each.row, attributes={**each.row.attributes, **cells})


def _source(rows: list[Row]) -> tuple[str, bool, int]:
    return rows[0].image, TIME in rows[0].attributes, len(rows)


def _time(row: Row) -> float:
    return float(row.attributes[TIME])


def _measured(of_one_eye: Iterable[Row]) -> Iterator[_Measured]:
    rows, ahead = tee(of_one_eye)
    verdicts = validity((_time(row), row.label.pupil, row.confidence or 0) for row in ahead)
    judged, judged_ahead = tee(map(_judged, rows, verdicts))
    for each, filled in zip(judged, bridged((_time(each.row), each.diameter) for each in judged_ahead), strict=True):
        yield each._replace(diameter_filled=filled)


def _judged(row: Row, is_valid: bool) -> _Measured:
    extent = row.label.pupil.extent() if is_valid else None
    return _Measured(row, is_valid, extent.diameter if extent else None)


def _numbers(measured: _Measured, mm_per_pixel: float | None) -> dict[str, float]:
    numbers = {} if measured.diameter_filled is None else {"diameter_filled": measured.diameter_filled}
    if diameter := measured.diameter:
        area = math.pi * diameter**2 / 4
        numbers.update(diameter=diameter, area=area)
        if mm_per_pixel:
            numbers.update(diameter_mm=diameter * mm_per_pixel, area_mm2=area * mm_per_pixel**2)
    if (centre := measured.row.label.pupil.centre) and mm_per_pixel:
        numbers.update(x_mm=centre.x * mm_per_pixel, y_mm=centre.y * mm_per_pixel)
    return numbers
