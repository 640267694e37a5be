"""Going back: to any revision of a frame, or to before one person's work. Each adds a revision, and loses none."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from datetime import datetime

from sqlalchemy import insert, select
from sqlalchemy.orm import Session

from annotator.db.frame_summary import end_errands, renew_summaries
from annotator.db.labels import StoredLabel, label_columns, pupil_in, revision_history
from annotator.db.tables import Dataset, Errand, Frame, Revision, User
from annotator.errors import NotFoundError
from annotator.label import WITHDRAWN, Label
from ml.pupil import Eye

# From an eye's history to its next label, if it is to have one.
Rewrite = Callable[[Sequence[StoredLabel]], Label | None]


def all_revisions(session: Session, frame: Frame) -> list[tuple[Revision, Label, str | None]]:
    """The newest first, conflicts and second opinions included, each with who caused it."""
    query = (
        select(Revision, User.name).outerjoin(User).where(Revision.frame_id == frame.id).order_by(Revision.id.desc())
    )
    return [(each, _label(each), name) for each, name in session.execute(query)]


def rewrite(
    session: Session, dataset: Dataset, user: User, frame_ids: Collection[int], save_id: str, next_label: Rewrite
) -> int:
    """Returns how many frames changed. Doing it again under the same `save_id` changes none."""
    session.execute(select(Frame.id).where(Frame.id.in_(frame_ids)).order_by(Frame.id).with_for_update()).all()
    labels = {
        (frame_id, eye): label
        for frame_id, eyes in revision_history(session, frame_ids).items()
        for eye, history in eyes.items()
        if all(stored.save_id != save_id for stored in history) and (label := next_label(history))
    }
    return _add(session, dataset, user, labels, save_id)


def go_back(session: Session, dataset: Dataset, user: User, frame: Frame, revision_id: int) -> None:
    session.execute(select(Frame.id).where(Frame.id == frame.id).with_for_update()).all()
    if not (old := session.get(Revision, revision_id)) or old.frame_id != frame.id:
        raise NotFoundError(f"This frame has no revision {revision_id}.")
    _add(session, dataset, user, {(frame.id, old.eye): _label(old)}, None)
    end_errands(session, [frame.id], Errand.DISPUTED)


def approved(history: Sequence[StoredLabel]) -> Label | None:
    label = history[-1].label
    return None if label.reviewed or label.pupil.is_empty else replace(label, reviewed=True)


def before(save_id: str) -> Rewrite:
    """Undoes that save, unless the eye has another label by now."""

    def next_label(history: Sequence[StoredLabel]) -> Label | None:
        for place, each in enumerate(history):
            if each.save_id == save_id and each.label == history[-1].label:
                return history[place - 1].label if place else WITHDRAWN
        return None

    return next_label


def without_work_of(name: str, start: datetime, end: datetime) -> Rewrite:
    """A later approval of such a label, or a return to it, goes with it."""

    def next_label(history: Sequence[StoredLabel]) -> Label | None:
        made = [
            each for each in history if start <= each.created_at <= end and (each.user or each.label.labeller) == name
        ]
        earlier = {each.label.pupil for each in history[: history.index(made[0])]} if made else set()
        own = {each.label.pupil for each in made if each.label.labeller == name} - earlier
        kept = [
            each
            for each in _not_gone_back_on(history, made)
            if each not in made and not (each.label.labeller == name and each.label.pupil in own)
        ]
        label = kept[-1].label if kept else WITHDRAWN
        return None if label == history[-1].label else label

    return next_label


def _not_gone_back_on(history: Sequence[StoredLabel], ignored: Sequence[StoredLabel]) -> list[StoredLabel]:
    """A return to an earlier label, or to none, ends what came between, unless that return is `ignored`."""
    line: list[StoredLabel] = []
    for each in history:
        places = [place for place, earlier in enumerate(line) if earlier.label == each.label]
        if each not in ignored and (places or each.label.pupil.is_empty):
            del line[places[-1] if places else 0 :]
        line.append(each)
    return line


def _add(
    session: Session, dataset: Dataset, user: User, labels: dict[tuple[int, Eye], Label], save_id: str | None
) -> int:
    shared = {"dataset_id": dataset.id, "user_id": user.id, "save_id": save_id}
    if rows := [shared | {"frame_id": id_, "eye": eye} | label_columns(label) for (id_, eye), label in labels.items()]:
        session.connection().execute(insert(Revision), rows)
    renew_summaries(session, dataset.kind, changed := {id_ for id_, _ in labels})
    return len(changed)


def _label(revision: Revision) -> Label:
    return Label(pupil_in(revision), revision.source, revision.labeller, revision.reviewed)
