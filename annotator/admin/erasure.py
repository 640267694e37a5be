"""The two ways that labels go for good: a subject who has withdrawn their consent, and a dataset that is deleted.

One transaction deletes the rows and records an unfinished erasure. What follows clears the files, and may be repeated.
"""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from annotator.admin.erasing import rows
from annotator.admin.erasing.downloads import delete_downloads
from annotator.admin.erasing.dvc_objects import DvcObjects, open_objects
from annotator.admin.erasing.locks import UNREADABLE
from annotator.admin.erasing.mentions import (
    Mentions,
    forget_in_imports,
    forget_in_jobs,
    forget_jobs,
    frames_that_mention,
)
from annotator.admin.erasing.models import cancel_training, forget_training_ids, models_trained_on, stored_models
from annotator.admin.erasing.remains import Remains, remains_after
from annotator.admin.erasing.results import redact_results, rewritable_files, with_erasures
from annotator.admin.erasing.snapshots import SnapshotRedactor
from annotator.curation.edits import forget_edits
from annotator.db.datasets import GONE, deleted_datasets, find_dataset, get_dataset, given_name, subject_names
from annotator.db.erasures import erasures_of, subject_mark, unfinished_erasures
from annotator.db.frames import unused_digests
from annotator.db.recordings import frames_of, lock_recordings, recordings_of
from annotator.db.scrub import scrub_deleted
from annotator.db.tables import Dataset, Erasure, Frame, Subject
from annotator.durable import write_whole
from annotator.errors import NotFoundError, UserError
from annotator.importing.waiting import delete_previews
from annotator.progress import Progress
from annotator.versioning.dataset_list import read_dataset_list, write_dataset_list
from annotator.versioning.redaction import Redaction, redaction_of
from annotator.versioning.snapshots.field_history import change_marks
from annotator.versioning.snapshots.layout import MANIFEST
from annotator.versioning.snapshots.sync_state import SyncState
from annotator.versioning.snapshots.take import take_snapshot
from annotator.workspace import SQLITE_FILE, Workspace, notes_file, report_file, results_folder, snapshot_folder


@dataclass(frozen=True)
class ErasureResult:
    frames: int
    is_repeated: bool  # The rows were gone already.
    remains: Remains
    unlisted: int  # frames that went with their recordings

    @classmethod
    def of(cls, erasure: Erasure, is_repeated: bool, remains: Remains) -> Self:
        return cls(len(erasure.frames["marks"]), is_repeated, remains, erasure.frames.get("unlisted", 0))


def frames_to_erase(session: Session, dataset: Dataset, name: str) -> int:
    """Count the subject's frames, and the unlisted ones that go with them. Only an erased subject has none."""
    mark = subject_mark(name)
    of_subject = Frame.subject_id.in_([subject.id for subject in _subjects(session, dataset, mark)])
    count = session.scalar(select(func.count()).where(of_subject)) or 0
    if not count and not _earlier_erasure(session, dataset, mark):
        raise NotFoundError(f"{dataset.name} has no frames of a subject named {name!r}.")
    for recording in recordings_of(session, dataset):
        if session.scalar(select(Frame.id).where(frames_of(recording), of_subject).limit(1)):
            count += rows.count_unlisted_of(session, recording)
    return count


def erase_subject(workspace: Workspace, dataset: Dataset, mark: str, progress: Progress) -> ErasureResult:
    """Erase the subject whose name has this `subject_mark`, or finish doing so."""
    with workspace.lock("import"), workspace.database.writing() as session:
        new = _delete_subject(workspace, session, dataset, mark)
        if not (erasure := new or _earlier_erasure(session, dataset, mark)):
            raise NotFoundError(f"{dataset.name} has no frames of a subject of that name, so nothing is erased.")
    finish_erasures(workspace, progress)
    return ErasureResult.of(erasure, not new, remains_after(workspace, dataset.name, erasure, progress))


def delete_dataset(workspace: Workspace, name: str, progress: Progress) -> ErasureResult:
    """Erase all that it holds, or finish doing so. Its row stays, under a name that nobody can ask for."""
    with workspace.lock("import"), workspace.lock(f"snapshot-{name}"), workspace.database.writing() as session:
        if dataset := dataset_to_delete(session, name):
            delete_rows_of(workspace, session, dataset)
        erasure = erasures_of(session, deleted_datasets(session, name)[-1])[-1]
    finish_erasures(workspace, progress)
    return ErasureResult.of(erasure, not dataset, remains_after(workspace, name, erasure, progress))


