"""Reads labels and predictions, and is the one way to write a label."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import Integer, bindparam, insert, select
from sqlalchemy.orm import Session

from annotator.db.frames import show_proposals, summary_columns, update_frames
from annotator.db.review import ReviewEvent, apply_event
from annotator.db.tables import Dataset, Revision, StoredPrediction, User, now
from annotator.db.teacher_ranks import keep_ranks_of_unchanged, places_a_pupil, teacher_rank
from annotator.label import Label, are_all_eyes
from ml.pupil import Ellipse, Eye, Kind, Point, Polygon, Prediction, Pupil, parts_from

ELLIPSE_COLUMNS = ("cx", "cy", "rx", "ry", "angle")
# The queries behind every key press are built once: building one costs more than running it.
FRAME_IDS = bindparam("frames", type_=Integer, expanding=True)
REVISIONS = (
    select(*(column for column in Revision.__table__.columns if column.key != "proposal"), User.name)
    .outerjoin(User)
    .where(Revision.frame_id.in_(FRAME_IDS))
    .order_by(Revision.id)
)
_HISTORY = REVISIONS.where(~Revision.in_conflict)
_PREDICTIONS = select(StoredPrediction.__table__).where(StoredPrediction.frame_id.in_(FRAME_IDS))
_INSERT = insert(Revision)


class NewRevision(NamedTuple):
    frame_id: int
    eye: Eye
    label: Label  # An empty one withdraws the eye's label.
    user_id: int | None = None
    save_id: str | None = None
    seconds: float | None = None
    proposal: dict[str, Any] | None = None
    in_conflict: bool = False
    created_at: datetime | None = None  # by default now
    is_opinion: bool = False  # Such a revision is also `in_conflict`.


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


def add_revisions(session: Session, dataset: Dataset, revisions: Sequence[NewRevision]) -> None:
    """Store revisions, from old to new, and renew their frames' summaries and review states.

    Give up to a few thousand at a time, having locked their frames. Nothing else may insert a `Revision`.
    """
    rows, changed = [], defaultdict[int, dict[Eye, Label]](dict)
    ranks = defaultdict[int, dict[Eye, float]](dict)
    for revision in revisions:
        row, created_at = revision._asdict(), revision.created_at or now()
        row |= label_columns(row.pop("label"))
        rows.append(row | {"dataset_id": dataset.id, "created_at": created_at})
        if not revision.in_conflict:
            changed[revision.frame_id][revision.eye] = revision.label
            ranks[revision.frame_id][revision.eye] = teacher_rank(revision.label, revision.proposal, created_at)
    if rows:
        session.connection().execute(_INSERT, rows)
        _renew_summaries(session, changed, ranks if dataset.kind == Kind.EYE else {})


def _renew_summaries(
    session: Session, changed: Mapping[int, dict[Eye, Label]], ranks: Mapping[int, dict[Eye, float]]
) -> None:
    labels = dict(changed)
    if partly_known := [frame_id for frame_id, eyes in changed.items() if not are_all_eyes(eyes)]:
        latest = latest_revisions(session, partly_known)
        labels |= {frame_id: current_labels(latest[frame_id]) for frame_id in partly_known}
    rows: list[dict[str, Any]] = []
    for frame_id, eyes in labels.items():
        teaches = frame_id in ranks and any(places_a_pupil(label.pupil) for label in eyes.values())
        rank = min(ranks[frame_id].values()) if teaches else None
        rows.append({"frame": frame_id, "teacher_rank": rank} | summary_columns(eyes))
    keep_ranks_of_unchanged(session, rows)
    update_frames(session, rows)
    apply_event(session, ReviewEvent.LABEL_WITHDRAWN, [row["frame"] for row in rows if not row["labelled"]])
    if bare := [row["frame"] for row in rows if not row["source"]]:
        show_proposals(session, {frame_id: stored.eyes for frame_id, stored in stored_proposals(session, bare).items()})


def revision_history(session: Session, frame_ids: Iterable[int]) -> defaultdict[int, dict[Eye, list[StoredLabel]]]:
    """Return each eye's revisions that are not in conflict, from old to new, withdrawals included."""
    history: defaultdict[int, dict[Eye, list[StoredLabel]]] = defaultdict(dict)
    for row in session.connection().execute(_HISTORY, {"frames": list(frame_ids)}):
        history[row.frame_id].setdefault(row.eye, []).append(stored_label(row))
    return history


def stored_label(row: Any) -> StoredLabel:
    """Read a row of `REVISIONS`."""
    return StoredLabel(label_in(row), row.id, row.save_id, row.name, row.created_at)


def latest_revisions(session: Session, frame_ids: Iterable[int]) -> defaultdict[int, dict[Eye, StoredLabel]]:
    latest: defaultdict[int, dict[Eye, StoredLabel]] = defaultdict(dict)
    for frame_id, eyes in revision_history(session, frame_ids).items():
        latest[frame_id] = {eye: revisions[-1] for eye, revisions in eyes.items()}
    return latest


def current_labels(revisions: dict[Eye, StoredLabel]) -> dict[Eye, Label]:
    return {eye: stored.label for eye, stored in revisions.items() if not stored.label.pupil.is_empty}


def stored_proposals(session: Session, frame_ids: Iterable[int]) -> defaultdict[int, StoredProposal]:
    found: defaultdict[int, StoredProposal] = defaultdict(StoredProposal)
    for row in session.connection().execute(_PREDICTIONS, {"frames": list(frame_ids)}):
        found[row.frame_id].eyes[row.eye] = Prediction(pupil_in(row), row.confidence, row.state_chance)
        found[row.frame_id].model_id = row.model_id
    return found


def pupil_columns(pupil: Pupil) -> dict[str, Any]:
    x, y = pupil.centre or (None, None)
    ellipse = {name: getattr(pupil.ellipse, name, None) for name in ELLIPSE_COLUMNS}
    contour = pupil.contour.packed if pupil.contour else None
    named = {name: shape.numbers() for name, shape in pupil.named_parts().items()}
    return {"state": pupil.state, "x": x, "y": y, **ellipse, "contour": contour, "parts": named or None}


def label_columns(label: Label) -> dict[str, Any]:
    return pupil_columns(label.pupil) | {"source": label.source, "labeller": label.labeller, "reviewed": label.reviewed}


def pupil_in(row: Any) -> Pupil:
    centre = None if row.x is None else Point(row.x, row.y)
    ellipse = None if row.rx is None else Ellipse(row.cx, row.cy, row.rx, row.ry, row.angle)
    contour = None if row.contour is None else Polygon(row.contour)
    return Pupil(row.state, centre, ellipse, contour, **parts_from(row.parts))


def label_in(row: Any) -> Label:
    return Label(pupil_in(row), row.source, row.labeller, row.reviewed)
