"""Second opinions: reading them, and what they mean for a frame's review state."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from annotator.db.labels import FRAME_IDS, REVISIONS, StoredLabel, latest_revisions, revision_history, stored_label
from annotator.db.review import ReviewEvent, apply_event
from annotator.db.tables import Dataset, Frame, Revision
from annotator.label import Label
from ml.metrics.matching import are_right
from ml.pupil import Eye, Kind

OpinionHistory = dict[tuple[str | None, Eye], list[StoredLabel]]  # by person and eye, from old to new

_OPINIONS = REVISIONS.where(Revision.is_opinion)
_KIND = select(Dataset.kind).where(Dataset.id == Frame.dataset_id).scalar_subquery().label("kind")
_LABELLED = select(Frame.id, Frame.disputed, Frame.awaits_opinion, _KIND).where(Frame.id.in_(FRAME_IDS), Frame.labelled)


def opinion_history(session: Session, frame_ids: Iterable[int]) -> defaultdict[int, OpinionHistory]:
    history: defaultdict[int, OpinionHistory] = defaultdict(dict)
    for row in session.connection().execute(_OPINIONS, {"frames": list(frame_ids)}):
        history[row.frame_id].setdefault((row.labeller or row.name, row.eye), []).append(stored_label(row))
    return history


def differing_eyes(labels: Mapping[Eye, Label], others: Mapping[Eye, Label], kind: Kind) -> set[Eye]:
    """Return the eyes on which the other labels disagree by more than a person would accept."""
    pupils, other_pupils = ({eye: label.pupil for eye, label in each.items()} for each in (labels, others))
    agreeing = are_right(pupils, other_pupils, on_face=kind == Kind.FACE)
    return {eye for eye, agrees in agreeing.items() if not agrees and eye in others}


def other_labels(session: Session, frame_id: int) -> dict[Eye, Label]:
    """Return the other side of a frame's dispute: a second opinion, or else the label that the present one replaced."""
    history = revision_history(session, [frame_id])[frame_id]
    latest = {eye: revisions[-1] for eye, revisions in history.items()}
    opinions = _standing(opinion_history(session, [frame_id])[frame_id], latest)
    if opinions:
        kind = session.scalars(select(Dataset.kind).join(Frame).where(Frame.id == frame_id)).one()
        return _labels(next((each for each in opinions if _is_unsettled(each, latest, kind)), opinions[0]))
    replaced = {eye: _replaced_label(revisions) for eye, revisions in history.items()}
    return {eye: label for eye, label in replaced.items() if label}


def compare_opinions(session: Session, frame_ids: Collection[int]) -> None:
    """Work out from their revisions whether these frames are disputed, and whether they lack their second opinion."""
    opinions = opinion_history(session, frame_ids)
    frames = session.connection().execute(_LABELLED, {"frames": list(frame_ids)}).all()
    kinds = {frame.id: frame.kind for frame in frames if frame.disputed or frame.id in opinions}
    events: defaultdict[ReviewEvent, list[int]] = defaultdict(list)
    for frame_id, latest in latest_revisions(session, list(kinds)).items():
        if standing := _standing(opinions[frame_id], latest):
            differs = any(_is_unsettled(opinion, latest, kinds[frame_id]) for opinion in standing)
            events[ReviewEvent.OPINION_DIFFERED if differs else ReviewEvent.OPINION_AGREED].append(frame_id)
        elif opinions[frame_id] and not all(stored.label.reviewed for stored in latest.values()):
            events[ReviewEvent.OPINION_WITHDRAWN].append(frame_id)
        else:
            events[ReviewEvent.SETTLED].append(frame_id)
    for event, ids in events.items():
        apply_event(session, event, ids)


def recompare_outdated(session: Session, frame_ids: Collection[int]) -> None:
    """Correct a review state that an undo has put back, where an opinion has come or gone in between."""
    frames = session.connection().execute(_LABELLED, {"frames": list(frame_ids)}).all()
    awaiting = [frame.id for frame in frames if frame.awaits_opinion and not frame.disputed]
    one_sided = [frame.id for frame in frames if frame.disputed and not other_labels(session, frame.id)]
    compare_opinions(session, awaiting + one_sided)


def _standing(history: OpinionHistory, latest: Mapping[Eye, StoredLabel]) -> list[dict[Eye, StoredLabel]]:
    """Return each person's last word, but for those who have withdrawn it or have made the label itself."""
    people: defaultdict[str | None, dict[Eye, StoredLabel]] = defaultdict(dict)
    for (person, eye), revisions in history.items():
        if not revisions[-1].label.pupil.is_empty:
            people[person][eye] = revisions[-1]
    makers = {stored.label.labeller for stored in latest.values()}
    return [opinion for person, opinion in people.items() if makers != {person}]


def _is_unsettled(opinion: Mapping[Eye, StoredLabel], latest: Mapping[Eye, StoredLabel], kind: Kind) -> bool:
    """Tell whether an opinion differs on an eye whose label nobody has approved since."""
    return any(
        not latest[eye].label.reviewed or latest[eye].revision_id < opinion[eye].revision_id
        for eye in differing_eyes(_labels(latest), _labels(opinion), kind)
    )


def _replaced_label(history: Sequence[StoredLabel]) -> Label | None:
    """Return the newest earlier label that differs, and was approved or somebody else's."""
    present = history[-1].label
    earlier = (stored.label for stored in reversed(history) if not stored.label.pupil.is_empty)
    rivals = (label for label in earlier if label.reviewed or label.labeller != present.labeller)
    return next((label for label in rivals if label.pupil != present.pupil), None)


def _labels(revisions: Mapping[Eye, StoredLabel]) -> dict[Eye, Label]:
    return {eye: stored.label for eye, stored in revisions.items()}
