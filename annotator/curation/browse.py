"""A page of the grid, what its filters can be set to, and how many frames wait for somebody."""

import json
from collections import Counter
from dataclasses import dataclass

from sqlalchemy import String, cast, exists, func, select
from sqlalchemy.orm import Session

from annotator.db.datasets import frames_by_id
from annotator.db.filters import HAS_SEVERAL_SUBJECTS, IN_REVIEW, IS_SUSPECT, Filter
from annotator.db.labels import current_labels, latest_revisions
from annotator.db.predictions import judged_predictions
from annotator.db.review import ReviewState, review_state
from annotator.db.tables import Dataset, Frame, Subject
from annotator.label import Source
from annotator.media.drawing import Overlay, shapes_in, view_of
from ml.pupil import Kind, State

_MOST_SUBJECTS = 2000
_MOST_COMBINATIONS = 5000  # of attributes, up to which they are compared whole
_MOST_VALUES = 30  # of an attribute whose values are offered
_SHOWN_DISAGREEMENT = 0.1  # diameters, from which a prediction is drawn beside a label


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
    duplicates: int
    groups: int
    mixed_groups: int  # of several subjects


@dataclass(frozen=True)
class FrameSummary:
    id: int
    path: str
    index: int
    time: float | None
    state: State | None
    source: Source | None
    labeller: str | None
    reviewed: bool
    confidence: float | None
    disagreement: float | None
    subject: str | None
    errand: ReviewState | None
    twin: int | None  # its group of duplicates
    reason: str | None  # why its label is suspect
    view: tuple[float, float, float]  # the centre and side of its thumbnail
    shapes: list[Overlay]


def choices_in(session: Session, dataset: Dataset) -> Choices:
    has_frames = exists().where(Frame.subject_id == Subject.id)
    subjects = select(Subject.name).where(Subject.dataset_id == dataset.id, has_frames).order_by(Subject.name)
    labellers = select(Frame.labeller).where(Frame.dataset_id == dataset.id).distinct()
    pairs = sorted(_attribute_pairs(session, dataset))
    counts = Counter(name for name, _ in pairs)
    return Choices(
        subjects=list(session.scalars(subjects.limit(_MOST_SUBJECTS))),
        labellers=sorted(filter(None, session.scalars(labellers))),
        attributes=list(counts),
        values=[f"{name}={value}" for name, value in pairs if counts[name] <= _MOST_VALUES],
    )


def _attribute_pairs(session: Session, dataset: Dataset) -> set[tuple[str, str]]:
    """Return every attribute's name with each of its values or, if it has too many to offer, with some of them."""
    in_dataset = Frame.dataset_id == dataset.id, Frame.id > 0
    combinations = select(cast(Frame.attributes, String)).where(*in_dataset).distinct()
    texts = session.scalars(combinations.limit(_MOST_COMBINATIONS)).all()
    pairs = {pair for text in texts for pair in json.loads(text).items()}
    if len(texts) < _MOST_COMBINATIONS:
        return pairs
    # Some attribute, such as a time, differs from frame to frame. Taking each frame's apart is slower, but complete.
    varied = [name for name, count in Counter(name for name, _ in pairs).items() if count > _MOST_VALUES]
    split = func.json_each if session.get_bind().dialect.name == "sqlite" else func.json_each_text
    each = split(Frame.attributes).table_valued("key", "value", joins_implicitly=True)
    rest = select(each.c.key, each.c.value).select_from(Frame).where(*in_dataset, each.c.key.not_in(varied))
    return pairs | {(name, value) for name, value in session.execute(rest.distinct())}


def findings_in(session: Session, dataset: Dataset) -> Findings:
    included = Frame.dataset_id == dataset.id, ~Frame.left_out
    scanned = select(func.count().filter(IS_SUSPECT), func.count()).where(*included, Frame.suspicion.is_not(None))
    suspects, checked = session.execute(scanned).one()
    by_review = (func.count().filter(IN_REVIEW[name]) for name in ("waiting", "approved", "disputed", "sent back"))
    to_check = func.count().filter(Frame.labelled & ~Frame.reviewed)
    unapproved, *reviews = session.execute(select(to_check, *by_review).where(*included)).one()
    groups = select(func.count().label("size"), HAS_SEVERAL_SUBJECTS.label("is_mixed")).group_by(Frame.duplicate_group)
    group = groups.where(*included, Frame.duplicate_group.is_not(None)).having(func.count() > 1).subquery().c
    duplicates = session.execute(select(func.sum(group.size), func.count(), func.count().filter(group.is_mixed))).one()
    return Findings(*(int(count or 0) for count in (suspects, max(unapproved - checked, 0), *reviews, *duplicates)))


def count_frames(session: Session, dataset: Dataset, chosen: Filter) -> int:
    return session.scalar(select(func.count()).select_from(Frame).where(*chosen.conditions(session, dataset))) or 0


def frame_summaries(session: Session, dataset: Dataset, chosen: Filter, start: int, count: int) -> list[FrameSummary]:
    ids = list(session.scalars(chosen.ids(session, dataset).offset(start).limit(count)))
    revisions, proposals, summaries = latest_revisions(session, ids), judged_predictions(session, ids), []
    for frame in frames_by_id(session, ids):
        labels = [label.pupil for label in current_labels(revisions[frame.id]).values()]
        is_shown = not labels or frame.suspect_reason or (frame.disagreement or 0) > _SHOWN_DISAGREEMENT
        predictions = [prediction.pupil for prediction in proposals[frame.id].values()]
        lacks_size = dataset.kind == Kind.EYE and any(label.place() and not label.extent() for label in labels)
        in_view = [*labels, *predictions] if is_shown or lacks_size else labels
        view = view_of(frame.width, frame.height, in_view, dataset.kind)
        summary = FrameSummary(
            *(frame.id, frame.path, frame.index, frame.time, frame.state, frame.source, frame.labeller),
            *(frame.reviewed, frame.confidence, frame.disagreement),
            subject=frame.subject.name if frame.subject else None,
            errand=review_state(frame),
            twin=frame.duplicate_group,
            reason=frame.suspect_reason,
            view=(round(view.x, 2), round(view.y, 2), round(view.side, 2)),
            shapes=shapes_in(view, labels, predictions if is_shown else []),
        )
        summaries.append(summary)
    return summaries