def delete_rows_of(workspace: Workspace, session: Session, dataset: Dataset) -> None:
    """Begin a dataset's deletion, which `finish_erasures` ends. Hold the locks of imports and of its snapshot."""
    read_dataset_list(workspace.root)  # If that is damaged, say so before anything is gone.
    lock_recordings(session, dataset)
    in_dataset = Frame.dataset_id == dataset.id
    session.add(rows.delete_frames(session, dataset, in_dataset, rows.locked_frames(session, in_dataset)))
    rows.empty_dataset(session, dataset)
    forget_jobs(session, dataset)
    dataset.name, dataset.guide = f"{dataset.name}{GONE}{dataset.id})", None


def dataset_to_delete(session: Session, name: str) -> Dataset | None:
    """Return the dataset, or None if it was deleted before."""
    return find_dataset(session, name) if deleted_datasets(session, name) else get_dataset(session, name)


def reopen_old_erasures(workspace: Workspace, name: str) -> None:
    """Have `finish_erasures` clear what 0.3.0's erasures left, such as the subject's pages in a shared file."""
    with workspace.lock("import"), workspace.database.writing() as session:
        if not (dataset := find_dataset(session, name)):
            return
        for erasure in erasures_of(session, dataset):
            if "rewritten" not in erasure.frames:
                digests = rows.files_with_pages(session, workspace.frames, dataset, set(erasure.frames["marks"]))
                rewritten = rows.remove_pages(session, workspace.frames, dataset, digests)
                erasure.frames = erasure.frames | {"rewritten": rewritten, "unfinished": digests}


def finish_erasures(workspace: Workspace, progress: Progress) -> int:
    """Clear the files of every erasure whose rows are gone, and count those erasures."""
    with workspace.lock("import"):
        with workspace.database.reading() as session:
            unfinished = unfinished_erasures(session)
        for erasure, dataset in unfinished:
            progress("Deleting the files", 0.2)
            delete_images(workspace, erasure.frames["unfinished"])
            delete_previews(workspace, given_name(dataset))
            if GONE in dataset.name:
                _clear_dataset(workspace, dataset)
            else:
                _clear_subject(workspace, dataset, set(erasure.frames["marks"]))
            erasure.frames["unfinished"] = []  # The digests have to be gone before the database is scrubbed.
            _save(workspace, erasure)
        if unfinished:
            progress("Clearing the database's free space", 0.6)
            scrub_deleted(workspace.database)
            if not workspace.database.is_sqlite:
                for left_by_the_move in workspace.root.glob(f"{SQLITE_FILE}*"):
                    left_by_the_move.unlink()
        for erasure, _ in unfinished:
            del erasure.frames["unfinished"]
            _save(workspace, erasure)
    return len(unfinished)


def redact_working_folder(workspace: Workspace, name: str, redaction: Redaction) -> None:
    """Take what was erased out of snapshots/ and results/, which a checkout or a pull may have put back."""
    folder, redactor = snapshot_folder(workspace.root, name), SnapshotRedactor(redaction, workspace.frames)
    notes = notes_file(workspace.root, name)
    with workspace.lock(f"snapshot-{name}"):
        try:
            if (folder / MANIFEST).exists():
                if redactor.rewrite_folder(folder) and notes.exists():
                    write_whole(notes, with_erasures(notes.read_bytes(), redaction))  # as a purge does in dvc.lock
            elif folder.exists():  # The first snapshot was cut short.
                shutil.rmtree(folder)
        except UNREADABLE as error:
            raise UserError(
                f"{folder} is damaged ({error}), and may still hold what was erased. "
                "Delete it or fetch it again with `dvc pull --force`, and run this again."
            ) from error
        redact_results(workspace.root, name, redaction)


def cache_working_folder(root: Path, name: str, objects: DvcObjects) -> None:
    """Put the rewritten files in DVC's cache, or `dvc pull` would take them for unsaved work and refuse to go on."""
    for path in filter(Path.exists, (snapshot_folder(root, name), *rewritable_files(root, name))):
        objects.add_from_disk(path)


def delete_working_files(workspace: Workspace, name: str) -> None:
    """Delete what the pipeline has written for a dataset that is gone, and take it off the list."""
    root = workspace.root
    with workspace.lock(f"snapshot-{name}"):
        with workspace.database.reading() as session:
            if find_dataset(session, name):  # An import has made a new one meanwhile.
                return
        write_dataset_list(root, read_dataset_list(root) - {name})
        for folder in (snapshot_folder(root, name), results_folder(root, name)):
            with suppress(FileNotFoundError):
                shutil.rmtree(folder)
        reports = (report_file(root, name, suffix) for suffix in ("html", "md", "json"))
        for file in (notes_file(root, name), *reports, *root.glob(f"*/.{name}.*.partial")):
            file.unlink(missing_ok=True)


