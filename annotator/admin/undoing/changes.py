"""Puts back the labels, fields and predictions that an import replaced. What has been changed again since stands."""

from collections.abc import Collection
from typing import TypeVar

from sqlalchemy import select
from sqlalchemy.orm import Session

from annotator.db.frames import update_frames
from annotator.db.imported_fields import SUBJECT, as_fields, attributes_in, value_hash
from annotator.db.imports import undoing_id
from annotator.db.labels import NewRevision, add_revisions, revision_history
from annotator.db.opinions import compare_opinions
from annotator.db.predictions import restore_imported
from annotator.db.tables import Dataset, Frame, Import, ImportedAgain, Subject
from annotator.db.undo import labels_before, stands

Value = TypeVar("Value")


def undo_labels(session: Session, dataset: Dataset, record: Import, frame_ids: Collection[int]) -> tuple[int, int]:
    """Add revisions that say what was said before. Count them, and the labels that have been replaced since."""
    revisions, replaced = [], 0
    for frame_id, eyes in revision_history(session, frame_ids).items():
        for eye, label in labels_before(eyes, record.save_id).items():
            if stands(eyes[eye], record.save_id):
                revisions.append(NewRevision(frame_id, eye, label, save_id=undoing_id(record.save_id)))
            else:
                replaced += 1
    add_revisions(session, dataset, revisions)
    compare_opinions(session, {revision.frame_id for revision in revisions})
    return len(revisions), replaced


def undo_fields(session: Session, known: Collection[ImportedAgain]) -> int:
    """Give the frames their earlier subjects and attributes, and count those that change."""
    changes = {each.frame_id: (each.subject_id, each.change) for each in known if each.change and "set" in each.change}
    columns = Frame.id, Frame.subject_id, Subject.name, Frame.attributes, Frame.imported_fields
    frames, rows = session.execute(select(*columns).outerjoin(Subject).where(Frame.id.in_(changes))).all(), []
    for frame in frames:
        old_subject, change = changes[frame.id]
        now = as_fields(frame.name, frame.attributes)
        names = {name for name, hashed in change["set"].items() if name in now and value_hash(now[name]) == hashed}
        if names:
            fields = _with_old(now, as_fields(None, change["attributes"]), names)
            imported = _with_old(frame.imported_fields or {}, change["imported_fields"], names)
            subject_id = old_subject if SUBJECT in names else frame.subject_id
            restored = {"subject_id": subject_id, "attributes": attributes_in(fields), "imported_fields": imported}
            rows.append(restored | {"frame": frame.id})
    update_frames(session, rows)
    return len(rows)


def undo_predictions(session: Session, added: Collection[int], known: Collection[ImportedAgain]) -> int:
    """Take back the predictions on frames that were `added` or `known`, and count the frames that change."""
    changes = {each.frame_id: each.change for each in known if each.change}
    before = {frame_id: change["predictions"] for frame_id, change in changes.items() if "predictions" in change}
    return restore_imported(session, {frame_id: [] for frame_id in added} | before)


def _with_old(now: dict[str, Value], old: dict[str, Value], names: Collection[str]) -> dict[str, Value]:
    return {name: value for name, value in now.items() if name not in names} | {
        name: old[name] for name in names if name in old
    }
