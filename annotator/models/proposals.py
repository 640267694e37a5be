"""Predictions for the frames that still need a label."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, delete, insert, or_, select, update
from sqlalchemy.orm import Session

from annotator.db.frame_summary import show_proposals, update_frames
from annotator.db.labels import pupil_columns
from annotator.db.tables import UNRANKED, Dataset, Frame, Model, StoredPrediction
from annotator.errors import UserError
from annotator.models.claims import claimed
from annotator.models.history import current_model, load_model
from annotator.models.prioritiser import QueuePrioritiser
from annotator.progress import Progress
from annotator.workspace import Workspace
from ml.inference.prediction import Proposal, Proposer, predict_stream
from ml.parallel import chunks
from ml.quality.embedding import embedding
from ml.shapes import Array

_CHUNK = 384  # frames a transaction, so that a labeller's save never waits long


def propose_all(
    workspace: Workspace, dataset: Dataset, threads: int, progress: Progress, leads: bool = True
) -> tuple[int, int]:
    """Renews the teaching order too, and ends early if a newer model takes over. Counts the frames done and lost.

    Any number may work at once, each taking the next stretch of the shuffle that no other has. The one that `leads`
    begins with the head of the queue.
    """
    with workspace.database.reading() as session:
        model, prioritiser = current_model(session, dataset), QueuePrioritiser(workspace, dataset)
        waiting = select(Frame.id, Frame.shuffle_key).where(_waiting(model))
        head = session.execute(waiting.order_by(Frame.queue_rank, Frame.shuffle_key).limit(_CHUNK * leads)).all()
        stretches = {
            (some[0].shuffle_key, some[-1].shuffle_key): some
            for some in chunks(session.execute(waiting.order_by(Frame.shuffle_key)), _CHUNK)
        }
    network, done, lost = load_model(workspace, model, dataset.kind, gpu=True), 0, set()
    order = stretches if leads else reversed(stretches)  # The head of a new queue is the shuffle's start.
    own = map(stretches.__getitem__, claimed(workspace.home / f"proposing-{dataset.id}.lock", order))
    query = select(Frame.id, Frame.shuffle_key, Frame.subject_id, Frame.duplicate_group, Frame.digest, Frame.index)
    for count, some in enumerate(chain([head], own)):
        progress("Proposing", count / (len(stretches) + 1))
        with workspace.database.reading() as session:  # Some have a label by now, or another worker's proposal.
            is_left = Frame.id.in_([frame.id for frame in some]), ~Frame.labelled, _is_unfinished(model)
            frames = session.execute(query.where(*is_left)).all()
        if not frames:
            continue
        # Predicting pauses for the write: with its threads running, the lock would be held many times as long.
        found = _predict(workspace, network, frames, threads)
        waits = [
            {"frame": frame.id, "queue_rank": prioritiser.queue_rank(frame, proposal, look)}
            for frame, proposal, look in found
        ]
        lost |= {frame.id for frame in frames} - {frame.id for frame, _, _ in found}
        with workspace.database.writing(durable=False) as session:
            if current_model(session, dataset).id != model.id:
                break
            _store(session, {frame.id: proposal for frame, proposal, _ in found}, model)
            update_frames(session, waits)
        done += len(found)
    return done, len(lost)


def propose_now(workspace: Workspace, dataset: Dataset, model: Model, frames: Sequence[Frame]) -> None:
    found = _predict(workspace, load_model(workspace, model, dataset.kind), frames, 1)
    with workspace.database.writing(durable=False) as session:
        _store(session, {frame.id: proposal for frame, proposal, _ in found}, model)


def _predict(
    workspace: Workspace, network: Proposer, frames: Sequence[Any], threads: int
) -> list[tuple[Any, Proposal, Array]]:
    """Each frame with its proposal and a glance at it. One whose file is lost is left out, and holds up no other."""
    looks = {}

    def read(frame: Any) -> Array:
        try:
            image = workspace.frames.grey(frame.digest, frame.index)
        except UserError:
            return np.zeros((1, 1), np.uint8)
        looks[frame.id] = embedding(image)
        return image

    found = predict_stream(network, frames, read, threads)
    return [(frame, proposal, looks[frame.id]) for frame, proposal in found if frame.id in looks]


def is_due(frame: Frame, model: Model) -> bool:
    return not frame.labelled and (frame.proposed_by or 0) < model.id


def count_waiting(session: Session, model: Model, most: int) -> int:
    return len(session.scalars(select(Frame.id).where(_waiting(model)).limit(most)).all())


def replace_predictions(
    session: Session, proposals: Mapping[int, Proposal], model: Model, imported: bool = False
) -> None:
    """Imported predictions stand in for `model`'s own until a newer model takes over."""
    session.connection().execute(
        update(Frame).where(Frame.id.in_(proposals)).values(proposed_by=model.id, judged_by=None)
    )
    store_predictions(session, proposals, None if imported else model.id)


def store_predictions(session: Session, proposals: Mapping[int, Proposal], model_id: int | None) -> None:
    connection = session.connection()
    connection.execute(delete(StoredPrediction).where(StoredPrediction.frame_id.in_(proposals)))
    rows = [
        {
            "frame_id": frame_id,
            "eye": eye,
            "model_id": model_id,
            "confidence": prediction.confidence,
            "state_chance": prediction.state_chance,
        }
        | pupil_columns(prediction.pupil)
        for frame_id, proposal in proposals.items()
        for eye, prediction in proposal.items()
    ]
    if rows:
        connection.execute(insert(StoredPrediction), rows)
    show_proposals(session, proposals)


def _store(session: Session, proposals: Mapping[int, Proposal], model: Model) -> None:
    """Skips the frames that another process has proposed for meanwhile."""
    query = select(Frame.id).where(Frame.id.in_(proposals), _outdated(model)).order_by(Frame.id).with_for_update()
    replace_predictions(session, {frame_id: proposals[frame_id] for frame_id in session.scalars(query)}, model)


def _outdated(model: Model) -> ColumnElement[bool]:
    return or_(Frame.proposed_by.is_(None), Frame.proposed_by < model.id)


def _waiting(model: Model) -> ColumnElement[bool]:
    return (Frame.dataset_id == model.dataset_id) & Frame.labelled.is_(False) & ~Frame.left_out & _is_unfinished(model)


def _is_unfinished(model: Model) -> ColumnElement[bool]:
    return _outdated(model) | (Frame.queue_rank >= UNRANKED)
