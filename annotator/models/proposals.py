"""Predictions for the frames that still need a label."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, or_, select
from sqlalchemy.orm import Session

from annotator.db.frames import lock_frames, update_frames
from annotator.db.origins import ORIGIN_COLUMNS
from annotator.db.predictions import release_imported, store_proposals
from annotator.db.recordings import find_recording
from annotator.db.tables import OFFERED, UNRANKED, Dataset, Frame, Job, Model
from annotator.db.teachers import Teachers
from annotator.errors import UserError
from annotator.jobs.kinds import ProposeJob
from annotator.jobs.queue import claim_frames, enqueue
from annotator.label import frame_title
from annotator.models.history import current_model, load_model
from annotator.models.prioritiser import QueuePrioritiser
from annotator.models.rigs import DatasetRigs, own_priors_of
from annotator.models.tracking import RecordingTracker
from annotator.progress import Progress
from annotator.workspace import Workspace
from ml.inference.prediction import Proposal, Proposer
from ml.inference.rigs import Rig, propose_stream
from ml.parallel import chunks
from ml.pupil import Array
from ml.quality.embedding import embedding

_CHUNK = 384  # frames a transaction, so that a labeller's save never waits long
_STATUS = select(Frame.id, *ORIGIN_COLUMNS, Frame.proposed_by, Frame.proposal_key, Frame.has_imported_predictions)
_STATUS = _STATUS.add_columns(Frame.queue_rank, Frame.shuffle_key).where(Frame.labelled.is_(False), ~Frame.left_out)
_FRAMES = _STATUS.add_columns(Frame.digest, Frame.duplicate_group)


@dataclass(frozen=True)
class _Predicted:
    """Each is by frame id. A frame that cannot be read is in none of them, and holds up no other."""

    proposals: dict[int, Proposal]
    embeddings: dict[int, Array]
    new_keys: dict[int, int]  # of the frames whose stored proposal is out of date


def propose_all(
    workspace: Workspace, dataset: Dataset, threads: int, progress: Progress, job: Job | None = None
) -> tuple[int, list[str]]:
    """Propose for the waiting frames and rank them in the queue. Count them, and name the unreadable ones.

    Any number of jobs may do so at once, each claiming a chunk at a time. All end early if a newer model takes over.
    """
    with workspace.database.reading() as session:
        model = current_model(session, dataset)
        of_dataset = _STATUS.where(Frame.dataset_id == dataset.id)
        waiting = [(each.queue_rank, each.shuffle_key, each.id) for each in _waiting(session, model, of_dataset)]
    head_of_queue = [frame_id for _, _, frame_id in sorted(waiting)[:_CHUNK]]
    shuffled = (frame_id for _, _, frame_id in sorted(waiting, key=lambda frame: frame[1]))
    batches = [head_of_queue, *chunks(shuffled, _CHUNK)]
    prioritiser = QueuePrioritiser(workspace, dataset)
    proposer = load_model(workspace, model, dataset.kind, gpu=True)
    done, unreadable = 0, set[str]()
    for index, frame_ids in enumerate(batches):
        progress("Proposing", index / len(batches))
        claimed = claim_frames(workspace, job, frame_ids) if job else frame_ids
        with workspace.database.reading() as session:  # Some have a label by now, or another job's proposal.
            frames = list(_waiting(session, model, _FRAMES.where(Frame.id.in_(claimed))))
        if not frames:
            continue
        # Predicting pauses for the write: with its threads running, the lock would be held many times as long.
        found = _predict(workspace, model, proposer, frames, threads)
        proposals = found.proposals
        unreadable.update(frame_title(each.path, each.index, each.time) for each in frames if each.id not in proposals)
        ranks = [
            {
                "frame": each.id,
                "queue_rank": prioritiser.queue_rank(each, proposals[each.id], found.embeddings[each.id]),
            }
            for each in frames
            if each.id in proposals
        ]
        with workspace.database.writing(durable=False) as session:
            if current_model(session, dataset).id != model.id:
                break
            _store(session, proposals, found.new_keys, model)
            update_frames(session, ranks)
        done += sum(frame.id in proposals and not frame.has_imported_predictions for frame in frames)
    return done, sorted(unreadable)


def propose_now(workspace: Workspace, dataset: Dataset, model: Model, frames: Sequence[Frame]) -> None:
    """Propose for these frames, and give each object the key of its new proposal."""
    found = _predict(workspace, model, load_model(workspace, model, dataset.kind), frames, 1)
    with workspace.database.writing(durable=False) as session:
        _store(session, found.proposals, found.new_keys, model)
    for frame in frames:
        frame.proposal_key = found.new_keys.get(frame.id, frame.proposal_key)


def _predict(workspace: Workspace, model: Model, proposer: Proposer, frames: Sequence[Any], threads: int) -> _Predicted:
    with workspace.database.reading() as session:
        dataset = session.get_one(Dataset, model.dataset_id)
        known = DatasetRigs(workspace, session, dataset, proposer, own_priors_of(workspace, model.id))
        rigs = {frame.id: known.of(frame) for frame in frames}
        keys = {frame.id: known.teachers.key(frame) for frame in frames if _is_outdated(frame, model, known.teachers)}
        proposals = dict(_from_recordings(workspace, session, model, frames))
    embeddings = {}

    def read(frame: Any) -> tuple[Array, Rig]:
        try:
            image = workspace.frames.grey(frame.digest, frame.index)
        except UserError:
            return np.zeros((1, 1), np.uint8), Rig()
        embeddings[frame.id] = embedding(image)
        return image, rigs[frame.id]

    for frame in (each for each in frames if each.id in proposals):
        read(frame)
    predicted = propose_stream(proposer, [frame for frame in frames if frame.id not in proposals], read, threads)
    proposals |= {frame.id: proposal for frame, proposal in predicted}
    proposals = {frame_id: proposal for frame_id, proposal in proposals.items() if frame_id in embeddings}
    return _Predicted(proposals, embeddings, {frame_id: keys[frame_id] for frame_id in keys.keys() & proposals})


def _from_recordings(
    workspace: Workspace, session: Session, model: Model, frames: Sequence[Any]
) -> Iterator[tuple[int, Proposal]]:
    """Yield the ids of the frames that are listed from recordings, each with what its recording's track says."""
    ids = defaultdict[str, dict[int, int]](dict)
    for frame in (each for each in frames if each.time is not None):
        ids[frame.path][frame.index] = frame.id
    for path, by_index in ids.items():
        if recording := find_recording(session, session.get_one(Dataset, model.dataset_id), path):
            with suppress(UserError):  # Its file is lost, so each frame is looked at by itself.
                tracker = RecordingTracker.of(workspace, session, recording, model)
                proposals = tracker.propose_listed(session, by_index)
                yield from ((by_index[index], proposal) for index, proposal in proposals.items() if proposal)


