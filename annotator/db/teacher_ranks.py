"""How much a label has to say about the other frames of its rig. The lower its rank, the more.

Corrections come first, the newest before the others. Then come labels that were made without a proposal, such as
imported ones, and last those that confirm a proposal, the oldest first. So a confirmation seldom changes the order.
"""

import math
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from annotator.db.tables import Frame
from annotator.label import UNTOUCHED, Label
from ml.pupil import Ellipse, Pupil, State

WITHOUT_PROPOSAL = 0.0
_EPOCH = datetime(1970, 1, 1)  # Stored times have no zone.
_OTHER_SIZE = 1.5  # a ratio of diameters
_OTHER_PLACE = 0.5  # diameters
_RANKED = select(Frame.id, Frame.teacher_rank, Frame.x, Frame.y, Frame.size).where(
    Frame.id.in_(bindparam("frames", expanding=True)), Frame.teacher_rank.is_not(None)
)


def teacher_rank(label: Label, proposal: Mapping[str, Any] | None, created_at: datetime) -> float:
    """Rank a label by the proposal that was on screen, as its revision keeps that."""
    seconds = (created_at - _EPOCH).total_seconds()
    if label.source in UNTOUCHED or not places_a_pupil(label.pupil):
        return seconds
    if not proposal:
        return WITHOUT_PROPOSAL
    return -seconds if _contradicts(label.pupil, proposal.get("pupil") or {}) else seconds


def keep_ranks_of_unchanged(session: Session, summaries: Sequence[dict[str, Any]]) -> None:
    """Put the stored rank into each new summary whose pupil is as it was, as when a label is only approved."""
    if teaching := {row["frame"]: row for row in summaries if row["teacher_rank"] is not None}:
        for frame_id, rank, *pupil in session.connection().execute(_RANKED, {"frames": list(teaching)}):
            if pupil == [teaching[frame_id][column] for column in ("x", "y", "size")]:
                teaching[frame_id]["teacher_rank"] = rank


def places_a_pupil(pupil: Pupil) -> bool:
    return pupil.state in (State.OPEN, None) and pupil.place() is not None


def _contradicts(pupil: Pupil, proposed: Mapping[str, Any]) -> bool:
    """Tell whether the model had taken something else for the pupil. A prior cannot mend a smaller error."""
    if not proposed.get("ellipse"):
        return True
    theirs = Ellipse(**proposed["ellipse"])
    diameter = (pupil.extent() or theirs).diameter
    is_elsewhere = theirs.centre.distance(pupil.place() or theirs.centre) > _OTHER_PLACE * diameter
    return is_elsewhere or abs(math.log(theirs.diameter / diameter)) > math.log(_OTHER_SIZE)
