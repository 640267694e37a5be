"""Tells whether many of a dataset's frames may have changed, so that counts of them can be kept until then."""

from typing import Any

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from annotator.db.tables import Dataset, Edit, Erasure, Frame


def mark_changed(session: Session, dataset: Dataset) -> None:
    """Note a change to many frames. Do so last in its transaction, since it locks the dataset's row."""
    session.execute(update(Dataset).where(Dataset.id == dataset.id).values(change_count=Dataset.change_count + 1))


def change_stamp(session: Session, dataset: Dataset) -> tuple[Any, ...]:
    """Return a value that is another after new frames, an edit, its undoing, an erasure or `mark_changed`."""
    columns = Frame.id, Edit.id, Edit.undone_at, Erasure.id
    newest = (select(func.max(each)).where(each.class_.dataset_id == dataset.id).scalar_subquery() for each in columns)
    return tuple(session.execute(select(Dataset.change_count, *newest).where(Dataset.id == dataset.id)).one())
