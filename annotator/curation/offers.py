"""Offers a label to its frame's unlabelled duplicates, as their proposal."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
from sqlalchemy import select

from annotator.curation.quality_scan import embeddings_of
from annotator.db.labels import current_labels, latest_revisions
from annotator.db.predictions import store_proposals
from annotator.db.tables import Dataset, Frame
from annotator.models.history import current_model
from annotator.workspace import Workspace
from ml.parallel import chunks
from ml.pupil import Array, Prediction
from ml.quality.duplicates import SAME_PICTURE

_CHUNK = 500  # frames a transaction


def offer_to_duplicates(workspace: Workspace, dataset: Dataset, ids: Collection[int]) -> int:
    """In the groups of these frames, propose to each unlabelled one the label of its near copy. Return how many."""
    query = select(Frame.id, Frame.duplicate_group, Frame.labelled, Frame.width, Frame.height)
    query = query.where(Frame.dataset_id == dataset.id, Frame.duplicate_group.is_not(None), ~Frame.left_out)
    with workspace.database.reading() as session:
        frames, chosen = session.execute(query).all(), set(ids)
        groups = {frame.duplicate_group for frame in frames if frame.id in chosen}
        frames = [frame for frame in frames if frame.duplicate_group in groups]
        embeddings = embeddings_of(session, dataset, [frame.id for frame in frames]).astype(np.float32)
    offered = 0
    for chunk in chunks(list(_labelled_copies(frames, embeddings)), _CHUNK):
        with workspace.database.writing() as session:
            latest, proposals = latest_revisions(session, [source.id for _, source in chunk]), {}
            for frame, source in chunk:
                scale, labels = (
                    (frame.width / source.width, frame.height / source.height),
                    current_labels(latest[source.id]),
                )
                proposals[frame.id] = {
                    eye: Prediction(labels[eye].pupil.resized(*scale).rounded(), None) for eye in labels
                }
            offered += store_proposals(session, proposals, current_model(session, dataset), keys=None)
    return offered


def _labelled_copies(frames: Sequence[Any], embeddings: Array) -> Iterator[tuple[Any, Any]]:
    """Pair each unlabelled frame with the labelled one of its group that is all but the same picture."""
    labelled: defaultdict[int, list[int]] = defaultdict(list)
    for index, frame in enumerate(frames):
        if frame.labelled:
            labelled[frame.duplicate_group].append(index)
    for index, frame in enumerate(frames):
        if not frame.labelled and (sources := labelled[frame.duplicate_group]):
            similarities = embeddings[sources] @ embeddings[index]
            if similarities.max() >= SAME_PICTURE:
                yield frame, frames[sources[int(similarities.argmax())]]
