"""Everything that the screen needs to know about a frame, its pixels apart."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

from sqlalchemy.orm import Session

from annotator.db.labels import current_labels, latest_revisions, stored_proposals
from annotator.db.tables import Dataset, Errand, Frame
from annotator.errors import UserError
from annotator.labelling.flags import flags_on
from annotator.labelling.sampling import is_blind, other_opinion
from annotator.labelling.schemas import pupil_json
from annotator.models.history import current_model
from annotator.models.proposals import is_due, propose_now
from annotator.workspace import Workspace
from ml.pupil import Kind

FrameDetail = dict[str, Any]
_WORTH_A_BATCH = 8


def details_with_proposals(
    workspace: Workspace,
    dataset: Dataset,
    frames: Sequence[Frame],
    coming: Callable[[Session, int], Sequence[Frame]] | None = None,
) -> list[FrameDetail]:
    """Proposes first if the newest model has not seen these frames, which cannot wait for the worker.

    `coming` gives so many of the queue's frames, these first, so that one batch serves the next requests too.
    """
    with workspace.database.reading() as session:
        model = current_model(session, dataset)
        if not any(is_due(frame, model) for frame in frames):
            return frame_details(session, dataset, frames)
        has_room = dataset.kind == Kind.EYE and len(frames) < _WORTH_A_BATCH
        more = coming(session, _WORTH_A_BATCH) if coming and has_room else []
    try:
        due = {frame.id: frame for frame in (*frames, *more) if is_due(frame, model)}
        propose_now(workspace, dataset, model, list(due.values()))
    except UserError as error:  # Labelling by hand goes on without a model.
        logging.getLogger(__name__).warning("No proposals: %s", error)
    with workspace.database.reading() as session:
        return frame_details(session, dataset, frames)


def frame_details(session: Session, dataset: Dataset, frames: Sequence[Frame]) -> list[FrameDetail]:
    ids = [frame.id for frame in frames]
    revisions, proposals = latest_revisions(session, ids), stored_proposals(session, ids)
    flags = flags_on(session, ids)
    cards = []
    for frame in frames:
        blind = (
            is_blind(dataset, frame.shuffle_key)
            and frame.errand != Errand.DISPUTED
            and (not frame.labelled or frame.errand == Errand.SECOND)
        )
        proposed = {} if blind else proposals[frame.id].eyes
        cards.append(
            {name: getattr(frame, name) for name in ("id", "path", "index", "time", "width", "height", "errand")}
            | {
                "subject": frame.subject and frame.subject.name,
                "version": max((stored.revision_id for stored in revisions[frame.id].values()), default=0),
                "labels": {
                    eye: {
                        "pupil": pupil_json(label.pupil),
                        "source": label.source,
                        "labeller": label.labeller,
                        "reviewed": label.reviewed,
                    }
                    for eye, label in current_labels(revisions[frame.id]).items()
                },
                "flags": [{"by": by, "comment": comment} for id_, by, comment in flags if id_ == frame.id],
                "proposal": {
                    "model": proposals[frame.id].model_id,
                    "eyes": {
                        eye: {"pupil": pupil_json(each.pupil), "confidence": each.confidence}
                        for eye, each in proposed.items()
                    },
                },
                "blind": blind,
                "aside": bool(frame.errand or frame.assignee_id),  # It has no place in the queue's order.
                "doubt": frame.suspect_reason,
                "other": _other_opinion(session, frame) if frame.errand == Errand.DISPUTED else None,
            }
        )
    return cards


def for_second_opinion(card: FrameDetail) -> FrameDetail:
    """As if nobody had labelled it."""
    return (
        card | {"labels": {}, "flags": [], "doubt": None, "second": True} if card["errand"] == Errand.SECOND else card
    )


def _other_opinion(session: Session, frame: Frame) -> dict[str, Any]:
    by, eyes = other_opinion(session, frame.id)
    return {"by": by, "eyes": {eye: pupil_json(pupil) for eye, pupil in eyes.items()}}
