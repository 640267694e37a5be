"""The two ways that labels go for good: a subject who has withdrawn their consent, and a dataset that is deleted."""

import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlalchemy import Select, delete, func, select, update
from sqlalchemy.orm import Session

from annotator.curation.edits import forget_edits
from annotator.db import tables
from annotator.db.datasets import GONE
from annotator.db.frames import frame_mark
from annotator.db.tables import Dataset, Erasure, Frame, Job, JobStatus, Model, Revision, Subject
from annotator.errors import NotFoundError, UserError
from annotator.jobs.kinds import ChangesJob, EditJob, EraseJob, ExportJob, ImportJob
from annotator.jobs.queue import IS_ACTIVE, cancel
from annotator.models.history import model_history
from annotator.progress import Progress
from annotator.versioning.contents import datasets_in, open_version
from annotator.versioning.dataset_list import read_dataset_list, write_dataset_list
from annotator.versioning.git import all_versions
from annotator.versioning.snapshots.take import take_snapshot
from annotator.workspace import (
    SQLITE_FILE,
    Workspace,
    notes_file,
    output_folder,
    report_file,
    results_folder,
    snapshot_folder,
)
from ml.parallel import chunks

_DIGESTS_PER_QUERY = 20_000
_FRAMES = select(Frame.id, Frame.path, Frame.index, Frame.digest)


@dataclass(frozen=True)
class ErasedSubject:
    """What was erased, and what still holds the subject."""

    dataset: str
    frames: int
    shared: Counter[str]  # by dataset: other frames that have the same images
    models: list[int]  # that learned from the labels
    versions: list[str]  # that hold the frames, or may
    has_snapshot: bool
    snapshot_error: UserError | None  # why the snapshot could not be renewed


def frames_of(session: Session, dataset: Dataset, name: str) -> Sequence[Any]:
    query = _FRAMES.join(Subject).where(Subject.name == name.replace("\0", ""))
    if not (frames := session.execute(query.where(Frame.dataset_id == dataset.id)).all()):
        raise NotFoundError(f"{dataset.name} has no frames of a subject named {name!r}.")
    return frames


def erase_subject(workspace: Workspace, dataset: Dataset, name: str, progress: Progress) -> ErasedSubject:
    with workspace.lock("import"):
        with workspace.database.writing() as session:
            frames = frames_of(session, dataset, name)
            frame_ids = select(Frame.id).join(Subject).where(Frame.dataset_id == dataset.id, Subject.name == name)
            first = session.scalar(select(func.min(Revision.id)).where(Revision.frame_id.in_(frame_ids)))
            trained = [model for model in model_history(session, dataset) if first and model.last_revision_id >= first]
            shared = _erase_frames(workspace, session, dataset, frame_ids)
            session.execute(delete(Subject).where(Subject.dataset_id == dataset.id, Subject.name == name))
            forget_edits(session, dataset, {frame.id for frame in frames}, name)
            job_ids = _forget_jobs(session, dataset)
        progress("Clearing the database's free space", 0.3)
        workspace.database.scrub()
        if not workspace.database.is_sqlite:
            for left_by_the_move in workspace.root.glob(f"{SQLITE_FILE}*"):
                left_by_the_move.unlink()
    for job_id in job_ids:
        shutil.rmtree(output_folder(workspace, job_id), ignore_errors=True)
    models = [model.id for model in trained if model.folder and (workspace.models / model.folder).exists()]
    error = None
    if has_snapshot := snapshot_folder(workspace.root, dataset.name).exists():
        report_file(workspace.root, dataset.name, "html").unlink(missing_ok=True)
        try:
            take_snapshot(workspace, dataset)
        except UserError as refusal:
            error = refusal
    versions = _versions_holding(workspace.root, dataset.name, {frame.digest for frame in frames}, progress)
    return ErasedSubject(dataset.name, len(frames), shared, models, versions, has_snapshot, error)


