"""The videos that an export has chosen, each with nothing in it of the frames that it may not show."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from sqlalchemy import select

from annotator.db.filters import Condition, Filter
from annotator.db.labels import current_labels, latest_revisions
from annotator.db.recordings import unlisted_frame
from annotator.db.scratch import passing_in_scratch
from annotator.db.tables import Frame, Recording, Subject
from annotator.db.timelines import UNLISTED, Timeline, read_timeline
from annotator.label import Label, LabelledFrame
from annotator.labelling.spot_checks.findings import Bound
from annotator.models.trace import Scale
from annotator.versioning.contents import LiveContents
from ml.geometry.runs import runs_of
from ml.inference.tracks import UNSAID, empty_track
from ml.parallel import chunks
from ml.pupil import Array, Eye

_CHUNK = 2000  # frames


class Fields(NamedTuple):
    subject: str | None = None
    attributes: Mapping[str, str] = {}


class ListedFrame(NamedTuple):
    fields: Fields
    labels: dict[Eye, Label]
    digest: str


class Blinks(NamedTuple):
    rows: Array  # of each one's first frame
    frames: Array
    onsets: Array  # seconds
    ends: Array  # the time of the frame after its last


@dataclass(frozen=True, eq=False)
class ExportedVideo:
    """Use it within the session of its `contents`."""

    contents: LiveContents
    timeline: Timeline  # The frames that the filters refuse count as left out.
    unlisted: Fields
    scale: Scale
    bounds: Sequence[Bound]  # that hold for its proposals: the whole dataset's, and its own

    @classmethod
    def read(
        cls,
        contents: LiveContents,
        path: str,
        filters: Sequence[Filter],
        mm_per_pixel: float | None,
        bounds: Iterable[Bound],
    ) -> Self:
        timeline = read_timeline(contents.session, contents.workspace.frames, contents.dataset, path)
        unlisted = _unlisted(contents, timeline.recording) if timeline.recording else None
        if filters:
            timeline = _without(timeline, _refused(contents, timeline, unlisted, filters))
        fields = Fields(unlisted.subject, unlisted.attributes) if unlisted else Fields()
        own_bounds = [bound for bound in bounds if bound.path in (None, path)]
        return cls(contents, timeline, fields, Scale(mm_per_pixel, timeline.pixel_aspect), own_bounds)

    def __len__(self) -> int:
        return len(self.timeline.indices)

    @cached_property
    def is_said(self) -> Array:
        """Whether there is a label or a proposal, for each frame and eye."""
        trace = self.timeline.trace
        return np.asarray(trace.labelled | (trace.track["state"] != UNSAID) | ~np.isnan(trace.track["x"]))

    @cached_property
    def is_blank(self) -> Array:
        """Whether nothing is said of any eye, for each frame."""
        return np.asarray(~self.is_said.any(axis=1))

    @property
    def labels(self) -> int:
        return int(self.timeline.trace.labelled.sum())

    @property
    def proposals(self) -> int:
        return int(self.is_said.sum()) - self.labels

    @cached_property
    def blinks(self) -> Blinks:
        indices, times = self.timeline.indices, self.timeline.trace.times
        starts, stops = runs_of(self.timeline.trace.blink)
        after = indices[stops - 1] + 1
        interval = float(np.median(np.diff(times) / np.diff(indices))) if len(self) > 1 else 0
        ends = np.interp(after, indices, times, right=times[-1] + interval).round(6)
        return Blinks(starts, after - indices[starts], times[starts], ends)

    def size(self) -> tuple[int, int]:
        """Return its frames' width and height."""
        frame = self.contents.session.get_one(Frame, int(self.timeline.frame_ids.max()))
        return frame.width, frame.height

    def fields(self) -> Iterator[Fields]:
        """Yield those of each listed frame that is shown, and once those of the unlisted ones if they are."""
        shown = self.timeline.frame_ids[~self.timeline.left_out]
        if UNLISTED in shown:
            yield self.unlisted
        for frame_ids in chunks(shown[shown != UNLISTED].tolist()):
            query = select(Subject.name, Frame.attributes).select_from(Frame).outerjoin(Subject)
            yield from (Fields(*row) for row in self.contents.session.execute(query.where(Frame.id.in_(frame_ids))))

    def parts(self) -> Iterator[tuple[slice, dict[int, ListedFrame]]]:
        """Yield the rows some at a time, with the listed frames that are shown among them, by row."""
        session, timeline = self.contents.session, self.timeline
        query = select(Frame.id, Subject.name, Frame.attributes, Frame.digest).outerjoin(Subject)
        for start in range(0, len(self), _CHUNK):
            part = slice(start, min(start + _CHUNK, len(self)))
            listed = start + np.flatnonzero((timeline.frame_ids[part] != UNLISTED) & ~timeline.left_out[part])
            rows = dict(zip(timeline.frame_ids[listed].tolist(), listed.tolist(), strict=True))
            revisions = latest_revisions(session, rows)
            frames = {
                rows[frame_id]: ListedFrame(Fields(subject, attributes), current_labels(revisions[frame_id]), digest)
                for frame_id, subject, attributes, digest in session.execute(query.where(Frame.id.in_(rows)))
            }
            yield part, frames


def chosen_paths(contents: LiveContents, filters: Iterable[Filter]) -> Sequence[str]:
    """Return the videos that have a frame which passes the filters."""
    query = select(Frame.path).where(*_conditions(contents, filters), Frame.time.is_not(None))
    return contents.session.scalars(query.distinct().order_by(Frame.path)).all()


def _conditions(contents: LiveContents, filters: Iterable[Filter]) -> list[Condition]:
    return [each for chosen in (Filter(), *filters) for each in chosen.conditions(contents.session, contents.dataset)]


def _unlisted(contents: LiveContents, recording: Recording) -> LabelledFrame:
    like = unlisted_frame(contents.session, recording)
    return LabelledFrame(0, like.path, 0, "", like.width, like.height, 0, like.subject, like.attributes, {})


def _refused(
    contents: LiveContents, timeline: Timeline, unlisted: LabelledFrame | None, filters: Sequence[Filter]
) -> Array:
    """Say of each frame whether the filters keep it out."""
    frame_ids = timeline.frame_ids
    of_video = select(Frame.id).where(Frame.dataset_id == contents.dataset.id, Frame.path == timeline.path)
    passes = np.isin(frame_ids, contents.session.scalars(of_video.where(*_conditions(contents, filters))).all())
    if not (unlisted and passing_in_scratch(contents.label_kind, [unlisted], filters)):
        return ~passes
    is_doubtful = np.zeros(len(frame_ids), bool)
    if subjects := [set(chosen.values["subject"]) for chosen in filters if "subject" in chosen.values]:
        # Beside a frame of somebody else, there is no telling whom the unlisted frames show.
        names = set.intersection(*subjects)
        of_others = contents.session.scalars(of_video.join(Subject).where(Subject.name.not_in(names))).all()
        listed = np.flatnonzero(frame_ids != UNLISTED)
        is_doubtful = np.interp(np.arange(len(frame_ids)), listed, np.isin(frame_ids[listed], of_others)) > 0
    return np.where(frame_ids == UNLISTED, is_doubtful, ~passes)


def _without(timeline: Timeline, refused: Array) -> Timeline:
    if not refused.any():
        return timeline
    trace = replace(timeline.trace)  # without what it has worked out
    trace.track[refused], trace.labelled[refused] = empty_track(1, len(timeline.eyes)), False
    trace.accepted[refused] = False
    return replace(timeline, trace=trace, left_out=timeline.left_out | refused)
