"""The format `trace`: a table of each video's frames, and one of its blinks."""

import csv
import posixpath
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from annotator.exporting.traces.videos import ExportedVideo, Fields, ListedFrame
from annotator.formats import table
from annotator.formats.rows import SIDE, TIMESTAMP, TRACE_COLUMNS, Row, predicted
from annotator.formats.spreadsheet import csv_lines
from annotator.formats.writing import File
from annotator.label import TIME
from annotator.models.trace import trace_cells, trace_columns
from ml.inference.tracks import STATES, proposals_in
from ml.pupil import DECIMALS, Array, Eye, spaced

ABOUT = (
    "VIDEO.csv has a row for every frame and eye. An empty cell means that nothing is said.",
    "image and frame: the video's name, and the frame's number from 0.\n"
    "subject and eye: who is shown, and which eye, where that is known.\n"
    "state: open, closed, or hidden (not closed, yet no pupil can be made out).\n"
    "x and y: the pupil's centre.\n"
    "rx and ry: the semi-axes of the whole pupil as an ellipse, parts under a lid included.\n"
    "angle: that ellipse's turn, in degrees clockwise.\n"
    "cx and cy: the ellipse's centre, where it differs from x and y.\n"
    "contour: a label's visible outline, as x y x y ...\n"
    "source: predicted for a proposal. A label's is drawn, accepted, bulk or imported.\n"
    "labeller and reviewed: who made the label, and whether a reviewer approved it.\n"
    "confidence: the chance that a person would accept the proposal as it is.\n"
    "time: seconds since the first frame.\n"
    "valid: 1 if the row's measurement can be used. A row with 0 keeps its shape, so that you can look at it.\n"
    "diameter and area: of the whole pupil, and empty where valid is 0. The diameter is that of a circle of the "
    "same area.\n"
    "diameter_filled: the diameter, with a straight line across each gap of up to a second. No other column is "
    "interpolated or smoothed.\n"
    "blink: 1 throughout a stretch in which no pupil can be measured, and an eye is closed at some point.\n"
    "x_mm and y_mm: the centre in millimetres, if a scale was given.\n"
    "diameter_mm and area_mm2: the size in millimetres, if a scale was given.\n"
    "timestamp: on the recorder's own clock, if the video came with one.\n"
    "Any other column is an attribute of the frame.",
    "A frame that is left out, filtered out or damaged keeps its row and its time, with a valid of 0 and no "
    "measurement, so that no later row shifts.",
    "VIDEO.blinks.csv has a row for each blink.",
    "onset and duration: in seconds, from its first frame's time to that of the frame after its last.\n"
    "onset_frame and duration_frames: the same in frames.\n"
    "onset_timestamp: on the recorder's own clock, if the video came with one.",
)
_NUMBERS = ("x", "y", "rx", "ry", "angle", "cx", "cy", "confidence")
_VARYING = [name for name in table.COLUMNS if name in ("frame", "state", *_NUMBERS)]
_STATE_CELLS = np.array([(state or "").encode() for state in STATES])
_KEPT_WHEN_BLANK = (TIME, TIMESTAMP, "valid")
_LINE_END = b"\r\n"


def files(video: ExportedVideo, progress: Callable[[float], None]) -> Iterator[File]:
    yield f"{video.timeline.path}.csv", _trace(video, progress)
    yield f"{video.timeline.path}.blinks.csv", map(str.encode, csv_lines(_blinks(video)))


def _blinks(video: ExportedVideo) -> Iterable[Sequence[object]]:
    timeline, blinks = video.timeline, video.blinks
    columns = {
        "onset": blinks.onsets,
        "duration": (blinks.ends - blinks.onsets).round(6),
        "onset_frame": timeline.indices[blinks.rows],
        "duration_frames": blinks.frames,
    }
    if timeline.stamps is not None:
        columns["onset_timestamp"] = timeline.stamps[blinks.rows]
    return [list(columns), *zip(*(values.tolist() for values in columns.values()), strict=True)]


