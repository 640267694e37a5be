"""How far labellers agree with each other, and how far proposals pull them."""

import math
import statistics
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sqlalchemy import exists, select, text
from sqlalchemy.orm import Session

from annotator.curation.tables import Rows
from annotator.db.labels import pupil_in
from annotator.db.tables import Dataset, Revision, User
from annotator.label import Source
from annotator.labelling.schemas import PUPIL_JSON
from ml.parallel import chunks
from ml.quality.agreement import Bias, Opinion, biases, kappa

_MOST_COMPARED = 5000  # eyes, the newest
_USUAL_DIAMETER = 20  # pixels


@dataclass(frozen=True)
class Pull:
    """How far labels lie from the model's proposal, in pixels, where that was shown and where it was hidden."""

    shown: int
    hidden: int
    shown_distance: float | None  # the mean, each capped at a diameter
    hidden_distance: float | None

    @property
    def share(self) -> float | None:
        """The share of the way from where a person would have put the label to the proposal."""
        shown, hidden = self.shown_distance, self.hidden_distance
        return 1 - shown / hidden if hidden and shown is not None else None


@dataclass(frozen=True)
class Agreement:
    pairs: int
    same_state: float | None
    kappa: float | None
    people: dict[str, Bias]
    pull: Pull


def agreement_in(session: Session, dataset: Dataset) -> Agreement:
    pairs = list(_pairs(session, dataset))
    states = Counter((a.pupil.state, b.pupil.state) for a, b in pairs if a.pupil.state and b.pupil.state)
    same = sum(count for (a, b), count in states.items() if a == b) / states.total() if states else None
    return Agreement(len(pairs), same, kappa(states), biases(pairs), _pull(session, dataset))


def agreement_rows(session: Session, dataset: Dataset) -> Rows:
    found = agreement_in(session, dataset)
    yield "labeller", "shared", "error", "bias_x", "bias_y", "bias_diameter", "same_state"
    for name, each in found.people.items():
        values = each.error, each.x, each.y, each.diameter, each.same_state
        yield name, each.shared, *(None if value is None else round(value, 3) for value in values)


def _pairs(session: Session, dataset: Dataset) -> Iterator[tuple[Opinion, Opinion]]:
    """Pair each revision in conflict with the label of its time, which it was made without having seen."""
    frames = select(Revision.frame_id).where(Revision.dataset_id == dataset.id, text("in_conflict = true"))
    query = select(Revision.__table__, User.name).join(User).order_by(Revision.id)
    for ids in chunks(sorted(set(session.scalars(frames.order_by(Revision.id.desc()).limit(_MOST_COMPARED))))):
        current, pairs = {}, {}
        for row in session.execute(query.where(Revision.frame_id.in_(ids))):
            proposal = PUPIL_JSON.validate_python(row.proposal["pupil"]) if row.proposal else None
            key, opinion = (row.frame_id, row.eye), Opinion(row.labeller or row.name, pupil_in(row), proposal)
            if not row.in_conflict:
                current[key] = opinion
            elif (first := current.get(key)) and first.labeller != opinion.labeller:
                pairs[key, opinion.labeller] = first, opinion  # A person's last word counts.
        yield from (pair for pair in pairs.values() if not any(opinion.pupil.is_empty for opinion in pair))


def _pull(session: Session, dataset: Dataset) -> Pull:
    """Measure it on each person's newest labels, which are found without reading those that were imported."""
    in_dataset = Revision.dataset_id == dataset.id
    people = session.scalars(select(User.id).where(exists().where(in_dataset, Revision.user_id == User.id))).all()
    query = select(Revision.x, Revision.y, Revision.proposal).where(in_dataset, Revision.proposal.is_not(None))
    query = query.where(Revision.x.is_not(None), Revision.source != Source.BULK, ~Revision.reviewed)
    newest = query.order_by(Revision.id.desc()).limit(_MOST_COMPARED // max(len(people), 1))
    shown, hidden = list[float](), list[float]()
    for person in people:
        rows: Any = session.execute(newest.where(Revision.user_id == person))
        for x, y, proposal in rows:
            if centre := proposal["pupil"].get("centre"):
                ellipse = proposal["pupil"].get("ellipse")
                cap = ellipse["rx"] + ellipse["ry"] if ellipse else _USUAL_DIAMETER
                (hidden if proposal.get("hidden") else shown).append(min(math.dist((x, y), centre), cap))
    return Pull(len(shown), len(hidden), *(statistics.fmean(each) if each else None for each in (shown, hidden)))
