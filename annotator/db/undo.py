"""Undoes what a save or an edit did: to labels, opinions, flags and review states."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from sqlalchemy.orm import Session

from annotator.db.flags import reopen_flags, requeue_sent_back
from annotator.db.labels import StoredLabel
from annotator.db.opinions import recompare_outdated
from annotator.db.review import revert_changes
from annotator.label import WITHDRAWN, Label

Key = TypeVar("Key")


def labels_before(histories: Mapping[Key, Sequence[StoredLabel]], save_id: str) -> dict[Key, Label]:
    """Return, from each history that has a revision of that save, the label that it replaced."""
    return {
        key: history[position - 1].label if position else WITHDRAWN
        for key, history in histories.items()
        for position, stored in enumerate(history)
        if stored.save_id == save_id
    }


def stands(history: Sequence[StoredLabel], save_id: str) -> bool:
    """Tell whether the label is still the one that this save gave."""
    return any(stored.save_id == save_id and stored.label == history[-1].label for stored in history)


def as_opinion_of(person: str | None, label: Label) -> Label:
    """Name the person in a withdrawal too, since somebody else may be the one who withdraws it."""
    return replace(label, labeller=person)


def restore_review(session: Session, frame_ids: Collection[int], save_id: str) -> None:
    """Put back these frames' flags and review states, once their labels and opinions are as before that save."""
    reopen_flags(session, frame_ids, save_id)
    revert_changes(session, frame_ids, save_id)
    requeue_sent_back(session, frame_ids)
    recompare_outdated(session, frame_ids)
