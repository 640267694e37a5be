"""Proposals for every frame of a dataset's recordings."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Self

from sqlalchemy.orm import Session

from annotator.db.recordings import unlisted_frame
from annotator.db.tables import Dataset, Model, Recording
from annotator.db.teachers import Teachers
from annotator.db.tracks import part_frames, part_numbers, read_mended, store_part, stored_parts
from annotator.media.recordings import open_video
from annotator.models.history import current_model, load_model
from annotator.models.rigs import DatasetRigs, own_priors_of
from annotator.workspace import Workspace
from ml.inference.prediction import Proposal, Proposer
from ml.inference.rigs import Rig
from ml.inference.runners import has_gpu
from ml.inference.tracking import STRETCH, frames_at_once, track
from ml.inference.tracks import as_track, proposals_in
from ml.parallel import in_order
from ml.pupil import EYES, Array, Eye

MadeBy = tuple[int, int]  # a model's id, and the key of the regions and labels that have guided it


def made_by_now(session: Session, teachers: Teachers, model: Model, recording: Recording) -> MadeBy | None:
    """Return what the recording's proposals should be made by, or None if it is left out."""
    unlisted = unlisted_frame(session, recording)
    return None if unlisted.left_out else (model.id, teachers.rough_key(unlisted))


def due_parts(session: Session, recording: Recording, made_by: MadeBy, frames: range | None = None) -> list[int]:
    """Return the numbers of the parts that have no proposals, and then of those whose proposals are out of date."""
    stored = stored_parts(session, recording)
    numbers = part_numbers(range(recording.frames) if frames is None else frames)
    return sorted((number for number in numbers if stored.get(number) != made_by), key=stored.__contains__)


@dataclass(frozen=True)
class RecordingTracker:
    """A model with what it knows of one recording. Tracking needs no database, so other processes can do it."""

    workspace: Workspace
    recording: Recording
    eyes: Sequence[Eye]
    model: Proposer
    rig: Rig
    made_by: MadeBy

    @classmethod
    def of(
        cls, workspace: Workspace, session: Session, recording: Recording, model: Model | None = None, gpu: bool = False
    ) -> Self:
        dataset = session.get_one(Dataset, recording.dataset_id)
        model = model or current_model(session, dataset)
        proposer, unlisted = load_model(workspace, model, dataset.kind, gpu), unlisted_frame(session, recording)
        rigs = DatasetRigs(workspace, session, dataset, proposer, own_priors_of(workspace, model.id))
        made_by = model.id, rigs.teachers.rough_key(unlisted)
        return cls(workspace, recording, EYES[dataset.label_kind], proposer, rigs.of(unlisted), made_by)

    def propose(self, frames: range) -> Iterator[Proposal]:
        """Yield the proposals, with their contours, for frames that begin with a stretch."""
        at_once = frames_at_once(self.recording.width, self.recording.height)
        for start in frames[::at_once]:
            with open_video(self.workspace.frames, self.recording, near=start) as video:
                greys = video.greys(range(start, min(start + at_once, frames.stop)))
            yield from track(self.model, self.rig, greys)
            greys.clear()  # before the next are decoded

    def propose_listed(self, session: Session, indices: Iterable[int]) -> dict[int, Proposal]:
        """Return what the track says of these frames, by index, as labels have mended it."""
        found: dict[int, Proposal] = {}
        for stretch, group in groupby(sorted(indices), lambda index: index // STRETCH):
            frames = range(stretch * STRETCH, (wanted := list(group))[-1] + 1)
            mended = proposals_in(read_mended(session, self.recording, len(self.eyes), frames), self.eyes)
            both = dict(zip(frames, zip(self.propose(frames), mended, strict=True), strict=True))
            found |= {index: both[index][0] | both[index][1] for index in wanted}
        return found

    def track_parts(self, numbers: Sequence[int], cores: int = 1) -> Iterator[int]:
        """Track and store these parts, and yield the count of each one's frames."""
        cores = min(cores, len(numbers)) or 1
        for number, part in in_order(self._part, numbers, cores, None if has_gpu() else _nothing_to_reopen):
            with self.workspace.database.writing(durable=False) as session:
                store_part(session, self.recording, number, self.made_by, part)
            yield len(part)

    def _part(self, number: int) -> Array:
        return as_track(list(self.propose(part_frames(self.recording, number))), self.eyes)


def track_now(workspace: Workspace, recording: Recording, frames: range, only_missing: bool = False) -> Iterator[int]:
    """Bring the proposals for these frames up to date, for somebody who cannot wait for a worker. Yield as it goes."""
    with workspace.database.reading() as session:
        tracker = RecordingTracker.of(workspace, session, recording)
        due = due_parts(session, recording, tracker.made_by, frames)
        there = stored_parts(session, recording) if only_missing else {}
    return tracker.track_parts([number for number in due if number not in there])


def _nothing_to_reopen() -> None:
    """A forked process gets readers of its own by itself."""