def _trace(video: ExportedVideo, progress: Callable[[float], None]) -> Iterator[bytes]:
    timeline = video.timeline
    names = {name for fields in video.fields() for name in fields.attributes}
    attributes = sorted(names - {*table.COLUMNS, TIME, *TRACE_COLUMNS})
    columns = trace_columns(bool(video.scale.mm_per_pixel), timeline.stamps is not None)
    yield "".join(table.write([], [*attributes, *columns])).encode()
    added = trace_cells(timeline.trace, timeline.stamps, video.scale, columns)
    for part, listed in video.parts():
        progress(part.start / len(video))
        lines = _unlisted_lines(video, part, attributes)
        ends = [next(added) for _ in lines]
        is_blank = video.is_blank[part]
        for offset in {*np.flatnonzero(is_blank).tolist(), *(row - part.start for row in listed)}:
            own = slice(offset * len(timeline.eyes), (offset + 1) * len(timeline.eyes))
            rows = _rows(video, part.start + offset, listed.get(part.start + offset))
            lines[own] = [line.encode().removesuffix(_LINE_END) for line in table.lines(rows, attributes)]
            if is_blank[offset]:
                ends[own] = [_blank(cells, columns) for cells in ends[own]]
        yield b"".join(b"%s,%s%s" % (line, end, _LINE_END) for line, end in zip(lines, ends, strict=True))


def _rows(video: ExportedVideo, at: int, listed: ListedFrame | None) -> Iterator[Row]:
    timeline = video.timeline
    fields = listed.fields if listed else Fields() if timeline.left_out[at] else video.unlisted
    [proposal] = proposals_in(timeline.trace.track[at : at + 1], timeline.eyes)
    for eye in timeline.eyes:
        label, confidence = predicted(proposal.get(eye))
        if listed and (own := listed.labels.get(eye)):
            label, confidence = replace(own, pupil=own.pupil.centred()), None
        yield replace(
            _row(timeline.path, eye, fields), index=int(timeline.indices[at]), label=label, confidence=confidence
        )


def _row(path: str, eye: Eye, fields: Fields) -> Row:
    side = Eye(fields.attributes.get(SIDE, eye))
    name = posixpath.basename(path)  # An image is named from its table's folder.
    return Row(name, 0, fields.subject, side, *predicted(None), fields.attributes, has_index=True)


def _unlisted_lines(video: ExportedVideo, part: slice, attributes: Sequence[str]) -> list[bytes]:
    """Return the lines as if no frame were listed. A `Row` for each would take an hour's trace five times as long."""
    timeline = video.timeline
    lines = [b""] * timeline.trace.track[part].size
    for column, eye in enumerate(timeline.eyes):
        [cells] = csv.reader(table.lines([_row(timeline.path, eye, video.unlisted)], attributes))
        named = zip([*table.COLUMNS, *attributes], cells, strict=True)
        [line] = csv_lines([["%s" if name in _VARYING else cell.replace("%", "%%") for name, cell in named]])
        template = line.encode().removesuffix(_LINE_END)
        varying = _varying_cells(timeline.indices[part], timeline.trace.track[part, column])
        rows = zip(*(varying[name] for name in _VARYING), strict=True)
        lines[column :: len(timeline.eyes)] = [template % row for row in rows]
    return lines


def _varying_cells(indices: Array, track: Array) -> Mapping[str, list[bytes]]:
    numbers = {name: track[name].astype(float).round(DECIMALS) for name in _NUMBERS}
    is_centred = (numbers["cx"] == numbers["x"]) & (numbers["cy"] == numbers["y"])
    numbers["cx"][is_centred] = numbers["cy"][is_centred] = np.nan
    cells = {name: spaced(values).replace(b"NaN", b"").split(b" ") for name, values in numbers.items()}
    return cells | {"frame": spaced(indices).split(), "state": _STATE_CELLS[track["state"]].tolist()}


def _blank(cells: bytes, columns: Sequence[str]) -> bytes:
    named = zip(columns, cells.split(b","), strict=True)
    return b",".join(cell if name in _KEPT_WHEN_BLANK else b"" for name, cell in named)
