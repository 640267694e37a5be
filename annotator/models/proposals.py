"""Predictions for the frames that still need a label."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, delete, insert, or_, select, update
from sqlalchemy.orm import Session

from annotator.db.frames import lock_frames, show_proposals, update_frames
from annotator.db.labels import pupil_columns
from annotator.db.tables import UNRANKED, Dataset, Frame, Job, Model, StoredPrediction
from annotator.errors import UserError
from annotator.jobs.queue import claim_frames
from annotator.models.history import current_model, load_model
from annotator.models.prioritiser import QueuePrioritiser
from annotator.progress import Progress
from annotator.workspace import Workspace
from ml.inference.prediction import Proposal, Proposer, predict_stream
from ml.parallel import chunks
from ml.pupil import Array
from ml.quality.embedding import embedding

_CHUNK = 384  # frames a transaction, so that a labeller's save never waits long
_FRAMES = select(Frame.id, Frame.shuffle_key, Frame.subject_id, Frame.duplicate_group, Frame.digest, Frame.index)


def propose_all(
    workspace: Workspace, dataset: Dataset, threads: int, progress: Progress, job: Job | None = None
) -> tuple[int, int]:
    """Propose for the waiting frames and rank them in the queue. Return how many are done, and how many unreadable.

    Any number of jobs may do so at once, each claiming a chunk at a time. All end early if a newer model takes over.
    """
    with workspace.database.reading() as session:
        model = current_model(session, dataset)
        waiting = select(Frame.id).where(_waiting(model))
        head_of_queue = session.scalars(waiting.order_by(Frame.queue_rank, Frame.shuffle_key).limit(_CHUNK)).all()
        batches = [head_of_queue, *chunks(session.scalars(waiting.order_by(Frame.shuffle_key)), _CHUNK)]
    prioritiser = QueuePrioritiser(workspace, dataset)
    proposer = load_model(workspace, model, dataset.kind, gpu=True)
    done, unreadable = 0, set[int]()
    for index, frame_ids in enumerate(batches):
        progress("Proposing", index / len(batches))
        claimed = claim_frames(workspace, job, frame_ids) if job else frame_ids
        with workspace.database.reading() as session:  # Some have a label by now, or another job's proposal.
            frames = session.execute(_FRAMES.where(Frame.id.in_(claimed), ~Frame.labelled, _is_unfinished(model))).all()
        if not frames:
            continue
        # Predicting pauses for the write: with its threads running, the lock would be held many times as long.
        proposals, embeddings = _predict(workspace, proposer, frames, threads)
        unreadable.update(frame.id for frame in frames if frame.id not in proposals)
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
        done += len(proposals)
    return done, len(unreadable)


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
    return not frame.labelled and (frame.proposed_by or 0) < model.id


def count_waiting(session: Session, model: Model, most: int) -> int:
    return len(session.scalars(select(Frame.id).where(_waiting(model)).limit(most)).all())


def replace_predictions(
    session: Session, proposals: Mapping[int, Proposal], model: Model, imported: bool = False
) -> None:
    """Store the model's proposals. Imported ones stand in for its own until a newer model takes over."""
    frames = update(Frame).where(Frame.id.in_(proposals))
    session.connection().execute(frames.values(proposed_by=model.id, judged_by=None))
    store_predictions(session, proposals, None if imported else model.id)


def store_predictions(session: Session, proposals: Mapping[int, Proposal], model_id: int | None) -> None:
    connection = session.connection()
    connection.execute(delete(StoredPrediction).where(StoredPrediction.frame_id.in_(proposals)))
    rows = [
        {"frame_id": frame_id, "eye": eye, "model_id": model_id}
        | {"confidence": prediction.confidence, "state_chance": prediction.state_chance}
        | pupil_columns(prediction.pupil)
        for frame_id, proposal in proposals.items()
        for eye, prediction in proposal.items()
    ]
    if rows:
        connection.execute(insert(StoredPrediction), rows)
    show_proposals(session, proposals)


def _store(session: Session, proposals: Mapping[int, Proposal], model: Model) -> None:
    """Store proposals, but for the frames that another process has proposed for meanwhile."""
    outdated = lock_frames(session, proposals, _outdated(model))
    replace_predictions(session, {frame_id: proposals[frame_id] for frame_id in outdated}, model)


def _outdated(model: Model) -> ColumnElement[bool]:
    return or_(Frame.proposed_by.is_(None), Frame.proposed_by < model.id)


def _waiting(model: Model) -> ColumnElement[bool]:
    return (Frame.dataset_id == model.dataset_id) & Frame.labelled.is_(False) & ~Frame.left_out & _is_unfinished(model)


def _is_unfinished(model: Model) -> ColumnElement[bool]:
    return _outdated(model) | (Frame.queue_rank >= UNRANKED)
