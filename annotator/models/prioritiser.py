"""Gives unlabelled frames their ranks in the queue, by active learning."""

from contextlib import suppress
from typing import Any

import numpy as np
from sqlalchemy import func, select

from annotator.db.tables import DUPLICATE_DELAY, SHUFFLE_KEYS, Dataset, Frame
from annotator.errors import UserError
from annotator.workspace import Workspace
from ml.inference.prediction import Proposal
from ml.pupil import Array
from ml.quality.active_learning import acquisition_score, queue_rank
from ml.quality.embedding import embedding

_COMPARED_PIXELS = 100_000_000
_MOST_COMPARED = 300  # labelled frames, at random


class QueuePrioritiser:
    def __init__(self, workspace: Workspace, dataset: Dataset) -> None:
        counts = select(Frame.subject_id, func.count(), func.count().filter(Frame.labelled)).group_by(Frame.subject_id)
        labelled = select(Frame).where(Frame.dataset_id == dataset.id, Frame.labelled).order_by(Frame.shuffle_key)
        embeddings, pixels = [embedding(np.zeros((1, 1)))], 0
        with workspace.database.reading() as session:
            rows = session.execute(counts.where(Frame.dataset_id == dataset.id))
            self._counts = {subject: (frames, labels) for subject, frames, labels in rows}
            for frame in session.scalars(labelled.limit(_MOST_COMPARED)):
                if (pixels := pixels + frame.width * frame.height) < _COMPARED_PIXELS:
                    with suppress(UserError):  # `annotator check` names such a frame.
                        embeddings.append(embedding(workspace.frames.grey(frame.digest, frame.index)))
        self._embeddings = np.array(embeddings, np.float32)

    def queue_rank(self, frame: Any, proposal: Proposal, frame_embedding: Array) -> float:
        frames, labels = self._counts.get(frame.subject_id, (1, 0))
        score = acquisition_score(proposal, frame_embedding, self._embeddings, frames, labels)
        delay = 1 if frame.duplicate_group in (None, frame.id) else DUPLICATE_DELAY
        return delay * queue_rank(score, (frame.shuffle_key + 0.5) / SHUFFLE_KEYS)
