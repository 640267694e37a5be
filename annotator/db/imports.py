"""The record of imports, and what an import that was undone must no longer count for."""

import secrets
from collections.abc import Sequence

from sqlalchemy import ColumnElement, or_, select
from sqlalchemy.orm import Session

from annotator.db.frames import frame_mark
from annotator.db.imported_fields import ImportedFields
from annotator.db.labels import StoredLabel
from annotator.db.tables import Dataset, Frame, Import, ImportedAgain, Revision
from annotator.errors import NotFoundError

_IMPORT = "import-"  # begins the `save_id` of an import's revisions, as no browser's can
_UNDO = "un"  # goes in front of that, in the revisions that undo them
IS_A_PERSONS = or_(
    Revision.save_id.is_(None), ~(Revision.save_id.startswith(_IMPORT) | Revision.save_id.startswith(_UNDO + _IMPORT))
)


def new_save_id() -> str:
    return _IMPORT + secrets.token_hex(8)


def undoing_id(save_id: str) -> str:
    return _UNDO + save_id


def recent_imports(session: Session, dataset: Dataset, count: int = 100) -> list[Import]:
    query = select(Import).where(Import.dataset_id == dataset.id).order_by(Import.id.desc())
    return list(session.scalars(query.limit(count)))


def import_to_undo(session: Session, dataset: Dataset, number: int | None) -> Import:
    """Return the import of this number, or without one the latest that can be undone."""
    query = select(Import).where(Import.dataset_id == dataset.id).order_by(Import.id.desc())
    can_be_undone = Import.undone_at.is_(None) | (Import.open_frames > 0)
    if not (found := session.scalar(query.where(can_be_undone if number is None else Import.id == number).limit(1))):
        which = "to undo" if number is None else number
        raise NotFoundError(f"{dataset.name} has no import {which}. Those of release 0.3.0 were not recorded.")
    if not found.can_be_undone:
        raise NotFoundError(f"Import {number} has been undone already.")
    return found


def imported_places(session: Session, dataset: Dataset) -> dict[str, str]:
    """Return the `places` of the imports that stand. Of one that came twice, the later counts."""
    query = select(Import.details).where(Import.dataset_id == dataset.id, Import.undone_at.is_(None))
    details = session.scalars(query.order_by(Import.id))
    return {place: prefix for each in details for place, prefix in each["places"].items()}


def is_added_by(record: Import) -> ColumnElement[bool]:
    return (Frame.dataset_id == record.dataset_id) & Frame.id.between(record.first_frame_id, record.last_frame_id)


def without_undone(history: Sequence[StoredLabel]) -> Sequence[StoredLabel]:
    """Return an eye's revisions as if the imports that were undone had never been, so that they can be repeated."""
    undoings = {stored.save_id for stored in history if (stored.save_id or "").startswith(_UNDO + _IMPORT)}
    if not undoings:
        return history
    return [stored for stored in history if undoings.isdisjoint((stored.save_id, undoing_id(stored.save_id or "")))]


def without_undone_values(
    session: Session, dataset: Dataset, history: dict[str, ImportedFields]
) -> dict[str, ImportedFields]:
    """Take the values that an undone import had set out of the snapshots' field history. No person changed those."""
    query = select(Frame.path, Frame.index, ImportedAgain.change).join(ImportedAgain).join(Import)
    undone = Import.dataset_id == dataset.id, Import.undone_at.is_not(None), ImportedAgain.change.is_not(None)
    for path, index, change in session.execute(query.where(*undone)) if history else ():
        fields = history.get(frame_mark(path, index), {})
        for name, hashed in (change or {}).get("set", {}).items():
            fields[name] = [entry for entry in fields.get(name, []) if not (hashed and entry.startswith(hashed))]
    return history
