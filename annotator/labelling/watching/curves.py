"""A video's trace as one person may see it: thinned out to fit a screen, with the stretches that want a look."""

import math
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from sqlalchemy import select

from annotator.db.review import IS_DUE_FOR_OPINION
from annotator.db.tables import Frame
from annotator.db.timelines import Timeline
from annotator.labelling.opinions import blind_frames
from annotator.labelling.timelines import current_timeline
from annotator.labelling.watching.videos import WatchedVideo
from ml.geometry.runs import mask_of, runs_of
from ml.pupil import Array, Eye

Quantity = Literal["diameter", "x", "y"]
Mark = Literal["doubt", "blink", "invalid", "label", "waiting"]

_MOST_RUNS = 200


@dataclass(frozen=True)
class Extremes:
    low: list[float | None]
    high: list[float | None]


@dataclass(frozen=True)
class Curve:
    """Each list has a value for each bucket of consecutive frames."""

    time: list[float]  # of its first frame
    until: list[float]  # of its last
    eyes: dict[Eye, Extremes]  # of its valid frames
    marks: dict[Mark, list[int]]  # the buckets in which any frame is so


@dataclass(frozen=True)
class Stretch:
    start: float  # the time of its first frame
    end: float  # of its last
    index: int  # of its first frame, or of a doubtful one's worst
    last: int  # the number of its last frame


@dataclass(frozen=True)
class VideoSummary:
    frames: int
    start: float
    end: float
    rate: float  # frames a second, mostly
    labelled: int
    blinks: int
    doubts: int  # the stretches that are left
    proposed: int  # the frames that a model has seen
    waiting: list[Stretch]  # the first of the others


@dataclass(frozen=True, eq=False)
class SeenTimeline:
    video: WatchedVideo
    timeline: Timeline
    # These have a value for each frame.
    is_told: Array  # False where it is left out, or where this person is to label it unaided
    is_waiting: Array

    @classmethod
    def of(cls, video: WatchedVideo, labeller: str | None) -> Self:
        """`labeller` names a person from whom blind frames and first opinions are kept."""
        timeline = current_timeline(video.workspace, video.dataset, video.path)
        indices, is_told = timeline.indices, ~timeline.left_out
        with video.workspace.database.reading() as session:
            is_waiting = video.waiting(session, indices)
            if labeller is not None:
                first = select(Frame.index).where(
                    *video.frames, IS_DUE_FOR_OPINION, Frame.labeller.is_distinct_from(labeller)
                )
                is_told[np.isin(indices, session.scalars(first).all(), kind="sort")] = False
        if labeller is not None and video.dataset.blind:
            blind = blind_frames(video.dataset, video.path, int(indices[-1]) + 1)[indices]
            is_told &= ~blind | timeline.trace.labelled.all(axis=1)
        return cls(video, timeline, is_told, is_waiting)

    def summary(self) -> VideoSummary:
        timeline, trace = self.timeline, self.timeline.trace
        times = trace.times[~timeline.left_out]
        intervals = np.diff(times[:1000])
        waiting = [self._stretch(start, stop, start) for start, stop in np.transpose(runs_of(self.is_waiting))]
        return VideoSummary(
            *(len(times), float(times[0]), float(times[-1])),
            rate=1 / float(np.median(intervals[intervals > 0])) if intervals.any() else 1,
            labelled=int((trace.labelled.all(axis=1) & self.is_told).sum()),
            blinks=len(runs_of(trace.blink)[0]),
            doubts=len(trace.doubts.worst),
            proposed=int((~self.is_waiting & ~timeline.left_out).sum()),
            waiting=waiting[:_MOST_RUNS],
        )

    def curve(self, quantity: Quantity, start: float | None, end: float | None, buckets: int) -> Curve:
        """Give the least and the greatest value in each bucket, so that no slip hides between two pixels."""
        trace, times = self.timeline.trace, self.timeline.trace.times
        first = 0 if start is None else max(int(times.searchsorted(start)) - 1, 0)
        stop = len(times) if end is None else int(times.searchsorted(end, "right")) + 1
        rows = slice(first, max(stop, first + 1))
        times, is_told, is_waiting = times[rows], self.is_told[rows], self.is_waiting[rows]
        edges = np.linspace(times[0], times[-1], buckets, endpoint=False)
        starts = np.arange(len(times)) if len(times) <= buckets else np.unique(times.searchsorted(edges))
        values = trace.diameter[rows] if quantity == "diameter" else trace.track[quantity][rows]
        values = np.where(trace.valid[rows] & is_told[:, None], values, np.nan)
        low, high = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
        marks: dict[Mark, Array] = {
            "doubt": mask_of(trace.doubts.starts, trace.doubts.stops, len(trace.times))[rows],
            "blink": trace.blink[rows] & is_told,
            "invalid": ~trace.valid[rows].all(axis=1) & ~trace.blink[rows] & is_told & ~is_waiting,
            "label": trace.labelled[rows].any(axis=1) & is_told,
            "waiting": is_waiting,
        }
        return Curve(
            times[starts].round(6).tolist(),
            times[np.append(starts[1:], len(times)) - 1].round(6).tolist(),
            {eye: Extremes(_cells(low[:, i]), _cells(high[:, i])) for i, eye in enumerate(self.timeline.eyes)},
            {name: np.flatnonzero(np.logical_or.reduceat(mask, starts)).tolist() for name, mask in marks.items()},
        )

    def doubt_beside(self, index: int, forward: bool, is_accepted: bool) -> Stretch | None:
        """Return the next doubtful stretch or the one before, going round the ends.

        With `is_accepted`, the frame's proposal counts as accepted already.
        """
        indices, trace = self.timeline.indices, self.timeline.trace
        doubts = trace.doubts_after_accepting(indices == index) if is_accepted else trace.doubts
        if not len(worst := indices[doubts.worst]):
            return None
        number = worst.searchsorted(index, "right") if forward else worst.searchsorted(index) - 1
        return self._stretch(*(rows[number % len(worst)] for rows in doubts))

    def _stretch(self, start: int, stop: int, row: int) -> Stretch:
        times, indices = self.timeline.trace.times, self.timeline.indices
        return Stretch(float(times[start]), float(times[stop - 1]), int(indices[row]), int(indices[stop - 1]))


def _cells(values: Array) -> list[float | None]:
    return [None if math.isnan(value) else value for value in values.astype(float).round(2).tolist()]
