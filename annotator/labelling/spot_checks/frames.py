"""The frames behind a spot check's keys."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress

from sqlalchemy import select

from annotator.db.labels import stored_proposals
from annotator.db.recordings import recordings_of
from annotator.db.tables import Dataset, Frame, Recording
from annotator.labelling.listing import list_frames
from annotator.labelling.spot_checks.population import RECORDING_KEYS
from annotator.labelling.timelines import current_timeline
from annotator.workspace import Workspace
from ml.inference.prediction import pupils_of
from ml.inference.tracks import proposals_in
from ml.parallel import chunks
from ml.pupil import Eye, Pupil


@dataclass(frozen=True)
class ProposedFrame:
    id: int | None  # None for a recording's
    path: str
    index: int
    width: int
    height: int
    eyes: dict[Eye, Pupil]
    not_valid: list[Eye] = field(default_factory=list)  # the eyes that a recording's trace has no measurement of


def proposed_frames(workspace: Workspace, dataset: Dataset, keys: Sequence[int]) -> dict[int, ProposedFrame]:
    """Return them by key, and list none."""
    with workspace.database.reading() as session:
        proposals = stored_proposals(session, ids := [key for key in keys if key < RECORDING_KEYS])
        found = {
            each.id: ProposedFrame(
                each.id, each.path, each.index, each.width, each.height, pupils_of(proposals[each.id].eyes)
            )
            for each in session.scalars(select(Frame).where(Frame.id.in_(ids)))
        }
    for recording, indices in _by_recording(workspace, dataset, keys):
        timeline, size = current_timeline(workspace, dataset, recording.path), (recording.width, recording.height)
        for index, proposal in zip(indices, proposals_in(timeline.trace.track[indices], timeline.eyes), strict=True):
            not_valid = list(compress(timeline.eyes, ~timeline.trace.valid[index]))
            frame = ProposedFrame(None, recording.path, index, *size, pupils_of(proposal), not_valid)
            found[recording.id * RECORDING_KEYS + index] = frame
    return found


def listed_ids(workspace: Workspace, dataset: Dataset, keys: Sequence[int]) -> list[int]:
    """Return the frames' ids, having listed those that were not."""
    ids = [key for key in keys if key < RECORDING_KEYS]
    for recording, indices in _by_recording(workspace, dataset, keys):
        ids += [frame.id for batch in chunks(indices) for frame in list_frames(workspace, recording, batch)]
    return ids


def _by_recording(workspace: Workspace, dataset: Dataset, keys: Sequence[int]) -> list[tuple[Recording, list[int]]]:
    with workspace.database.reading() as session:
        recordings = recordings_of(session, dataset)
    pairs = ((each, [key % RECORDING_KEYS for key in keys if key // RECORDING_KEYS == each.id]) for each in recordings)
    return [(recording, indices) for recording, indices in pairs if indices]