def delete_dataset(workspace: Workspace, dataset: Dataset) -> None:
    """Erase all that it holds. Its row stays for jobs, models and the erasure, under a name that nobody can ask for."""
    root, name = workspace.root, dataset.name
    with workspace.lock("import"), workspace.lock(f"snapshot-{name}"):
        listed = read_dataset_list(root)
        with workspace.database.writing() as session:
            _erase_frames(workspace, session, dataset, select(Frame.id).where(Frame.dataset_id == dataset.id))
            for table in (Subject, tables.Member, tables.Edit):
                session.execute(delete(table).where(table.dataset_id == dataset.id))
            session.execute(update(Dataset).where(Dataset.id == dataset.id).values(name=f"{name}{GONE}{dataset.id})"))
            jobs = session.scalars(select(Job.id).where(IS_ACTIVE, Job.dataset_id == dataset.id)).all()
            models = [workspace.models / model.folder for model in model_history(session, dataset) if model.folder]
        write_dataset_list(root, listed - {name})
    for job in jobs:
        cancel(workspace, job)
    for folder in (*models, snapshot_folder(root, name), results_folder(root, name)):
        shutil.rmtree(folder, ignore_errors=True)
    notes_file(root, name).unlink(missing_ok=True)
    for suffix in ("html", "md", "json"):
        report_file(root, name, suffix).unlink(missing_ok=True)


def _erase_frames(workspace: Workspace, session: Session, dataset: Dataset, ids: Select[int]) -> Counter[str]:
    """Delete the frames. Count, by dataset, the other frames that have the same images, which therefore stay."""
    frames: Sequence[Any] = session.execute(_FRAMES.where(Frame.id.in_(ids.correlate(None)))).all()
    hashes = [frame_mark(frame.path, frame.index) for frame in frames]
    digests = {frame.digest for frame in frames}
    last = max((frame.id for frame in frames), default=0)
    session.add(Erasure(dataset_id=dataset.id, frames={"marks": hashes}, last_frame_id=last))
    for table in (Revision, tables.StoredPrediction, tables.Flag, tables.FrameEmbedding, tables.Lease):
        session.execute(delete(table).where(table.frame_id.in_(ids)))
    session.execute(delete(Frame).where(Frame.id.in_(ids.correlate(None))))
    # SQLite gives the newest numbers out again, and a new label must not pass for one that a model has seen.
    newest = session.scalar(select(func.max(Revision.id))) or 0
    session.execute(update(Model).where(Model.last_revision_id > newest).values(last_revision_id=newest))
    others = select(Frame.digest, Dataset.name).join(Dataset)
    batches = chunks(digests, _DIGESTS_PER_QUERY)
    shared = [row for batch in batches for row in session.execute(others.where(Frame.digest.in_(batch)))]
    # Before the commit: after a crash the rows are still there, and erasing again finishes the work.
    for digest in digests - {row.digest for row in shared}:
        workspace.frames.path(digest).unlink(missing_ok=True)
    return Counter(row.name for row in shared)


def _forget_jobs(session: Session, dataset: Dataset) -> list[int]:
    """Blank the dataset's past jobs whose text could name a subject or a frame. Return those whose files could."""
    has_free_text = Job.kind.in_([ImportJob.kind, ExportJob.kind, ChangesJob.kind, EditJob.kind])
    is_failed_erasure = (Job.kind == EraseJob.kind) & (Job.status == JobStatus.FAILED)
    candidates = session.scalars(select(Job).where(has_free_text | is_failed_erasure))
    jobs = [job for job in candidates if job.arguments.get("dataset") == dataset.name]
    for job in jobs:
        if not job.is_active:
            job.arguments = {"dataset": dataset.name}
            job.message = "From before an erasure."
    return [job.id for job in jobs]


def _versions_holding(root: Path, name: str, digests: set[str], progress: Progress) -> list[str]:
    versions, holding = all_versions(root), []
    for done, version in enumerate(versions):
        progress("Looking through the versions", done / len(versions))
        if name in datasets_in(root, version):
            try:
                with open_version(root, version, name) as snapshot:
                    if any(row.digest in digests for row in snapshot.frame_rows()):
                        holding.append(version.name)
            except UserError:  # Its files are not here to look into.
                holding.append(version.name)
    return holding
