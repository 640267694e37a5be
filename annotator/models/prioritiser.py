"""Gives unlabelled frames their places in the teaching order."""

from collections import Counter
from contextlib import suppress
from typing import Any

import numpy as np
from sqlalchemy import func, select

from annotator.db.tables import DUPLICATE_DELAY, SHUFFLE_KEYS, Dataset, Frame
from annotator.errors import UserError
from annotator.workspace import Workspace
from ml.inference.prediction import Proposal
from ml.quality.active_learning import acquisition_score, queue_rank
from ml.quality.embedding import embedding
from ml.shapes import Array

_COMPARED_PIXELS = 100_000_000
_MOST_COMPARED = 300  # labelled frames, at random


class QueuePrioritiser:
    def __init__(self, workspace: Workspace, dataset: Dataset) -> None:
        self._frames, self._labels = Counter[int | None](), Counter[int | None]()
        counts = select(Frame.subject_id, Frame.labelled, func.count()).where(Frame.dataset_id == dataset.id)
        some = select(Frame).where(Frame.dataset_id == dataset.id, Frame.labelled).order_by(Frame.shuffle_key)
        looks, pixels = [embedding(np.zeros((1, 1)))], 0
        with workspace.database.reading() as session:
            for subject, labelled, count in session.execute(counts.group_by(Frame.subject_id, Frame.labelled)):
                self._frames[subject] += count
                self._labels[subject] += count * labelled
            for frame in session.scalars(some.limit(_MOST_COMPARED)):
                if (pixels := pixels + frame.width * frame.height) < _COMPARED_PIXELS:
                    with suppress(UserError):  # `annotator check` names such a frame.
                        looks.append(embedding(workspace.frames.grey(frame.digest, frame.index)))
        self._looks = np.array(looks, np.float32)

    def queue_rank(self, frame: Any, proposal: Proposal, look: Array) -> float:
        counts = max(1, self._frames[frame.subject_id]), self._labels[frame.subject_id]
        delay = 1 if frame.duplicate_group in (None, frame.id) else DUPLICATE_DELAY
        return delay * queue_rank(
            acquisition_score(proposal, look, self._looks, *counts), (frame.shuffle_key + 0.5) / SHUFFLE_KEYS
        )
