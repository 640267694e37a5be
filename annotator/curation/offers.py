"""Offers a label to its frame's unlabelled twins, as their proposal."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from sqlalchemy import select

from annotator.curation.quality_scan import embeddings_of
from annotator.db.labels import current_labels, latest_revisions
from annotator.db.tables import Dataset, Frame
from annotator.models.history import current_model
from annotator.models.proposals import replace_predictions
from annotator.wording import counted
from annotator.workspace import Workspace
from ml.parallel import chunks
from ml.pupil import Prediction
from ml.quality.duplicates import SAME_PICTURE


def offer_to_duplicates(workspace: Workspace, dataset: Dataset, ids: Sequence[int]) -> str:
    """In the groups of these frames, an unlabelled frame gets the label of one that is all but the same picture."""
    query = select(Frame.id, Frame.duplicate_group, Frame.labelled, Frame.width, Frame.height)
    with workspace.database.reading() as session:
        frames = session.execute(
            query.where(Frame.dataset_id == dataset.id, Frame.duplicate_group.is_not(None), ~Frame.left_out)
        ).all()
        chosen = set(ids)
        wanted = {frame.duplicate_group for frame in frames if frame.id in chosen}
        frames = [frame for frame in frames if frame.duplicate_group in wanted]
        embeddings = embeddings_of(session, dataset, [frame.id for frame in frames]).astype(np.float32)
    givers: defaultdict[int | None, list[int]] = defaultdict(list)
    for place, frame in enumerate(frames):
        givers[frame.duplicate_group] += [place] * frame.labelled
    pairs = []
    for place, frame in enumerate(frames):
        if (
            not frame.labelled
            and (places := givers[frame.duplicate_group])
            and (similarity := embeddings[places] @ embeddings[place]).max() >= SAME_PICTURE
        ):
            pairs.append((frame, frames[places[int(similarity.argmax())]]))
    for some in chunks(pairs, 500):
        with workspace.database.writing() as session:
            latest = latest_revisions(session, [giver.id for _, giver in some])
            proposals = {
                frame.id: {
                    eye: Prediction(
                        label.pupil.resized(frame.width / giver.width, frame.height / giver.height).rounded(), None
                    )
                    for eye, label in current_labels(latest[giver.id]).items()
                }
                for frame, giver in some
            }
            replace_predictions(session, proposals, current_model(session, dataset), imported=True)
    return f"Offered a twin's label to {counted(len(pairs), 'unlabelled frame')}."
