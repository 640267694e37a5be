"""A page of the grid, what its filters can be set to, and how many frames wait for somebody."""

import json
from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import String, cast, func, select
from sqlalchemy.orm import Session

from annotator.db.filters import IN_REVIEW, IS_SUSPECT, Filter
from annotator.db.labels import current_labels, latest_revisions, stored_proposals
from annotator.db.tables import Dataset, Frame, Subject
from annotator.media.drawing import shapes_in, view_of

_MOST_VALUES = 30  # of an attribute whose values are offered
_ON_A_TILE = (
    *("id", "path", "index", "time", "state", "source", "labeller", "reviewed"),
    *("errand", "confidence", "disagreement"),
)


@dataclass(frozen=True)
class Choices:
    subjects: list[str]
    labellers: list[str]
    attributes: list[str]  # their names
    values: list[str]  # NAME=VALUE


@dataclass(frozen=True)
class Findings:
    suspects: int
    unchecked: int
    waiting: int  # for review
    approved: int
    disputed: int
    sent_back: int
    twins: int
    groups: int
    mixed_groups: int  # of several subjects


def choices_in(session: Session, dataset: Dataset) -> Choices:
    subjects = select(Subject.name).where(Subject.dataset_id == dataset.id).order_by(Subject.name).limit(2000)
    query = select(Frame.labeller, cast(Frame.attributes, String)).where(Frame.dataset_id == dataset.id, Frame.id > 0)
    rows = session.execute(query.distinct().limit(5000)).all()
    pairs = sorted({pair for _, text in rows for pair in json.loads(text).items()})
    counts = Counter(name for name, _ in pairs)
    values = [f"{name}={value}" for name, value in pairs if counts[name] <= _MOST_VALUES]
    return Choices(list(session.scalars(subjects)), sorted({name for name, _ in rows if name}), list(counts), values)


def findings_in(session: Session, dataset: Dataset) -> Findings:
    here = Frame.dataset_id == dataset.id, ~Frame.left_out
    sorts = (func.count().filter(IN_REVIEW[each]) for each in ("waiting", "approved", "disputed", "sent back"))
    suspects, checked = session.execute(
        select(func.count().filter(IS_SUSPECT), func.count()).where(*here, Frame.suspicion.is_not(None))
    ).one()
    to_check = func.count().filter(Frame.labelled & ~Frame.reviewed)
    labels, *reviews = session.execute(select(to_check, *sorts).where(*here)).one()
    counts = suspects, max(labels - checked, 0), *reviews
    is_mixed = func.min(Frame.subject_id) < func.max(Frame.subject_id)
    groups = select(func.count().label("size"), is_mixed.label("is_mixed")).where(
        *here, Frame.duplicate_group.is_not(None)
    )
    each = groups.group_by(Frame.duplicate_group).subquery().c
    twins = session.execute(select(func.sum(each.size), func.count(), func.count().filter(each.is_mixed))).one()
    return Findings(*(int(count or 0) for count in (*counts, *twins)))


def count_frames(session: Session, dataset: Dataset, chosen: Filter) -> int:
    return session.scalar(select(func.count()).select_from(Frame).where(*chosen.conditions(session, dataset))) or 0


def frames_by_id(session: Session, ids: list[int]) -> list[Frame]:
    """In that order."""
    found = {frame.id: frame for frame in session.scalars(select(Frame).where(Frame.id.in_(ids)))}
    return [found[id_] for id_ in ids]


def tiles(session: Session, dataset: Dataset, chosen: Filter, start: int, count: int) -> list[dict[str, Any]]:
    ids = list(session.scalars(chosen.ids(session, dataset).offset(start).limit(count)))
    revisions, proposals, found = latest_revisions(session, ids), stored_proposals(session, ids), []
    for frame in frames_by_id(session, ids):
        labels = [label.pupil for label in current_labels(revisions[frame.id]).values()]
        # Beside a label, the model's answer is shown only where it says something else.
        is_shown = not labels or bool(frame.suspect_reason) or (frame.disagreement or 0) > 0.1
        guesses = [each.pupil for each in proposals[frame.id].eyes.values()] * is_shown
        view = view_of(frame.width, frame.height, [*labels, *guesses])
        found.append(
            {name: getattr(frame, name) for name in _ON_A_TILE}
            | {
                "subject": frame.subject and frame.subject.name,
                "view": [round(each, 2) for each in (view.x, view.y, view.side)],
                "twin": frame.duplicate_group,
                "reason": frame.suspect_reason,
                "shapes": list(map(asdict, shapes_in(view, labels, guesses))),
            }
        )
    return found
