"""Lists more frames of the recordings when the queue has run out."""

from contextlib import suppress

import numpy as np
from sqlalchemy.orm import Session

from annotator.db.recordings import listed_indices, recordings_of, unlisted_frame
from annotator.db.tables import Dataset, Frame, Recording
from annotator.errors import UserError
from annotator.labelling.listing import list_frames
from annotator.labelling.queue import Order
from annotator.labelling.timelines import current_timeline
from annotator.media.recordings import stored_index
from annotator.workspace import Workspace
from ml.pupil import Array


def refill(workspace: Workspace, dataset: Dataset, order: Order, count: int) -> list[Frame]:
    """List up to so many frames: in order, at random, or for active learning the most doubtful first."""
    with workspace.database.reading() as session:
        recordings = recordings_of(session, dataset)
    random, frames = np.random.default_rng(), list[Frame]()
    for number in range(len(recordings)) if order == "imported" else random.permutation(len(recordings)).tolist():
        with suppress(UserError):  # `annotator check` names a recording that cannot be read.
            with workspace.database.reading() as session:
                unlisted = _unlisted(workspace, session, recordings[number])
            if order != "imported":
                unlisted = random.permutation(unlisted)
            if order == "teaching" and len(unlisted):
                unlisted = _doubtful_first(workspace, dataset, recordings[number], unlisted)
            frames += list_frames(workspace, recordings[number], unlisted[: count - len(frames)].tolist())
        if len(frames) >= count:
            break
    return frames


def _unlisted(workspace: Workspace, session: Session, recording: Recording) -> Array:
    listed = listed_indices(session, recording)
    if len(listed) + recording.damaged >= recording.frames or unlisted_frame(session, recording).left_out:
        return np.zeros(0, int)
    is_unlisted = np.ones(recording.frames, bool)
    is_unlisted[[*listed, *stored_index(workspace.frames, recording).damaged]] = False
    return np.flatnonzero(is_unlisted)


def _doubtful_first(workspace: Workspace, dataset: Dataset, recording: Recording, unlisted: Array) -> Array:
    """Put the worst frame of each doubtful stretch in front. Its label may mend the others."""
    trace = current_timeline(workspace, dataset, recording.path).trace
    worst = trace.doubts.worst[np.isin(trace.doubts.worst, unlisted, kind="table")]
    worst = worst[np.argsort(-trace.doubt[worst], kind="stable")]
    return np.concatenate([worst, unlisted[~np.isin(unlisted, worst, kind="table")]])
