"""The frames that a spot check speaks of: those without a label, each with what its proposal says."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from sqlalchemy import Select, exists, func, select
from sqlalchemy.orm import Session

from annotator.db.recordings import recordings_of
from annotator.db.tables import Dataset, Frame, Recording, StoredPrediction
from annotator.db.timelines import Timeline, video_paths
from annotator.errors import NotFoundError
from annotator.labelling.opinions import blind_frames, is_blind
from annotator.labelling.timelines import current_timeline
from annotator.media.recordings import stored_index
from annotator.workspace import Workspace
from ml.inference.traces import DOUBTFUL
from ml.inference.tracks import HIDDEN, OPEN, STATES, UNSAID, diameters
from ml.pupil import EYES, Array

# A frame's key is its id or, in a recording, the recording's id times this plus its index.
RECORDING_KEYS = 2**32
_STEP = 1 / 16  # pixels, to which the numbers are rounded so that they compress
_SAME, _SAME_PIXELS = 0.025, 0.25  # A proposal that moves or grows by less of its diameter has not changed.


@dataclass(frozen=True, eq=False)
class Population:
    keys: Array  # ascending
    states: Array  # for each frame and eye, as in a track
    numbers: Array  # x, y and the diameter of each; NaN where it is not said

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def is_proposed(self) -> Array:
        return np.asarray(((self.states != UNSAID) | ~np.isnan(self.numbers[..., 0])).all(axis=1))

    def packed(self) -> bytes:
        file, numbers = io.BytesIO(), np.round(self.numbers / _STEP) * _STEP
        np.savez_compressed(file, steps=np.diff(self.keys, prepend=0), states=self.states, numbers=numbers.T.copy())
        return file.getvalue()

    @classmethod
    def unpacked(cls, content: bytes) -> Self:
        with np.load(io.BytesIO(content)) as stored:
            return cls(stored["steps"].cumsum(), stored["states"], stored["numbers"].T)

    def unchanged_in(self, later: Self) -> Array:
        """Say of each frame whether it is still there, with the same proposal or still with none."""
        same = np.zeros(len(self), bool)
        if self.states.shape[1] == later.states.shape[1]:  # Other regions may have given it other eyes.
            _, old, new = np.intersect1d(self.keys, later.keys, assume_unique=True, return_indices=True)
            before, after = self.numbers[old], later.numbers[new]
            leeway = np.fmax(_SAME * before[..., 2:], _SAME_PIXELS)
            is_near = (np.abs(after - before) <= leeway) | (np.isnan(before) & np.isnan(after))
            same[old] = (is_near.all(axis=2) & (self.states[old] == later.states[new])).all(axis=1)
        return same


class Unlabelled(NamedTuple):
    population: Population
    doubtful: int  # frames, and in a recording stretches
    blind: int  # frames that are not in the population, since nobody may see their proposals
    not_valid: int = 0  # frames of recordings with an outline that their trace leaves out


def read_unlabelled(workspace: Workspace, dataset: Dataset, path: str | None) -> Unlabelled:
    """Read those of a video, or of the whole dataset."""
    with workspace.database.reading() as session:
        paths = set(require_video(session, dataset, path))
        recordings = [each for each in recordings_of(session, dataset) if path in (None, each.path)]
        parts = [_of_listed(session, dataset, path)]
    for recording in (each for each in recordings if each.path in paths):
        parts.append(_of_recording(workspace, dataset, recording, current_timeline(workspace, dataset, recording.path)))
    populations, *counts = zip(*parts, strict=True)
    arrays = zip(*((each.keys, each.states, each.numbers) for each in populations), strict=True)
    return Unlabelled(Population(*map(np.concatenate, arrays)), *map(sum, counts))


def require_video(session: Session, dataset: Dataset, path: str | None) -> Sequence[str]:
    """Return the paths of the dataset's videos, of which this must be one."""
    paths = video_paths(session, dataset)
    if path is not None and path not in paths:
        raise NotFoundError(f"{dataset.name} has no video {path!r}.")
    return paths


def _of_recording(workspace: Workspace, dataset: Dataset, recording: Recording, timeline: Timeline) -> Unlabelled:
    waits = ~timeline.left_out & ~timeline.trace.labelled.all(axis=1)
    waits[list(stored_index(workspace.frames, recording).damaged)] = False
    blind = waits & blind_frames(dataset, recording.path, recording.frames)
    indices = np.flatnonzero(waits & ~blind)
    track = timeline.trace.track[indices]
    numbers = np.stack([track["x"], track["y"], diameters(track)], axis=-1)
    # The trace has no measurement there, so that is what a person judges, and another such outline is no change.
    is_dropped = ~timeline.trace.valid[indices] & (track["state"] == OPEN)
    track["state"][is_dropped], numbers[is_dropped] = HIDDEN, np.nan
    population = Population(recording.id * RECORDING_KEYS + indices, track["state"], numbers)
    return Unlabelled(population, len(timeline.trace.doubts.worst), int(blind.sum()), int(is_dropped.any(axis=1).sum()))


def _of_listed(session: Session, dataset: Dataset, path: str | None) -> Unlabelled:
    """Read the frames that belong to no recording."""
    in_recording = exists().where(Recording.dataset_id == dataset.id, Recording.path == Frame.path)
    waiting = select(Frame.id).where(Frame.dataset_id == dataset.id, ~Frame.labelled, ~Frame.left_out, ~in_recording)
    waiting = waiting if path is None else waiting.where(Frame.path == path)
    shown, connection = waiting.where(~is_blind(dataset, Frame.shuffle_key)), session.connection()
    keys, eyes = np.fromiter(connection.scalars(shown.order_by(Frame.id)), np.int64), EYES[dataset.label_kind]
    states = np.full((len(keys), len(eyes)), UNSAID, np.uint8)
    numbers = np.full((*states.shape, 3), np.nan, np.float32)
    for column, eye in enumerate(eyes):
        for ids, said, values in _proposals(session, shown.join(StoredPrediction).where(StoredPrediction.eye == eye)):
            known = np.isin(ids, keys)  # On PostgreSQL, a frame may have come since the first query.
            rows = keys.searchsorted(ids[known])
            states[rows, column], numbers[rows, column] = said[known], values[known]
    is_doubtful = Frame.doubted | (Frame.confidence < DOUBTFUL)
    counts = (shown.where(is_doubtful), waiting.where(is_blind(dataset, Frame.shuffle_key)))
    doubtful, blind = (connection.scalar(each.with_only_columns(func.count(Frame.id))) or 0 for each in counts)
    return Unlabelled(Population(keys, states, numbers), doubtful, blind)


def _proposals(session: Session, query: Select[int]) -> Iterator[tuple[Array, Array, Array]]:
    """Yield frames' ids, states and numbers, some thousands at a time. The frame's summary stands in for a contour."""
    stored = StoredPrediction
    place = func.coalesce(stored.x, stored.cx, Frame.x), func.coalesce(stored.y, stored.cy, Frame.y)
    query = query.add_columns(stored.state, *place, func.coalesce(stored.rx * stored.ry * 4, Frame.size * Frame.size))
    for rows in session.connection().execute(query).partitions(10_000):
        ids, states, x, y, squares = zip(*rows, strict=True)
        values = np.column_stack([np.array(x, float), np.array(y, float), np.sqrt(np.array(squares, float))])
        yield np.array(ids), np.array(list(map(STATES.index, states))), values
