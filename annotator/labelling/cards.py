"""Everything that the screen needs to know about a frame, its pixels apart."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

from sqlalchemy.orm import Session

from annotator.errors import UserError
from annotator.labelling.flags import flags_on
from annotator.labelling.messages import pupil_json
from annotator.learning.models import current_model
from annotator.learning.proposals import is_due, propose_now
from annotator.records.pupils import latest_revisions, standing_labels, stored_proposals
from annotator.records.tables import Dataset, Frame
from annotator.workspace import Workspace
from ml.pupil import Kind

Card = dict[str, Any]
_WORTH_A_BATCH = 8


def fresh_cards(workspace: Workspace, dataset: Dataset, find: Callable[[Session, int], Sequence[Frame]]) -> list[Card]:
    """Proposes first if the newest model has not seen these frames, which cannot wait for the worker.

    `find` gives the frames, followed by as many more of those to come as it is asked for.
    """
    with workspace.database.reading() as session:
        frames, model = find(session, 0), current_model(session, dataset)
        if not any(is_due(frame, model) for frame in frames):
            return frame_cards(session, frames)
        coming = find(session, max(0, _WORTH_A_BATCH - len(frames)) if dataset.kind == Kind.EYE else 0)
    try:
        propose_now(workspace, dataset, model, [frame for frame in coming if is_due(frame, model)])
    except UserError as error:  # Labelling by hand goes on without a model.
        logging.warning("No proposals: %s", error)
    with workspace.database.reading() as session:
        return frame_cards(session, frames)


def frame_cards(session: Session, frames: Sequence[Frame]) -> list[Card]:
    ids = [frame.id for frame in frames]
    revisions, proposals = latest_revisions(session, ids), stored_proposals(session, ids)
    flags = flags_on(session, ids)
    return [
        {
            "id": frame.id,
            "path": frame.path,
            "index": frame.index,
            "time": frame.time,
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
                "model": proposals[frame.id].model_id,
                "eyes": {
                    eye: {"pupil": pupil_json(prediction.pupil), "confidence": prediction.confidence}
                    for eye, prediction in proposals[frame.id].eyes.items()
                },
            },
        }
        for frame in frames
    ]
