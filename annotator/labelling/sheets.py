"""Frames whose proposals are safe to check many at a time."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from annotator.db.flags import IS_FLAGGED
from annotator.db.leases import IS_FREE, Client
from annotator.db.recordings import recordings_of
from annotator.db.tables import Dataset, Frame, StoredPrediction
from annotator.db.teachers import Teachers
from annotator.db.timelines import UNLISTED
from annotator.errors import UserError
from annotator.labelling.listing import list_frames
from annotator.labelling.opinions import blind_frames, is_blind
from annotator.labelling.timelines import current_timeline
from annotator.models.history import current_model
from annotator.models.proposals import follows_teachers, propose_now
from annotator.workspace import Workspace
from ml.inference.tracks import STATES
from ml.pupil import EYES, State

# An eye that is wrongly called closed is plain at a glance, so any such proposal will do.
LEAST_CONFIDENCE = {State.OPEN: 0.9, State.CLOSED: 0.0}


def sheet_frames(
    session: Session, dataset: Dataset, client: Client, state: State, after: int, count: int
) -> list[Frame]:
    """Find frames in the order of import, which puts like ones side by side and makes the odd one stand out."""
    fitting = select(func.count()).where(
        StoredPrediction.frame_id == Frame.id,
        StoredPrediction.state == state,
        func.coalesce(StoredPrediction.confidence, 0) >= LEAST_CONFIDENCE[state],
    )
    if state == State.OPEN:  # An imported prediction may be a state alone, which is no label of an open eye.
        fitting = fitting.where(StoredPrediction.x.is_not(None) | StoredPrediction.contour.is_not(None))
    query = select(Frame).where(
        Frame.dataset_id == dataset.id,
        Frame.id > after,
        ~Frame.labelled,
        ~Frame.doubted,
        fitting.scalar_subquery() == len(EYES[dataset.label_kind]),
        ~IS_FLAGGED,
        ~Frame.left_out,
        ~is_blind(dataset, Frame.shuffle_key),
        ~Frame.requeued,
        func.coalesce(Frame.assignee_id, client.user.id) == client.user.id,
        IS_FREE,
    )
    return list(session.scalars(query.order_by(Frame.id).limit(count), client.parameters))


def list_for_sheets(workspace: Workspace, dataset: Dataset, state: State, count: int) -> list[Frame]:
    """List up to so many more frames of the recordings whose track is fit for a sheet, and propose for them."""
    with workspace.database.reading() as session:
        recordings, model = recordings_of(session, dataset), current_model(session, dataset)
    for recording in recordings:
        with suppress(UserError):  # It is left out, or `annotator check` names what is wrong with it.
            timeline = current_timeline(workspace, dataset, recording.path)
            track, is_unlisted = timeline.trace.track, timeline.frame_ids == UNLISTED
            fits = ((track["state"] == STATES.index(state)) & (track["confidence"] >= LEAST_CONFIDENCE[state])).all(1)
            indices = np.flatnonzero(fits & is_unlisted & ~blind_frames(dataset, recording.path, recording.frames))
            if frames := list_frames(workspace, recording, indices[:count].tolist()):
                propose_now(workspace, dataset, model, frames)
                return frames
    return []


def renew_outdated(workspace: Workspace, dataset: Dataset, frames: Sequence[Frame]) -> bool:
    """Propose again for those of the frames whose regions or teachers have changed. Return whether any have."""
    with workspace.database.reading() as session:
        model, teachers = current_model(session, dataset), Teachers(session, dataset)
        outdated = [frame for frame in frames if follows_teachers(frame) and frame.proposal_key != teachers.key(frame)]
    if outdated:
        with suppress(UserError):  # Without a model, the stored proposals can still be checked.
            propose_now(workspace, dataset, model, outdated)
    return bool(outdated)
