"""Undoes an import, in one transaction, and loses nothing that a person has done since."""

from collections import Counter
from dataclasses import dataclass, field

from sqlalchemy import exists, func, select
from sqlalchemy.orm import Session

from annotator.admin.erasing import rows
from annotator.admin.erasing.models import cancel_training, stored_models
from annotator.admin.erasure import delete_images, delete_rows_of, finish_erasures
from annotator.admin.undoing.changes import undo_fields, undo_labels, undo_predictions
from annotator.admin.undoing.frames import Fate, fates_of, leave_out, regroup_duplicates, remove_subjects
from annotator.admin.undoing.recordings import close_holes, is_frame_of, is_in_snapshots, note_listed, recordings_added
from annotator.db.changes import mark_changed
from annotator.db.datasets import get_dataset
from annotator.db.following import follow_sample
from annotator.db.frames import lock_frames
from annotator.db.imports import import_to_undo, is_added_by
from annotator.db.recordings import lock_recordings, recordings_of, unlisted_frame
from annotator.db.tables import Dataset, Frame, Import, ImportedAgain, Member, Revision, now
from annotator.errors import UserError
from annotator.progress import Progress
from annotator.versioning.dvc_lock import committed_snapshot
from annotator.versioning.snapshots.sync_state import SyncState
from annotator.workspace import Workspace, snapshot_folder
from ml.parallel import chunks


@dataclass
class UndoneImport:
    number: int
    dataset: str
    frames: Counter[Fate] = field(default_factory=Counter)  # of those that it added
    # These four count on the frames that are not removed.
    labels: int = 0
    labels_replaced_since: int = 0
    fields: int = 0
    predictions: int = 0
    models: list[int] = field(default_factory=list)  # that were trained while its labels stood
    made_dataset: bool = False
    is_dataset_removed: bool = False
    digests: set[str] = field(default_factory=set)  # of the files that may be unused now


def undo_import(workspace: Workspace, name: str, number: int | None, progress: Progress) -> UndoneImport:
    progress("Waiting for other imports", 0)
    with workspace.lock("import"):
        with workspace.lock(f"snapshot-{name}"), workspace.database.writing() as session:
            dataset = get_dataset(session, name)
            record = import_to_undo(session, dataset, number)
            check_nothing_rests_on(session, record)
            result = _undo(workspace, session, dataset, record, progress)
            if result.made_dataset and _is_unused(workspace, session, dataset):
                delete_rows_of(workspace, session, dataset)
                result.is_dataset_removed, result.models = True, []
        progress("Deleting the files", 0)
        delete_images(workspace, result.digests)
    if result.is_dataset_removed:
        finish_erasures(workspace, progress)
    return result


def check_nothing_rests_on(session: Session, record: Import) -> None:
    """Refuse if a later import has some of the same frames: it relies on them, and on the labels that they had."""
    its_known = select(ImportedAgain.frame_id).where(ImportedAgain.import_id == record.id).correlate(None)
    is_shared = ImportedAgain.frame_id.between(record.first_frame_id, record.last_frame_id)
    is_later = Import.dataset_id == record.dataset_id, Import.id > record.id, Import.undone_at.is_(None)
    query = select(func.max(Import.id)).join(ImportedAgain)
    later = session.scalar(query.where(*is_later, is_shared | ImportedAgain.frame_id.in_(its_known)))
    if recordings := recordings_added(
        session, record, recordings_of(session, session.get_one(Dataset, record.dataset_id))
    ):
        has_listed = Frame.id.between(Import.first_frame_id, Import.last_frame_id)
        listing = select(func.max(Import.id)).join(Frame, has_listed), query.join(Frame)
        found = (session.scalar(each.where(*is_later, is_frame_of(recordings))) for each in listing)
        later = max(filter(None, (later, *found)), default=None)
    if later:
        raise UserError(f"Import {later} came after import {record.id} and has some of its frames. Undo {later} first.")


