"""A recorder's own clock: a file with a number for each frame, as Pupil Capture, raspivid and most cameras write it."""

import io
import posixpath
import re
from array import array
from itertools import chain, pairwise, zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np

from annotator.errors import UserError, at
from annotator.formats.archives import MAX_FILE_BYTES, Archive
from annotator.formats.spreadsheet import bare_rows, is_number, parse_number
from ml.pupil import Array

ENDINGS = ("_timestamps.npy", "_timestamps.csv", "_timestamps.txt")  # after a video's name. Pupil Core has the first.
UNITS = {1: "seconds", 10**3: "milliseconds", 10**6: "microseconds", 10**9: "nanoseconds"}  # by how many make a second
_NAMED_UNITS = {"s|sec|seconds": 1, "ms|msec|millis\\w*": 10**3, "[uµ]s|usec|micros\\w*": 10**6, "ns|nanos\\w*": 10**9}
_TIME_COLUMN = re.compile(r"(?i)time|stamp|clock|^pts|^t( |$)")
_NPY = b"\x93NUMPY"


class Clock(NamedTuple):
    times: Array  # seconds since the first frame
    stamps: Array | None = None  # as the recorder wrote them
    per_second: int = 1  # of those


class ClockOptions(NamedTuple):
    """What a user says of a recording's time. It outweighs what the files say."""

    timestamps: Path | None = None
    fps: float | None = None


def clock_beside(archive: Archive, video: str) -> str | None:
    names = (posixpath.splitext(video)[0] + ending for ending in ENDINGS)
    return next((name for name in names if archive.size(name) is not None), None)


def find_clock(archive: Archive, video: str, own: Array, given: ClockOptions, is_cut: bool = False) -> Clock | None:
    """Return the clock that takes the place of the recording's `own` times, if there is one."""
    if all(given):
        raise UserError("Give either the timestamps or the frames a second, not both.")
    if given.fps:
        return Clock((np.arange(len(own)) / given.fps).round(6))
    if given.timestamps:
        with at(given.timestamps):
            if not given.timestamps.is_file() or given.timestamps.stat().st_size > MAX_FILE_BYTES:
                raise UserError(f"it must be a file of up to {MAX_FILE_BYTES:,} bytes")
            return read_clock(given.timestamps.read_bytes(), own, is_cut)
    if name := clock_beside(archive, video):
        with at(archive.place(name)):
            return read_clock(archive.read(name), own, is_cut)
    return None


def read_clock(content: bytes, own: Array, is_cut: bool = False) -> Clock:
    """Read it for a recording with these times of its own. A file that is cut short may have too many stamps."""
    stamps, lines, column = _array(content) if content.startswith(_NPY) else _column(content)
    if len(stamps) < len(own) or (len(stamps) > len(own) and not is_cut):
        raise UserError(f"it has {len(stamps):,} timestamps, and the recording has {len(own):,} frames")
    steps = np.diff(stamps := stamps[: len(own)], prepend=stamps[0])
    if len(wrong := np.flatnonzero(~(steps >= 0) | np.isinf(stamps))):
        frame = int(wrong[0])
        place = f"line {lines[frame]}, frame {frame}" if lines else f"frame {frame}"
        cause = f"runs backwards, from {stamps[frame - 1]} to" if steps[frame] < 0 else "is not a number:"
        raise UserError(f"{place}: the time {cause} {stamps[frame]}")
    if len(own) > 1 and not steps.any():
        raise UserError("all its timestamps are the same")
    per_second = _unit(column, stamps[-1] - stamps[0], own[-1])
    return Clock(((stamps - stamps[0]) / per_second).round(6), stamps, per_second)


def stamps_as_npy(stamps: Array) -> bytes:
    np.save(file := io.BytesIO(), stamps)
    return file.getvalue()


def _unit(column: str, span: float, own_seconds: float) -> int:
    """Go by the column's name, or else by the video's own length, which is seldom thirty times off."""
    for names, per_second in _NAMED_UNITS.items():
        if re.search(rf"(?i)(?<![a-z])({names})(?![a-z])", column):
            return per_second
    return min(UNITS, key=lambda unit: abs(np.log(span / unit / own_seconds))) if own_seconds else 1


def _array(content: bytes) -> tuple[Array, None, str]:
    try:
        stamps = np.load(io.BytesIO(content), allow_pickle=False).squeeze()
    except (ValueError, EOFError, MemoryError) as error:
        raise UserError(f"it is no array of numbers, or is cut short ({error})") from error
    if stamps.ndim > 1 or stamps.dtype.kind not in "fiu":
        raise UserError(f"it must hold one number for each frame, and has the shape {stamps.shape} of {stamps.dtype}")
    return np.atleast_1d(stamps).astype(np.float64 if stamps.dtype.kind == "f" else np.int64), None, ""


def _column(content: bytes) -> tuple[Array, "array[int]", str]:
    """Return the numbers, their lines, and the name of their column. Lines of words above them are titles."""
    header: list[str] = []
    stamps, lines, column, columns = array("d"), array("q"), 0, 1
    whole = array("q")  # Nanoseconds since 1970 have more digits than a float.
    has_separators = b";" in content or b"\t" in content
    for (line, cells), (_, below) in pairwise(chain(bare_rows(io.BytesIO(content)), [(0, [])])):
        is_under_header = not stamps and _heads(header, below) and not _time_columns(cells)
        if is_under_header and not any(map(is_number, cells)):  # a row of units
            header = [" ".join(words) for words in zip_longest(header, cells, fillvalue="")]
            continue
        if not stamps and not is_under_header and _is_title(cells, below):
            header = cells
            continue
        with at(f"line {line}"):
            if len(header) <= 1 and len(cells) == 2 and not has_separators and all(map(str.isdigit, cells)):
                raise UserError("it could be two columns or a decimal comma. Use a point, or name both columns")
            if not stamps:
                column = _time_column(header, columns := len(cells))
            if not is_number(cell := cells[column] if column < len(cells) else ""):
                raise UserError(f"{cell[:40]!r} is not a number. Every frame needs its time, in plain digits")
            stamps.append(parse_number(cell, has_separators))
        lines.append(line)
        if cell.isdigit() and stamps[-1] < 2**63:
            whole.append(int(cell))
    name = header[column] if columns > 1 else " ".join(header)  # Spaces split "Time (ms)".
    return np.array(whole if len(whole) == len(stamps) else stamps), lines, name


def _is_title(cells: list[str], below: list[str]) -> bool:
    """It has no number, or words and a number that the next line does not have in the same places."""
    numbers = list(map(is_number, cells))
    return not any(numbers) or (not all(numbers) and bool(below) and numbers != list(map(is_number, below)))


def _heads(header: list[str], cells: list[str]) -> bool:
    """Tell whether these cells are a row of several columns under that header."""
    named = _time_columns(header)
    return len(header) == len(cells) > 1 and len(named) == 1 and is_number(cells[named[0]])


def _time_columns(header: list[str]) -> list[int]:
    return [number for number, name in enumerate(header) if _TIME_COLUMN.search(name)]


def _time_column(header: list[str], count: int) -> int:
    named = _time_columns(header)
    if count > 1 and len(named) != 1:
        raise UserError(f"it has {count} columns. Keep one, or put a header above them in which one is named timestamp")
    return named[0] if count > 1 else 0
