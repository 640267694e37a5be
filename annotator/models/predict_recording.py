"""Tracks a recording that `predict` is given, on any number of cores, and makes the lines of its trace."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import IO, NamedTuple

import numpy as np

from annotator.formats import table
from annotator.formats.rows import Row, predicted
from annotator.formats.timestamps import Clock
from annotator.models.input_recordings import InputRecording
from annotator.models.trace import Scale, trace_cells
from ml.geometry.regions import label_kind
from ml.inference.prediction import Proposer
from ml.inference.rigs import Rig
from ml.inference.traces import Trace
from ml.inference.tracking import STRETCH, frames_at_once, track
from ml.inference.tracks import as_track, empty_track
from ml.parallel import in_order
from ml.pupil import EYES, Array, Eye

_LONGEST_PART = 4096  # frames. Each part begins with a seek, which decodes up to a few hundred in vain.
_LINE_END = b"\r\n"


class _Part(NamedTuple):
    lines: bytes  # without the trace's columns
    track: Array
    is_read: Array


@dataclass(frozen=True)
class RecordingJob:
    model: Proposer
    recording: InputRecording
    rig: Rig
    frame_shape: tuple[int, ...]
    prefix: str  # of the paths in the table

    def run(
        self, spool: IO[bytes], cores: int, after_fork: Callable[[], None] | None, progress: Callable[[float], None]
    ) -> tuple[Array, Array]:
        """Write the table's own columns to the spool. Return the track, and which frames could be read."""
        count, eyes = len(self.recording.times), EYES[label_kind(self.model.kind, self.rig.regions)]
        whole, is_read = empty_track(count, len(eyes)), np.zeros(count, bool)
        parts = _parts(count, cores)
        for frames, part in in_order(partial(self._track, eyes), parts, min(cores, len(parts)), after_fork):
            spool.write(part.lines)
            whole[frames.start : frames.stop], is_read[frames.start : frames.stop] = part.track, part.is_read
            progress(frames.stop / count)
        return whole, is_read

    def _track(self, eyes: Sequence[Eye], frames: range) -> _Part:
        proposals, is_read, at_once = [], list[bool](), frames_at_once(*self.frame_shape)
        with self.recording.opened() as read:
            for start in frames[::at_once]:
                greys = read(range(start, min(start + at_once, frames.stop)))
                proposals += track(self.model, self.rig, greys)
                is_read += [grey is not None for grey in greys]
                greys.clear()  # before the next are decoded
        rows = (
            Row(self.prefix + name, index or 0, None, eye, *predicted(proposal.get(eye)), has_index=index is not None)
            for (name, index), proposal in zip(map(self.recording.place_of, frames), proposals, strict=True)
            for eye in eyes
        )
        return _Part("".join(table.lines(rows)).encode(), as_track(proposals, eyes), np.array(is_read))


def trace_lines(spool: IO[bytes], whole: Array, clock: Clock, scale: Scale, columns: Sequence[str]) -> Iterator[bytes]:
    """Complete the spooled lines. Whether a row is valid depends on the rows after it too."""
    spool.seek(0)
    cells = trace_cells(Trace.of_proposals(clock.times, whole), clock.stamps, scale, columns)
    return (b"%s,%s%s" % (line.removesuffix(_LINE_END), own, _LINE_END) for line, own in zip(spool, cells, strict=True))


def _parts(count: int, cores: int) -> list[range]:
    """Share the frames evenly among the cores, in parts that begin with a stretch."""
    rounds = math.ceil(count / (cores * _LONGEST_PART))
    size = STRETCH * math.ceil(count / (cores * rounds * STRETCH))
    return [range(start, min(start + size, count)) for start in range(0, count, size)]
