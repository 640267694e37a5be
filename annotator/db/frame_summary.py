"""What a frame's own row says of its labels, or without any of its proposal, so that lists need look no further."""

import math
import statistics
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from sqlalchemy import bindparam, update
from sqlalchemy.orm import Session

from annotator.db.labels import current_labels, latest_revisions, stored_proposals
from annotator.db.tables import Errand, Frame
from annotator.label import UNTOUCHED, Label
from ml.pupil import EYES, Eye, Kind, Prediction, Pupil, State

_UPDATE = update(Frame).where(Frame.id == bindparam("frame"))
_UPDATE_UNLABELLED = _UPDATE.where(Frame.source.is_(None))


def summary_columns(kind: Kind, labels: Mapping[Eye, Label]) -> dict[str, Any]:
    """Of a face's two labels, one that a person drew speaks for both."""
    said = [label for label in labels.values() if not label.pupil.is_empty]
    first = min(said, key=lambda label: label.source in UNTOUCHED, default=None)
    return _shown([label.pupil for label in said]) | {
        "labelled": len(said) == len(EYES[kind]),
        "source": first and first.source,
        "labeller": first and first.labeller,
        "reviewed": bool(said) and all(label.reviewed for label in said),
        "suspicion": None,  # until the next check
        "disagreement": None,
    }


def renew_summaries(session: Session, kind: Kind, frame_ids: Collection[int]) -> None:
    """Call after adding revisions."""
    latest = latest_revisions(session, frame_ids)
    rows = [{"frame": id_} | summary_columns(kind, current_labels(latest[id_])) for id_ in frame_ids]
    update_frames(session, rows)
    if unfinished := [row["frame"] for row in rows if not row["labelled"]]:
        end_errands(session, unfinished, Errand.SECOND, Errand.DISPUTED)  # Both are about a label that is gone.
    if bare := [row["frame"] for row in rows if not row["source"]]:
        show_proposals(session, {id_: stored.eyes for id_, stored in stored_proposals(session, bare).items()})


def end_errands(session: Session, frame_ids: Collection[int], *errands: Errand) -> None:
    session.connection().execute(
        update(Frame).where(Frame.id.in_(frame_ids), Frame.errand.in_(errands)).values(errand=None)
    )


def show_proposals(session: Session, proposals: Mapping[int, Mapping[Eye, Prediction]]) -> None:
    rows = [
        {"frame": id_, "confidence": min((each.confidence or 0 for each in eyes.values()), default=None)}
        | _shown([each.pupil for each in eyes.values()])
        for id_, eyes in proposals.items()
    ]
    if rows:
        session.connection().execute(_UPDATE_UNLABELLED, rows)


def update_frames(session: Session, rows: Sequence[Mapping[str, Any]]) -> None:
    """Each row has the same columns, and the frame's id as `frame`."""
    if rows:
        session.connection().execute(_UPDATE, rows)


def _shown(pupils: Sequence[Pupil]) -> dict[str, Any]:
    """A face is closed if either eye is; its place and size are the mean of its eyes'."""
    states = {pupil.state for pupil in pupils}
    extents = [pupil.extent() for pupil in pupils]
    places = [place for pupil, e in zip(pupils, extents, strict=True) if (place := pupil.centre or (e and e.centre))]
    sizes = [2 * math.sqrt(extent.rx * extent.ry) for extent in extents if extent]
    return {
        "state": next((state for state in (State.CLOSED, State.HIDDEN, State.OPEN) if state in states), None),
        "x": statistics.fmean([place.x for place in places]) if places else None,
        "y": statistics.fmean([place.y for place in places]) if places else None,
        "size": statistics.fmean(sizes) if sizes else None,
    }
