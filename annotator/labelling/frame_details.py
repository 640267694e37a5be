"""Everything that the screen needs to know about a frame, its pixels apart."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import not_
from typing import Annotated, Self

from pydantic import Field
from sqlalchemy.orm import Session

from annotator.db.labels import current_labels, latest_revisions, stored_proposals
from annotator.db.predictions import judged_predictions
from annotator.db.regions import regions_of
from annotator.db.review import ReviewState, review_state
from annotator.db.tables import Dataset, Frame
from annotator.db.teachers import Teachers
from annotator.errors import UserError
from annotator.label import Label
from annotator.labelling.flags import Comment, comments_on
from annotator.labelling.opinions import SecondOpinion, hides_proposal, second_opinion
from annotator.labelling.schemas import ProposedEye, ShownProposal
from annotator.models.history import current_model
from annotator.models.proposals import is_due, propose_now
from annotator.workspace import Workspace
from ml.geometry.regions import CropRegion, by_eye
from ml.pupil import Eye, Kind, Prediction

_BATCH = 8  # close-ups, which take little longer to predict together than one does


@dataclass(frozen=True)
class OpenFlag:
    by: str
    comment: str


@dataclass(frozen=True)
class FrameDetail:
    id: int
    path: str
    index: int
    time: float | None
    width: int
    height: int
    subject: str | None
    version: int  # the id of its newest revision
    labels: dict[Eye, Label]
    flags: list[OpenFlag]
    comments: list[Comment]  # the whole exchange
    proposal: ShownProposal
    proposal_key: int | None  # another once other labels or regions have changed the proposal
    regions: dict[Eye, CropRegion]  # left, top, width and height. A face's one region is that of the eye "only".
    blind: bool
    errand: ReviewState | None
    aside: bool  # It has no place in the queue's order.
    doubt: str | None  # why its label is suspect
    other: SecondOpinion | None  # in a dispute
    judged: ShownProposal | None = None  # the answer that its label was compared with, if that is not the proposal
    second: Annotated[bool, Field(exclude_if=not_)] = False

    def for_second_opinion(self) -> Self:
        """Show it as if nobody had labelled it, if it awaits a second opinion."""
        if self.errand != "second":
            return self
        return replace(self, labels={}, flags=[], comments=[], doubt=None, judged=None, second=True)


def details_with_proposals(
    workspace: Workspace,
    dataset: Dataset,
    frames: Sequence[Frame],
    upcoming: Callable[[Session, int], Sequence[Frame]] | None = None,
) -> list[FrameDetail]:
    """Describe frames, after proposing for those whose proposal is out of date: they cannot wait for the worker.

    `upcoming` gives so many of the queue's frames, these first, so that one batch serves the next requests too.
    """
    with workspace.database.reading() as session:
        model, teachers = current_model(session, dataset), Teachers(session, dataset)
        if not any(is_due(frame, model, teachers) for frame in frames):
            return frame_details(session, dataset, frames)
        has_room = dataset.kind == Kind.EYE and len(frames) < _BATCH
        more = upcoming(session, _BATCH) if upcoming and has_room else []
        due = {frame.id: frame for frame in (*more, *frames) if is_due(frame, model, teachers)}
    try:
        propose_now(workspace, dataset, model, list(due.values()))
    except UserError as error:  # Labelling by hand goes on without a model.
        logging.getLogger(__name__).warning("No proposals: %s", error)
    with workspace.database.reading() as session:
        return frame_details(session, dataset, frames)


def frame_details(session: Session, dataset: Dataset, frames: Sequence[Frame]) -> list[FrameDetail]:
    ids = [frame.id for frame in frames]
    revisions, proposals = latest_revisions(session, ids), stored_proposals(session, ids)
    comments, details = comments_on(session, ids), []
    judged_ids = [frame.id for frame in frames if frame.labelled and frame.judged_by]
    judged = judged_predictions(session, judged_ids) if judged_ids else {}
    for frame in frames:
        blind, proposal = hides_proposal(dataset, frame), proposals[frame.id]
        eyes, judged_eyes = shown_eyes({} if blind else proposal.eyes), shown_eyes(judged.get(frame.id, {}))
        detail = FrameDetail(
            *(frame.id, frame.path, frame.index, frame.time, frame.width, frame.height),
            subject=frame.subject.name if frame.subject else None,
            version=max((stored.revision_id for stored in revisions[frame.id].values()), default=0),
            labels=current_labels(revisions[frame.id]),
            flags=[OpenFlag(each.by, each.comment) for each in comments[frame.id] if each.is_open],
            comments=comments[frame.id],
            proposal=ShownProposal(proposal.model_id, eyes),
            proposal_key=frame.proposal_key,
            regions=by_eye(regions_of(dataset, frame)),
            blind=blind,
            errand=review_state(frame),
            aside=bool(review_state(frame) or frame.assignee_id),
            doubt=frame.suspect_reason,
            other=second_opinion(session, frame.id) if review_state(frame) == "disputed" else None,
            judged=ShownProposal(None, judged_eyes) if judged_eyes and judged_eyes != eyes else None,
        )
        details.append(detail)
    return details


def shown_eyes(predictions: Mapping[Eye, Prediction]) -> dict[Eye, ProposedEye]:
    return {eye: ProposedEye(each.pupil, each.confidence) for eye, each in predictions.items()}
