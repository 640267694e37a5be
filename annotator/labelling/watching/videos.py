"""A video's frames by their numbers, whether they are listed or not. Only `list_frame` lists one."""

import logging
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Self

import numpy as np
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from annotator.db.frames import shuffle_key
from annotator.db.recordings import UnlistedFrame, find_recording, unlisted_frame
from annotator.db.regions import regions_of
from annotator.db.tables import Dataset, Frame, Recording
from annotator.db.tracks import part_frames, part_numbers, stored_parts
from annotator.errors import NotFoundError, UserError
from annotator.labelling.frame_details import FrameDetail, details_with_proposals, shown_eyes
from annotator.labelling.listing import list_frames
from annotator.labelling.opinions import is_blind
from annotator.labelling.schemas import ShownProposal
from annotator.media.display import Display, pixels_for_browser, stored_for_browser
from annotator.media.recordings import open_video, stored_index
from annotator.models.tracking import RecordingTracker, track_now
from annotator.workspace import Workspace
from ml.geometry.regions import by_eye
from ml.pupil import Array

_PROPOSED_AT_ONCE = 256  # frames of a video that was imported frame by frame


@dataclass(frozen=True)
class WatchedVideo:
    workspace: Workspace
    dataset: Dataset
    path: str
    recording: Recording | None
    unlisted: UnlistedFrame | None  # None if it has only its listed frames to show

    @classmethod
    def find(cls, workspace: Workspace, dataset: Dataset, path: str) -> Self:
        with workspace.database.reading() as session:
            any_frame = select(Frame.id).where(*_frames_at(dataset, path), ~Frame.left_out).limit(1)
            if "\0" in path or not session.scalar(any_frame):
                raise NotFoundError(f"{dataset.name} has no video {path!r}.")
            recording = find_recording(session, dataset, path)
            unlisted = unlisted_frame(session, recording) if recording else None
        return cls(workspace, dataset, path, recording, None if unlisted and unlisted.left_out else unlisted)

    @property
    def frames(self) -> tuple[Any, ...]:
        """The conditions that choose its listed frames."""
        return _frames_at(self.dataset, self.path)

    def shape(self) -> dict[str, Any]:
        """Return its frames' width, height and regions."""
        with self.workspace.database.reading() as session:
            frame = self.unlisted or session.scalars(select(Frame).where(*self.frames, ~Frame.left_out).limit(1)).one()
        return {"width": frame.width, "height": frame.height, "regions": by_eye(regions_of(self.dataset, frame))}

    def indices(self, session: Session, start: int, step: int, count: int) -> list[int]:
        """Return the numbers of frames that are not left out, from this one on. A step below 0 goes backwards."""
        if self.recording and self.unlisted:
            end = self.recording.frames
            every = range(start, end, step) if step > 0 else range(min(start, end - 1), -1, step)
            left_out = set(session.scalars(select(Frame.index).where(*self.frames, Frame.left_out)))
            return list(islice((index for index in every if index not in left_out), count))
        beyond, order = (Frame.index >= start, Frame.index) if step > 0 else (Frame.index <= start, Frame.index.desc())
        query = select(Frame.index).where(*self.frames, ~Frame.left_out, beyond).order_by(order)
        return list(session.scalars(query.limit((count - 1) * abs(step) + 1)))[:: abs(step)]

    def index_at(self, session: Session, time: float) -> int:
        """Return the number of the frame that is nearest in time, or if that is left out of one beside it."""
        if self.recording and self.unlisted:
            times = stored_index(self.workspace.frames, self.recording).times
            before = max(int(times.searchsorted(time)) - 1, 0)
            nearest = before + int(np.abs(times[before : before + 2] - time).argmin())
            return (self.indices(session, nearest, 1, 1) or self.indices(session, nearest, -1, 1))[0]
        query = select(Frame.index).where(*self.frames, ~Frame.left_out)
        return session.scalars(query.order_by(func.abs(Frame.time - time)).limit(1)).one()

    def listed(self, session: Session, indices: Sequence[int]) -> list[Frame]:
        return list(session.scalars(select(Frame).where(*self.frames, Frame.index.in_(indices)).order_by(Frame.index)))

    def detail(self, index: int) -> FrameDetail:
        """Describe a frame as the labelling screen would. One that is not listed has an id below 0."""
        if frame := self._frame(index):
            return details_with_proposals(self.workspace, self.dataset, [frame])[0]
        assert self.recording
        assert self.unlisted
        blind = is_blind(self.dataset, shuffle_key(self.path, index))
        time = float(stored_index(self.workspace.frames, self.recording).times[index])
        return FrameDetail(
            *(-1 - index, self.path, index, time, self.unlisted.width, self.unlisted.height, self.unlisted.subject),
            version=0,
            labels={},
            flags=[],
            comments=[],
            proposal=ShownProposal() if blind else self._proposal(self.recording, index),
            proposal_key=None,
            regions=by_eye(regions_of(self.dataset, self.unlisted)),
            blind=blind,
            errand=None,
            aside=False,
            doubt=None,
            other=None,
        )

    def image(self, index: int) -> Display:
        if frame := self._frame(index):
            return stored_for_browser(self.workspace.frames, frame.digest, frame.index)
        assert self.recording
        with open_video(self.workspace.frames, self.recording, near=index) as video:
            pixels = [decoded.pixels() for decoded in video.frames([index])]
        if not pixels:
            raise self._damaged(index)
        return pixels_for_browser(pixels[0])

    def list_frame(self, index: int) -> FrameDetail:
        """List it if need be, so that it can be labelled."""
        if not self._frame(index) and self.recording and not list_frames(self.workspace, self.recording, [index]):
            raise self._damaged(index)
        return self.detail(index)

    def waiting(self, session: Session, indices: Array) -> Array:
        """Tell for each of all its frames' numbers whether a model has yet to see the frame."""
        if not self.recording:
            return np.isin(indices, session.scalars(self._unproposed().with_only_columns(Frame.index)).all())
        is_waiting = np.zeros(len(indices), bool)
        if self.unlisted:
            for number in set(part_numbers(range(len(indices)))) - stored_parts(session, self.recording).keys():
                frames = part_frames(self.recording, number)
                is_waiting[frames.start : frames.stop] = True
        return is_waiting

    def propose_at(self, index: int) -> None:
        """Propose for the part that has this frame, without waiting for a worker."""
        if not self.recording:
            query = self._unproposed().where(Frame.index >= index).order_by(Frame.index).limit(_PROPOSED_AT_ONCE)
            with self.workspace.database.reading() as session:
                frames = session.scalars(query).all()
            details_with_proposals(self.workspace, self.dataset, frames)
        elif self.unlisted and index < self.recording.frames:
            deque(track_now(self.workspace, self.recording, range(index, index + 1), only_missing=True), maxlen=0)

    def _frame(self, index: int) -> Frame | None:
        """Return it if it is listed, and refuse one that is not to be shown."""
        with self.workspace.database.reading() as session:
            if self.indices(session, index, 1, 1) != [index]:
                raise NotFoundError(f"{self.path} has no frame {index}, or it is left out.")
            return next(iter(self.listed(session, [index])), None)

    def _proposal(self, recording: Recording, index: int) -> ShownProposal:
        try:
            with self.workspace.database.reading() as session:
                tracker = RecordingTracker.of(self.workspace, session, recording)
                return ShownProposal(tracker.made_by[0], shown_eyes(tracker.propose_listed(session, [index])[index]))
        except UserError as error:  # Labelling by hand goes on without a model.
            logging.getLogger(__name__).warning("No proposals: %s", error)
            return ShownProposal()

    def _unproposed(self) -> Any:
        is_due = Frame.proposed_by.is_(None), ~Frame.labelled, ~Frame.has_imported_predictions, ~Frame.left_out
        return select(Frame).where(*self.frames, *is_due)

    def _damaged(self, index: int) -> NotFoundError:
        return NotFoundError(f"Frame {index} of {self.path} is damaged, and cannot be decoded.")


def _frames_at(dataset: Dataset, path: str) -> tuple[Any, ...]:
    return Frame.dataset_id == dataset.id, Frame.path == path, Frame.time.is_not(None)
