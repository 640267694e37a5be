"""How far labellers agree with each other, and how far proposals pull them."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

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


@dataclass(frozen=True)
class Pull:
    """How far labels lie from the model's proposal, in pixels, where that was shown and where it was hidden."""

    shown: int
    hidden: int
    shown_distance: float | None  # the mean, each capped at a diameter or 20 pixels
    hidden_distance: float | None

    @property
    def share(self) -> float | None:
        """Of the way from where a person would have put the label to the proposal."""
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
    """A revision in conflict was made without having seen the one that stood, as a second opinion is."""
    aside = select(Revision.frame_id).where(Revision.dataset_id == dataset.id, text("in_conflict = true"))
    for some in chunks(sorted(set(session.scalars(aside.order_by(Revision.id.desc()).limit(_MOST_COMPARED))))):
        query = (
            select(Revision.__table__, User.name).join(User).where(Revision.frame_id.in_(some)).order_by(Revision.id)
        )
        standing, pairs = {}, {}
        for row in session.execute(query):
            guess = row.proposal and PUPIL_JSON.validate_python(row.proposal["pupil"])
            key, opinion = (row.frame_id, row.eye), Opinion(row.labeller or row.name, pupil_in(row), guess or None)
            if not row.in_conflict:
                standing[key] = opinion
            elif (first := standing.get(key)) and first.who != opinion.who:
                pairs[key, opinion.who] = first, opinion  # A person's last word counts.
        yield from (pair for pair in pairs.values() if not any(each.pupil.is_empty for each in pair))


def _pull(session: Session, dataset: Dataset) -> Pull:
    """Over each person's newest labels, which are found without reading those that were imported."""
    here = Revision.dataset_id == dataset.id
    people = session.scalars(select(User.id).where(exists().where(here, Revision.user_id == User.id))).all()
    query = select(Revision.x, Revision.y, Revision.proposal).where(
        here,
        Revision.proposal.is_not(None),
        Revision.x.is_not(None),
        Revision.source != Source.BULK,
        ~Revision.reviewed,
    )
    newest = query.order_by(Revision.id.desc()).limit(_MOST_COMPARED // max(len(people), 1))
    distances: defaultdict[bool, list[float]] = defaultdict(list)
    for x, y, proposal in (row for id_ in people for row in session.execute(newest.where(Revision.user_id == id_))):
        if proposal and x is not None and y is not None and (centre := proposal["pupil"].get("centre")):
            ellipse = proposal["pupil"].get("ellipse")
            distances[proposal.get("hidden", False)].append(
                min(math.dist((x, y), centre), ellipse["rx"] + ellipse["ry"] if ellipse else 20)
            )
    means = [statistics.fmean(distances[hidden]) if distances[hidden] else None for hidden in (False, True)]
    return Pull(len(distances[False]), len(distances[True]), *means)
