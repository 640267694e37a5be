"""The guide, the regions, the flags and the erasures, as the file beside a snapshot has them."""

from dataclasses import fields, replace

from pydantic_core import to_json
from sqlalchemy import select
from sqlalchemy.orm import Session

from annotator.db.tables import Dataset, Flag, Frame, User
from annotator.versioning.snapshots.field_history import Merge, Values, changed_only, merge, present_only, updated
from annotator.versioning.snapshots.layout import FieldHistory, FlagRow, Notes

GUIDE, REGIONS = "guide", "regions"  # their keys in the history, where the others are the flags' `save_id`
FLAG_COLUMNS = tuple(each.name for each in fields(FlagRow) if each.name not in ("path", "index", "user"))


def read_notes(session: Session, dataset: Dataset) -> Notes:
    """Return the database's guide, flags and regions."""
    columns = Frame.path, Frame.index, User.name, *(getattr(Flag, name) for name in FLAG_COLUMNS)
    query = select(*columns).select_from(Flag).join(Frame).join(User).where(Frame.dataset_id == dataset.id)
    flags = [FlagRow(*row) for row in session.execute(query.order_by(Flag.id))]
    guide, regions = session.execute(select(Dataset.guide, Dataset.regions).where(Dataset.id == dataset.id)).one()
    return Notes(guide, flags, regions=regions)


def notes_json(notes: Notes, history: FieldHistory) -> bytes:
    return to_json(replace(notes, history=changed_only(updated(history, note_values(notes)))), indent=1)


def note_values(notes: Notes) -> Values:
    flags = {flag.save_id: {"resolved": True} if flag.resolved_at else {} for flag in notes.flags}
    return flags | {GUIDE: present_only({"text": notes.guide}), REGIONS: present_only({"text": notes.regions})}


def merge_notes(here: Notes, history_here: FieldHistory, there: Notes) -> Merge:
    return merge(note_values(here), history_here, note_values(there), there.history or {})


def begun_from(notes: Notes) -> FieldHistory:
    """Return a history in which the guide starts as in these notes."""
    return updated({}, {GUIDE: note_values(notes)[GUIDE]})