def is_due(frame: Frame, model: Model, teachers: Teachers) -> bool:
    return not (frame.labelled or frame.has_imported_predictions) and _is_outdated(frame, model, teachers)


def follows_teachers(frame: Any) -> bool:
    """Tell whether its proposal is the model's own, which other regions or labels change."""
    return not frame.has_imported_predictions and frame.proposal_key != OFFERED


def count_waiting(session: Session, model: Model, most: int) -> int:
    """Count the frames that the model has yet to see, or that have no place in the queue."""
    is_waiting = (Frame.dataset_id == model.dataset_id) & (_is_unseen(model) | (Frame.queue_rank >= UNRANKED))
    return len(session.scalars(_STATUS.with_only_columns(Frame.id).where(is_waiting).limit(most)).all())


def has_proposals_to_renew(session: Session, model: Model, among: ColumnElement[bool]) -> bool:
    """Tell whether regions or labels have changed since the model proposed for one of these frames."""
    proposed = _STATUS.where(among, Frame.proposed_by == model.id, Frame.queue_rank < UNRANKED)
    return any(_waiting(session, model, proposed))


def propose_over_imported(workspace: Workspace, dataset: Dataset) -> None:
    """Have the model replace the dataset's imported predictions."""
    with workspace.database.writing() as session:
        release_imported(session, dataset)
        model = current_model(session, dataset)
    enqueue(workspace, dataset, ProposeJob(model=model.id, frame=None, edit=None))


def _store(session: Session, proposals: Mapping[int, Proposal], keys: Mapping[int, int], model: Model) -> None:
    """Store the proposals that have keys, but for the frames that have got a newer model's or an offer meanwhile.

    Nor for one that has got a label: that may have taught this proposal, which a second opinion would then be shown.
    """
    is_renewed = (Frame.proposed_by == model.id) & Frame.proposal_key.is_distinct_from(OFFERED)
    outdated = lock_frames(session, keys, ~Frame.labelled & (_is_unseen(model) | is_renewed))
    store_proposals(session, {frame_id: proposals[frame_id] for frame_id in outdated}, model, keys)


def _is_unseen(model: Model) -> ColumnElement[bool]:
    return or_(Frame.proposed_by.is_(None), Frame.proposed_by < model.id)


def _is_outdated(frame: Any, model: Model, teachers: Teachers) -> bool:
    if frame.proposed_by != model.id:
        return bool((frame.proposed_by or 0) < model.id)
    return follows_teachers(frame) and frame.proposal_key != teachers.key(frame)


def _waiting(session: Session, model: Model, query: Any) -> Iterator[Any]:
    """Yield those of the query's frames that need a proposal or a place in the queue."""
    teachers = Teachers(session, session.get_one(Dataset, model.dataset_id))
    with session.execute(query.execution_options(yield_per=_CHUNK)) as frames:
        yield from (each for each in frames if each.queue_rank >= UNRANKED or _is_outdated(each, model, teachers))
