"""Decides what becomes of each frame that an import added, and removes those that can go."""

import time
from collections import defaultdict
from collections.abc import Collection, Container
from enum import Enum, auto
from typing import Any

from sqlalchemy import delete, exists, select, update
from sqlalchemy.orm import Session

from annotator.db.frames import frame_mark, update_frames
from annotator.db.imported_fields import NO_VALUE, as_fields, value_hash
from annotator.db.imports import IS_A_PERSONS
from annotator.db.tables import Dataset, Edit, Flag, Frame, Import, Lease, Revision, Subject


class Fate(Enum):
    REMOVED = auto()
    LEFT_OUT = auto()  # A snapshot has it, and the next must not lack what that one has.
    WORKED_ON = auto()
    IN_RECORDING = auto()  # A snapshot has it, and the rest of its recording stays.
    OPEN = auto()  # A save may be on its way.


def fates_of(session: Session, frame_ids: Collection[int], in_snapshots: Container[str]) -> dict[Fate, list[int]]:
    """Sort frames that are locked. `in_snapshots` has the marks of the frames that were ever in one."""
    has_other_revision = exists().where(Revision.frame_id == Frame.id, IS_A_PERSONS)
    has_work = (has_other_revision | exists().where(Flag.frame_id == Frame.id)).label("has_work")
    is_open = exists().where(Lease.frame_id == Frame.id, Lease.until > time.time()).label("is_open")
    fields = Subject.name, Frame.attributes, Frame.imported_fields
    query = select(Frame.id, Frame.path, Frame.index.label("page"), *fields, has_work, is_open).outerjoin(Subject)
    found: dict[Fate, list[int]] = {fate: [] for fate in Fate}
    for frame in session.execute(query.where(Frame.id.in_(frame_ids))):
        if frame.has_work or _is_corrected(frame):
            fate = Fate.WORKED_ON
        elif frame.is_open:
            fate = Fate.OPEN
        else:
            fate = Fate.LEFT_OUT if frame_mark(frame.path, frame.page) in in_snapshots else Fate.REMOVED
        found[fate].append(frame.id)
    return found


def leave_out(session: Session, frame_ids: Collection[int]) -> None:
    """Leave out those that have no label, such as one that came from another copy of the dataset."""
    unlabelled = update(Frame).where(Frame.id.in_(frame_ids), Frame.source.is_(None))
    session.connection().execute(unlabelled.values(left_out=True, left_out_by_undo=True))


def regroup_duplicates(session: Session, dataset: Dataset) -> None:
    """Name each group after its first frame that is left, and end those that have no second."""
    groups, rows = defaultdict(list), []
    query = select(Frame.duplicate_group, Frame.id).order_by(Frame.id)
    for group, frame_id in session.execute(query.where(Frame.dataset_id == dataset.id, Frame.duplicate_group > 0)):
        groups[group].append(frame_id)
    for group, members in groups.items():
        if len(members) == 1 or group not in members:
            rows += [{"frame": each, "duplicate_group": members[0] if members[1:] else None} for each in members]
    update_frames(session, rows)


def remove_subjects(session: Session, record: Import) -> None:
    """Delete those that it added and that have no frames, unless undoing an edit could give them some again."""
    since = Edit.dataset_id == record.dataset_id, Edit.created_at >= record.created_at, Edit.undone_at.is_(None)
    if not session.scalar(select(exists().where(*since))):
        added = Subject.dataset_id == record.dataset_id, Subject.id.in_(record.details["subjects"])
        session.connection().execute(delete(Subject).where(*added, ~exists().where(Frame.subject_id == Subject.id)))


def _is_corrected(frame: Any) -> bool:
    """Tell whether a person has changed its subject or an attribute."""
    imported = {name: hashes[-1] for name, hashes in (frame.imported_fields or {}).items() if hashes[-1] != NO_VALUE}
    return imported != {name: value_hash(value) for name, value in as_fields(frame.name, frame.attributes).items()}
