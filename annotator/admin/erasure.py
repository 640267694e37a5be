"""The two ways that labels go for good: a subject who has withdrawn their consent, and a dataset that is deleted."""

import shutil
from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import Select, delete, func, select, update
from sqlalchemy.orm import Session

from annotator.curation.edits import forget_edits
from annotator.db.datasets import GONE
from annotator.db.frames import frame_mark
from annotator.db.tables import (
    Dataset,
    Edit,
    Erasure,
    Flag,
    Frame,
    FrameEmbedding,
    Job,
    Lease,
    Member,
    Model,
    Revision,
    StoredPrediction,
    Subject,
)
from annotator.errors import NotFoundError, UserError
from annotator.jobs.kinds import (
    ChangesJob,
    EditJob,
    ExportJob,
    ImportJob,
)
from annotator.jobs.queue import IS_ACTIVE, cancel
from annotator.models.history import model_history
from annotator.progress import Progress
from annotator.versioning.contents import datasets_in, open_version
from annotator.versioning.dataset_list import read_dataset_list, write_dataset_list
from annotator.versioning.git import all_versions
from annotator.versioning.snapshots.layout import stored_format
from annotator.versioning.snapshots.take import take_snapshot
from annotator.wording import counted
from annotator.workspace import Workspace, notes_file, output_folder, report_file, results_folder, snapshot_folder
from ml.parallel import chunks

_FRAMES = select(Frame.id, Frame.path, Frame.index, Frame.digest)


def frames_of(session: Session, dataset: Dataset, name: str) -> Sequence[Any]:
    query = _FRAMES.join(Subject).where(Subject.name == name.replace("\0", ""))
    if not (frames := session.execute(query.where(Frame.dataset_id == dataset.id)).all()):
        raise NotFoundError(f"{dataset.name} has no frames of a subject named {name!r}.")
    return frames


def erase_subject(workspace: Workspace, dataset: Dataset, name: str, progress: Progress) -> str:
    """Returns what was done, and what is left to do."""
    with workspace.lock("import"):
        with workspace.database.writing() as session:
            frames = frames_of(session, dataset, name)
            own = select(Frame.id).join(Subject).where(Frame.dataset_id == dataset.id, Subject.name == name)
            first = session.scalar(select(func.min(Revision.id)).where(Revision.frame_id.in_(own)))
            models = [
                each
                for each in model_history(session, dataset)
                if each.folder and first and each.last_revision_id >= first
            ]
            shared, digests = _erase_frames(workspace, session, dataset, own), {each.digest for each in frames}
            session.execute(delete(Subject).where(Subject.dataset_id == dataset.id, Subject.name == name))
            forget_edits(session, dataset, {each.id for each in frames}, name)
            jobs = _forget_jobs(session, dataset, name)
        progress("Clearing the database's free space", 0.3)
        workspace.database.scrub()
        for left_behind in () if workspace.database.is_sqlite else workspace.home.glob("annotator.db*"):
            left_behind.unlink()  # by a move to PostgreSQL
    for job in jobs:
        shutil.rmtree(output_folder(workspace, job), ignore_errors=True)
    notes = [f"Erased {counted(len(frames), 'frame')} from {dataset.name}, with every revision of their labels."]
    if shared:
        where = ", ".join(sorted({row.name for row in shared}))
        notes.append(
            f"The same images are also filed otherwise, in {where}, and stay for {counted(len(shared), 'frame')} there."
        )
    if kept := [str(each.id) for each in models if (workspace.models / (each.folder or "")).exists()]:
        notes.append(
            f"Models that learned from them: {', '.join(kept)}. "
            f"Purge each with `annotator delete-model NUMBER --dataset {dataset.name}`."
        )
    return "\n".join([*notes, *_in_pipeline(workspace, dataset, digests, progress)])