def _subjects(session: Session, dataset: Dataset, mark: str, lock: bool = False) -> list[Subject]:
    """Return the subject: more than one, if the name was stored with its accents in several forms."""
    query = select(Subject).where(Subject.dataset_id == dataset.id).order_by(Subject.id)
    return [
        each for each in session.scalars(query.with_for_update() if lock else query) if subject_mark(each.name) == mark
    ]


def _earlier_erasure(session: Session, dataset: Dataset, mark: str) -> Erasure | None:
    if _subjects(session, dataset, mark):
        return None
    return next((each for each in erasures_of(session, dataset)[::-1] if mark in each.frames.get("subjects", ())), None)


def _delete_subject(workspace: Workspace, session: Session, dataset: Dataset, mark: str) -> Erasure | None:
    lock_recordings(session, dataset)
    subjects = _subjects(session, dataset, mark, lock=True)
    chosen = Frame.subject_id.in_([subject.id for subject in subjects])
    if not (frames := rows.locked_frames(session, chosen)):
        return None
    entries, models = rows.entry_marks(session, chosen), models_trained_on(workspace, session, dataset, chosen)
    for subject in subjects:
        forget_edits(session, dataset, {frame.id for frame in frames}, subject.name)
    erasure = rows.delete_frames(session, dataset, chosen, frames)
    mentions = Mentions(subjects[0].name, {frame.path for frame in frames}, subject_names(session, dataset))
    for subject in subjects:
        session.delete(subject)
    forget_in_jobs(session, dataset, mentions)
    forget_in_imports(session, dataset, mentions)
    if entries:
        cancel_training(session, dataset, "A subject whose labels it had read was erased.")
    erasure.frames |= {
        "subjects": [mark],
        "entries": entries,
        "changes": change_marks(SyncState(workspace, dataset).field_history(), erasure.frames["marks"]),
        "models": models,
        "lookalikes": rows.lookalikes(session, dataset, frames, set(erasure.frames["unfinished"])),
        "mentions": frames_that_mention(session, dataset, mentions),
        "rewritten": rows.remove_pages(session, workspace.frames, dataset, erasure.frames["unfinished"]),
    }
    session.add(erasure)
    return erasure


def delete_images(workspace: Workspace, digests: Iterable[str]) -> None:
    """Delete those that no frame has. Opening the staging area clears what a killed import has left there."""
    with workspace.database.reading() as session:
        unused = unused_digests(session, digests)
    with workspace.frames.staging():
        for digest in unused:
            workspace.frames.path(digest).unlink(missing_ok=True)


def _clear_subject(workspace: Workspace, dataset: Dataset, marks: set[str]) -> None:
    with workspace.database.reading() as session:
        redaction = redaction_of(session, dataset.name)
        forget_training_ids(workspace, session, dataset)
    delete_downloads(workspace, dataset, redaction)
    with workspace.lock(f"snapshot-{dataset.name}"):
        state = SyncState(workspace, dataset)
        if not marks.isdisjoint(history := state.field_history()):
            state.save_field_history({mark: fields for mark, fields in history.items() if mark not in marks})
    is_renewed = False
    if snapshot_folder(workspace.root, dataset.name).exists():
        with suppress(UserError):  # It has a colleague's work that is not restored yet, which has to stay.
            take_snapshot(workspace, dataset)
            is_renewed = True
    if is_renewed:
        redact_results(workspace.root, dataset.name, redaction)
    else:
        redact_working_folder(workspace, dataset.name, redaction)
    if (workspace.root / "dvc.lock").exists():
        with suppress(UserError), open_objects(workspace.root) as objects:  # `remains_after` names a fault of DVC's.
            cache_working_folder(workspace.root, dataset.name, objects)


def _clear_dataset(workspace: Workspace, dataset: Dataset) -> None:
    name = given_name(dataset)
    with workspace.database.reading() as session:
        models, has_successor = stored_models(workspace, session, dataset), find_dataset(session, name) is not None
        redaction = redaction_of(session, name)
    delete_downloads(workspace, dataset, None)
    states = workspace.sync_state.glob(f"{name}-{dataset.created_at:%Y%m%d%H%M%S%f}")
    for folder in (*(workspace.models / str(model.folder) for model in models), *states):
        shutil.rmtree(folder)
    if has_successor:  # which was imported after the deletion was cut short
        redact_working_folder(workspace, name, redaction)
    else:
        delete_working_files(workspace, name)


def _save(workspace: Workspace, erasure: Erasure) -> None:
    with workspace.database.writing() as session:
        session.execute(update(Erasure).where(Erasure.id == erasure.id).values(frames=erasure.frames))