def _undo(workspace: Workspace, session: Session, dataset: Dataset, record: Import, progress: Progress) -> UndoneImport:
    result = UndoneImport(record.id, dataset.name, made_dataset=record.details["made_dataset"])
    recordings = lock_recordings(session, dataset)
    is_repeated = record.undone_at is not None  # to remove the frames that were open
    if not is_repeated:
        result.models = _stop_learning(workspace, session, dataset, record)
    is_its = ImportedAgain.import_id == record.id
    its_frames = select(Frame.id).where(
        is_added_by(record) | Frame.id.in_(select(ImportedAgain.frame_id).where(is_its))
    )
    its_recordings = recordings_added(session, record, recordings)
    frame_ids = sorted({*session.scalars(its_frames), *note_listed(session, record, its_recordings)})
    in_snapshots, done, left_out = SyncState(workspace, dataset).field_history(), 0, list[int]()
    unlisted = {each: rows.count_unlisted_of(session, each) for each in its_recordings}
    removed_recordings = [each for each in its_recordings if not is_in_snapshots(session, each, in_snapshots)]
    result.digests |= rows.delete_recordings(session, removed_recordings)
    result.frames[Fate.REMOVED] += sum(unlisted[each] for each in removed_recordings)
    staying = {each: unlisted_frame(session, each) for each in recordings if each not in removed_recordings}
    for chunk in chunks(frame_ids):
        progress("Undoing", (done := done + len(chunk)) / len(frame_ids))
        lock_frames(session, chunk)
        again = session.scalars(select(ImportedAgain).where(is_its, ImportedAgain.frame_id.in_(chunk)))
        known = [each for each in again if "brought_back" not in (each.change or {})]
        added = set(chunk) - {each.frame_id for each in known}
        fates = fates_of(session, added, in_snapshots)
        result.frames.update({fate: len(ids) for fate, ids in fates.items()})
        removed = Frame.id.in_(fates[Fate.REMOVED])
        result.digests.update(session.scalars(select(Frame.digest).where(removed)))
        rows.delete_frame_rows(session, removed)
        if not is_repeated:
            undone, replaced = undo_labels(session, dataset, record, chunk)
            result.labels += undone
            result.labels_replaced_since += replaced
            result.fields += undo_fields(session, known)
            result.predictions += undo_predictions(session, added, known)
        leave_out(session, fates[Fate.LEFT_OUT])
        left_out += fates[Fate.LEFT_OUT]
    reached = set(frame_ids)
    for recording, before in staying.items():
        holes, is_out = close_holes(session, recording, left_out), unlisted_frame(session, recording).left_out
        result.frames.update({Fate.LEFT_OUT: -holes, Fate.IN_RECORDING: holes})
        result.frames[Fate.LEFT_OUT if is_out else Fate.IN_RECORDING] += unlisted.get(recording, 0)
        result.fields += follow_sample(session, recording, before, lambda frame: frame.id not in reached)
    if result.frames[Fate.REMOVED]:
        regroup_duplicates(session, dataset)
        if not left_out:  # or else a snapshot has the files as they are
            result.digests.update(rows.remove_pages(session, workspace.frames, dataset, record.details["fuller_files"]))
    remove_subjects(session, record)
    record.undone_at, record.open_frames = record.undone_at or now(), result.frames[Fate.OPEN]
    mark_changed(session, dataset)
    return result


def _stop_learning(workspace: Workspace, session: Session, dataset: Dataset, record: Import) -> list[int]:
    """Cancel a training that has read the import's labels. Return the models that have learned them."""
    query = select(func.min(Revision.id)).where(Revision.dataset_id == dataset.id, Revision.save_id == record.save_id)
    if not (first := session.scalar(query)):
        return []
    cancel_training(session, dataset, "An import whose labels it had read was undone.")
    return [model.id for model in stored_models(workspace, session, dataset) if model.last_revision_id >= first]


def _is_unused(workspace: Workspace, session: Session, dataset: Dataset) -> bool:
    """Tell whether it is empty, and nobody has given it a team, a guide or a snapshot."""
    has_rows = (session.scalar(select(exists().where(table.dataset_id == dataset.id))) for table in (Frame, Member))
    has_snapshot = snapshot_folder(workspace.root, dataset.name).exists()
    return not (dataset.guide or any(has_rows) or has_snapshot or committed_snapshot(workspace.root, dataset.name))
