"""Predictions for the frames that still need a label."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, or_, select
from sqlalchemy.orm import Session

from annotator.db.frames import lock_frames, update_frames
from annotator.db.predictions import release_imported, store_proposals
from annotator.db.tables import UNRANKED, Dataset, Frame, Job, Model
from annotator.errors import UserError
from annotator.jobs.kinds import ProposeJob
from annotator.jobs.queue import claim_frames, enqueue
from annotator.label import frame_title
from annotator.models.history import current_model, load_model
from annotator.models.prioritiser import QueuePrioritiser
from annotator.progress import Progress
from annotator.workspace import Workspace
from ml.inference.prediction import Proposal, Proposer, predict_stream
from ml.parallel import chunks
from ml.pupil import Array
from ml.quality.embedding import embedding

_CHUNK = 384  # frames a transaction, so that a labeller's save never waits long
_FRAMES = select(Frame.id, Frame.path, Frame.index, Frame.time, Frame.digest, Frame.has_imported_predictions)
_FRAMES = _FRAMES.add_columns(Frame.shuffle_key, Frame.subject_id, Frame.duplicate_group)


def propose_all(
    workspace: Workspace, dataset: Dataset, threads: int, progress: Progress, job: Job | None = None
) -> tuple[int, list[str]]:
    """Propose for the waiting frames and rank them in the queue. Count them, and name the unreadable ones.

    Any number of jobs may do so at once, each claiming a chunk at a time. All end early if a newer model takes over.
    """
    with workspace.database.reading() as session:
        model = current_model(session, dataset)
        waiting = select(Frame.id).where(_waiting(model))
        head_of_queue = session.scalars(waiting.order_by(Frame.queue_rank, Frame.shuffle_key).limit(_CHUNK)).all()
        batches = [head_of_queue, *chunks(session.scalars(waiting.order_by(Frame.shuffle_key)), _CHUNK)]
    prioritiser = QueuePrioritiser(workspace, dataset)
    proposer = load_model(workspace, model, dataset.kind, gpu=True)
    done, unreadable = 0, set[str]()
    for index, frame_ids in enumerate(batches):
        progress("Proposing", index / len(batches))
        claimed = claim_frames(workspace, job, frame_ids) if job else frame_ids
        with workspace.database.reading() as session:  # Some have a label by now, or another job's proposal.
            query = _FRAMES.where(Frame.id.in_(claimed), ~Frame.labelled, _is_unfinished(model))
            frames: Sequence[Any] = session.execute(query).all()
        if not frames:
            continue
        # Predicting pauses for the write: with its threads running, the lock would be held many times as long.
        proposals, embeddings = _predict(workspace, proposer, frames, threads)
        unreadable.update(frame_title(each.path, each.index, each.time) for each in frames if each.id not in proposals)
        ranks = [
            {"frame": frame.id, "queue_rank": prioritiser.queue_rank(frame, proposals[frame.id], embeddings[frame.id])}
            for frame in frames
            if frame.id in proposals
        ]
        with workspace.database.writing(durable=False) as session:
            if current_model(session, dataset).id != model.id:
                break
            _store(session, proposals, model)
            update_frames(session, ranks)
        done += sum(frame.id in proposals and not frame.has_imported_predictions for frame in frames)
    return done, sorted(unreadable)


def propose_now(workspace: Workspace, dataset: Dataset, model: Model, frames: Sequence[Frame]) -> None:
    proposals, _ = _predict(workspace, load_model(workspace, model, dataset.kind), frames, 1)
    with workspace.database.writing(durable=False) as session:
        _store(session, proposals, model)


def _predict(
    workspace: Workspace, proposer: Proposer, frames: Sequence[Any], threads: int
) -> tuple[dict[int, Proposal], dict[int, Array]]:
    """Return proposals and embeddings by frame id. A frame that cannot be read has neither, and holds up no other."""
    embeddings = {}

    def read(frame: Any) -> Array:
        try:
            image = workspace.frames.grey(frame.digest, frame.index)
        except UserError:
            return np.zeros((1, 1), np.uint8)
        embeddings[frame.id] = embedding(image)
        return image

    predicted = predict_stream(proposer, frames, read, threads)
    return {frame.id: proposal for frame, proposal in predicted if frame.id in embeddings}, embeddings


def is_due(frame: Frame, model: Model) -> bool:
    return not (frame.labelled or frame.has_imported_predictions) and (frame.proposed_by or 0) < model.id


def count_waiting(session: Session, model: Model, most: int) -> int:
    return len(session.scalars(select(Frame.id).where(_waiting(model)).limit(most)).all())


def propose_over_imported(workspace: Workspace, dataset: Dataset) -> None:
    """Have the model replace the dataset's imported predictions."""
    with workspace.database.writing() as session:
        release_imported(session, dataset)
        model = current_model(session, dataset)
    enqueue(workspace, dataset, ProposeJob(model=model.id, frame=None, edit=None))


def _store(session: Session, proposals: Mapping[int, Proposal], model: Model) -> None:
    """Store proposals, but for the frames that another process has proposed for meanwhile."""
    outdated = lock_frames(session, proposals, _outdated(model))
    store_proposals(session, {frame_id: proposals[frame_id] for frame_id in outdated}, model)


def _outdated(model: Model) -> ColumnElement[bool]:
    return or_(Frame.proposed_by.is_(None), Frame.proposed_by < model.id)


def _waiting(model: Model) -> ColumnElement[bool]:
    return (Frame.dataset_id == model.dataset_id) & Frame.labelled.is_(False) & ~Frame.left_out & _is_unfinished(model)


def _is_unfinished(model: Model) -> ColumnElement[bool]:
    return _outdated(model) | (Frame.queue_rank >= UNRANKED)