def delete_dataset(workspace: Workspace, dataset: Dataset) -> None:
    """Its row stays, under a name that nobody can ask for, since jobs, models and the erasure refer to it."""
    root, name = workspace.root, dataset.name
    with workspace.lock("import"), workspace.lock(f"snapshot-{name}"):
        listed = read_dataset_list(root)
        with workspace.database.writing() as session:
            _erase_frames(workspace, session, dataset, select(Frame.id).where(Frame.dataset_id == dataset.id))
            for table in (Subject, Member, Edit):
                session.execute(delete(table).where(table.dataset_id == dataset.id))
            session.execute(update(Dataset).where(Dataset.id == dataset.id).values(name=f"{name}{GONE}{dataset.id})"))
            jobs = session.scalars(select(Job.id).where(IS_ACTIVE, Job.dataset_id == dataset.id)).all()
            models = [workspace.models / each.folder for each in model_history(session, dataset) if each.folder]
        write_dataset_list(root, listed - {name})
    for job in jobs:
        cancel(workspace, job)
    for folder in (*models, snapshot_folder(root, name), results_folder(root, name)):
        shutil.rmtree(folder, ignore_errors=True)
    for file in (notes_file(root, name), *root.glob(f"results/{name}.*")):
        file.unlink(missing_ok=True)


def _erase_frames(workspace: Workspace, session: Session, dataset: Dataset, ids: Select[int]) -> list[Any]:
    """Returns the other frames that have the same images, which therefore stay."""
    frames: Sequence[Any] = session.execute(_FRAMES.where(Frame.id.in_(ids.correlate(None)))).all()
    marks, digests = [frame_mark(each.path, each.index) for each in frames], {each.digest for each in frames}
    last = max((each.id for each in frames), default=0)
    session.add(Erasure(dataset_id=dataset.id, frames={"marks": marks}, last_frame_id=last))
    for table in (Revision, StoredPrediction, Flag, FrameEmbedding, Lease):
        session.execute(delete(table).where(table.frame_id.in_(ids)))
    session.execute(delete(Frame).where(Frame.id.in_(ids.correlate(None))))
    # SQLite gives the newest numbers out again, and a new label must not pass for one that a model has seen.
    newest = session.scalar(select(func.max(Revision.id))) or 0
    session.execute(update(Model).where(Model.last_revision_id > newest).values(last_revision_id=newest))
    others = select(Frame.digest, Dataset.name).join(Dataset)
    shared = [row for some in chunks(digests, 20_000) for row in session.execute(others.where(Frame.digest.in_(some)))]
    # Before the commit: after a crash the rows are still there, and erasing again finishes the work.
    for digest in digests - {row.digest for row in shared}:
        workspace.frames.path(digest).unlink(missing_ok=True)
    return shared


def _forget_jobs(session: Session, dataset: Dataset, subject: str) -> list[int]:
    """Blanks the dataset's past jobs that name the subject. Returns those whose files may show them."""
    kinds = (ExportJob.kind, ChangesJob.kind, EditJob.kind, ImportJob.kind)
    jobs = [
        job
        for job in session.scalars(select(Job).where(Job.kind.in_(kinds)))
        if repr(dataset.name) in str(job.arguments)
    ]
    for job in jobs:
        if not job.is_active and subject in f"{job.arguments} {job.message}":
            job.arguments, job.message = {"dataset": dataset.name}, "From before an erasure."
    return [job.id for job in jobs]


def _in_pipeline(workspace: Workspace, dataset: Dataset, digests: set[str], progress: Progress) -> Iterator[str]:
    root, holding = workspace.root, []
    if has_snapshot := stored_format(snapshot_folder(root, dataset.name)):
        report_file(root, dataset.name, "html").unlink(missing_ok=True)
        try:
            take_snapshot(workspace, dataset)
        except UserError as error:
            yield f"The snapshot still holds them: {error}"
    for done, version in enumerate(versions := all_versions(root)):
        progress("Looking through the versions", done / len(versions))
        try:
            if dataset.name in datasets_in(root, version):
                with open_version(root, version, dataset.name) as snapshot:
                    holding += [version.name] * any(row.digest in digests for row in snapshot.frame_rows())
        except UserError:  # Its files are not here to look into.
            holding.append(version.name)
    if holding:
        names = " ".join(holding)
        yield (
            f"Versions that hold them, or may, with their folds' models: {names}. "
            f"Drop them with `git tag -d {names}` and `git push --delete origin {names}`."
        )
    if has_snapshot or holding:
        yield (
            f"DVC's cache, its remotes and results/{dataset.name} hold them too. "
            f"Delete results/{dataset.name}/dealt.json, make a "
            "new version, and then run `dvc gc --workspace --all-tags --cloud` (without a remote, leave out --cloud)."
        )
    yield "Exports, backups and other clones are beyond this workspace: erase the subject there too."
