"""Everything that the screen needs to know about a frame, its pixels apart."""

import logging
from collections.abc import Sequence
from typing import Any

from annotator.errors import UserError
from annotator.labelling.flags import open_flags
from annotator.labelling.messages import pupil_json
from annotator.learning.proposals import propose_now
from annotator.records.pupils import latest_revisions, proposing_models, standing_labels, stored_predictions
from annotator.records.tables import Dataset, Flag, Frame
from annotator.workspace import Workspace


def frame_cards(
    workspace: Workspace, dataset: Dataset, frames: Sequence[Frame], refresh: bool = True
) -> list[dict[str, Any]]:
    """With `refresh`, proposes first for any frame that the newest model has not seen."""
    try:
        if refresh:
            propose_now(workspace, dataset, frames)
    except UserError as error:  # Labelling by hand goes on without a model.
        logging.warning("No proposals: %s", error)
    ids = [frame.id for frame in frames]
    with workspace.database.reading() as session:
        revisions, predictions = latest_revisions(session, ids), stored_predictions(session, ids)
        models = proposing_models(session, ids)
        flags = open_flags(session, Flag.frame_id.in_(ids))
    return [
        {
            "id": frame.id,
            "path": frame.path,
            "index": frame.index,
            "subject": frame.subject and frame.subject.name,
            "width": frame.width,
            "height": frame.height,
            "version": max((stored.revision_id for stored in revisions[frame.id].values()), default=0),
            "labels": {
                eye: {"pupil": pupil_json(label.pupil), "source": label.source, "labeller": label.labeller}
                for eye, label in standing_labels(revisions[frame.id]).items()
            },
            "flags": [{"by": flag.user.name, "comment": flag.comment} for flag in flags if flag.frame_id == frame.id],
            "proposal": {
                "model": models.get(frame.id),
                "eyes": {
                    eye: {"pupil": pupil_json(prediction.pupil), "confidence": prediction.confidence}
                    for eye, prediction in predictions[frame.id].items()
                },
            },
        }
        for frame in frames
    ]
