"""Between pupils and the rows of labels and predictions."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from sqlalchemy import Integer, bindparam, select
from sqlalchemy.orm import Session

from annotator.db.tables import Revision, StoredPrediction, User
from annotator.label import Label
from ml.pupil import NAMED_PARTS, Eye, Prediction, Pupil, parts_from
from ml.shapes import Ellipse, Point, Polygon

ELLIPSE_COLUMNS = ("cx", "cy", "rx", "ry", "angle")
# The queries behind every key press are built once: building one costs more than running it.
FRAME_IDS = bindparam("frames", type_=Integer, expanding=True)
_HISTORY = (
    select(*(column for column in Revision.__table__.columns if column.key != "proposal"), User.name)
    .outerjoin(User)
    .where(Revision.frame_id.in_(FRAME_IDS), ~Revision.in_conflict)
    .order_by(Revision.id)
)
_PREDICTIONS = select(StoredPrediction.__table__).where(StoredPrediction.frame_id.in_(FRAME_IDS))


@dataclass(frozen=True, slots=True)
class StoredLabel:
    label: Label
    revision_id: int
    save_id: str | None
    user: str | None  # who caused it; the label names who made it
    created_at: datetime


@dataclass(slots=True)
class StoredProposal:
    eyes: dict[Eye, Prediction] = field(default_factory=dict)
    model_id: int | None = None


def pupil_columns(pupil: Pupil) -> dict[str, Any]:
    x, y = pupil.centre or (None, None)
    ellipse = {name: pupil.ellipse and getattr(pupil.ellipse, name) for name in ELLIPSE_COLUMNS}
    named = {name: shape.numbers() for name in NAMED_PARTS if (shape := getattr(pupil, name))}
    contour = pupil.contour and pupil.contour.packed
    return {"state": pupil.state, "x": x, "y": y, **ellipse, "contour": contour, "parts": named or None}


def label_columns(label: Label) -> dict[str, Any]:
    return pupil_columns(label.pupil) | {"source": label.source, "labeller": label.labeller, "reviewed": label.reviewed}


def revision_history(session: Session, frame_ids: Iterable[int]) -> defaultdict[int, dict[Eye, list[StoredLabel]]]:
    """Each eye's revisions that are not in conflict, from old to new, withdrawals included."""
    history: defaultdict[int, dict[Eye, list[StoredLabel]]] = defaultdict(dict)
    for row in session.connection().execute(_HISTORY, {"frames": list(frame_ids)}):
        label = Label(pupil_in(row), row.source, row.labeller, row.reviewed)
        history[row.frame_id].setdefault(row.eye, []).append(
            StoredLabel(label, row.id, row.save_id, row.name, row.created_at)
        )
    return history


def latest_revisions(session: Session, frame_ids: Iterable[int]) -> defaultdict[int, dict[Eye, StoredLabel]]:
    history = revision_history(session, frame_ids)
    return defaultdict(dict, {frame: {eye: each[-1] for eye, each in eyes.items()} for frame, eyes in history.items()})


def current_labels(revisions: dict[Eye, StoredLabel]) -> dict[Eye, Label]:
    return {eye: stored.label for eye, stored in revisions.items() if not stored.label.pupil.is_empty}


def stored_proposals(session: Session, frame_ids: Iterable[int]) -> defaultdict[int, StoredProposal]:
    found: defaultdict[int, StoredProposal] = defaultdict(StoredProposal)
    for row in session.connection().execute(_PREDICTIONS, {"frames": list(frame_ids)}):
        found[row.frame_id].eyes[row.eye] = Prediction(pupil_in(row), row.confidence, row.state_chance)
        found[row.frame_id].model_id = row.model_id
    return found


def pupil_in(row: Any) -> Pupil:
    return Pupil(
        row.state,
        None if row.x is None else Point(row.x, row.y),
        None if row.rx is None else Ellipse(row.cx, row.cy, row.rx, row.ry, row.angle),
        None if row.contour is None else Polygon(row.contour),
        **parts_from(row.parts),
    )
