"""Checks the database against the stored files, and against itself."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache
from pathlib import Path

from sqlalchemy import select, text
from sqlalchemy.orm import Session

from annotator.admin.purge import journals
from annotator.db.datasets import GONE, all_datasets, given_name
from annotator.db.erasures import unfinished_erasures
from annotator.db.frames import recorded_digests
from annotator.db.labels import current_labels, latest_revisions
from annotator.db.recordings import recordings_of
from annotator.db.tables import Dataset, Frame, ModelStatus
from annotator.label import are_all_eyes
from annotator.models.history import load_model, model_history
from annotator.progress import Progress
from annotator.workspace import Workspace
from ml.parallel import chunks

_CHUNK = 500  # frames


class FaultKind(Enum):
    DAMAGED_DATABASE = auto()
    LOST_DATABASE = auto()
    BROKEN_REFERENCE = auto()
    STRAY_FILE = auto()
    MISSING_FILE = auto()
    DAMAGED_FILE = auto()
    MISSING_RECORDING = auto()
    DAMAGED_RECORDING = auto()
    WRONGLY_LABELLED = auto()
    WRONGLY_UNLABELLED = auto()
    BROKEN_MODEL = auto()
    UNFINISHED_ERASURE = auto()
    UNFINISHED_DELETION = auto()
    UNFINISHED_PURGE = auto()


@dataclass(frozen=True)
class Fault:
    kind: FaultKind
    dataset: str | None = None
    frame: tuple[str, int] | None = None  # its path and index
    file: Path | None = None
    model_id: int | None = None
    tables: tuple[str, str] | None = None  # of a row, and of the missing row that it refers to
    cause: str | None = None  # as SQLite or the model's loader reports it
    options: str = ""  # of the command that finishes it


def faults_in(workspace: Workspace, progress: Progress) -> Iterator[Fault]:
    # Listed first: a file that an import adds meanwhile would otherwise seem to belong to no frame.
    with workspace.lock("import"):
        stored = {path.name for path in workspace.frames.root.glob("??/*")}
    for name, journal in journals(workspace).items():
        if journal.is_unfinished:
            yield Fault(FaultKind.UNFINISHED_PURGE, name, options=" --remotes" if journal.with_remotes else "")
    with workspace.database.reading() as session:
        for erasure, erased_from in unfinished_erasures(session):
            kind = FaultKind.UNFINISHED_DELETION if GONE in erased_from.name else FaultKind.UNFINISHED_ERASURE
            yield Fault(kind, given_name(erased_from))
            stored.difference_update(erasure.frames["unfinished"])
        if workspace.database.is_sqlite:
            for line in session.scalars(text("PRAGMA integrity_check")):
                if line != "ok":
                    yield Fault(FaultKind.DAMAGED_DATABASE, cause=line)
            for row in session.execute(text("PRAGMA foreign_key_check")):
                yield Fault(FaultKind.BROKEN_REFERENCE, tables=(row.table, row.parent))
        for dataset in all_datasets(session):
            yield from _in_frames(workspace, session, dataset, progress)
            yield from _in_recordings(workspace, session, dataset, progress)
            yield from _in_models(workspace, session, dataset)
        known = {*session.scalars(select(Frame.digest)), *recorded_digests(session)}
    if stored and not known:
        yield Fault(FaultKind.LOST_DATABASE)
    else:
        yield from (Fault(FaultKind.STRAY_FILE, file=workspace.frames.path(name)) for name in sorted(stored - known))


def _in_frames(workspace: Workspace, session: Session, dataset: Dataset, progress: Progress) -> Iterator[Fault]:
    query = select(Frame.id, Frame.path, Frame.index.label("page"), Frame.digest, Frame.labelled)
    frames = session.execute(query.where(Frame.dataset_id == dataset.id).order_by(Frame.id)).all()
    is_intact = lru_cache(maxsize=64)(workspace.frames.has)  # The pages of one file follow each other.
    for number, chunk in enumerate(chunks(frames, _CHUNK)):
        progress(f"Checking {dataset.name}", _CHUNK * number / len(frames))
        workspace.frames.expect(frame.digest for frame in chunk)
        revisions = latest_revisions(session, [frame.id for frame in chunk])
        for frame in chunk:
            if not is_intact(frame.digest):
                file = workspace.frames.path(frame.digest)
                kind = FaultKind.DAMAGED_FILE if file.exists() else FaultKind.MISSING_FILE
                yield Fault(kind, dataset.name, (frame.path, frame.page), file)
            is_labelled = are_all_eyes(current_labels(revisions[frame.id]))
            if frame.labelled != is_labelled:
                kind = FaultKind.WRONGLY_LABELLED if frame.labelled else FaultKind.WRONGLY_UNLABELLED
                yield Fault(kind, dataset.name, (frame.path, frame.page))


def _in_recordings(workspace: Workspace, session: Session, dataset: Dataset, progress: Progress) -> Iterator[Fault]:
    for done, recording in enumerate(recordings := recordings_of(session, dataset)):
        progress(f"Checking the recordings of {dataset.name}", done / len(recordings))
        for digest in (recording.digest, recording.index_digest):
            if not workspace.frames.has(digest):
                file = workspace.frames.path(digest)
                kind = FaultKind.DAMAGED_RECORDING if file.exists() else FaultKind.MISSING_RECORDING
                yield Fault(kind, dataset.name, (recording.path, 0), file)


def _in_models(workspace: Workspace, session: Session, dataset: Dataset) -> Iterator[Fault]:
    kept = [model for model in model_history(session, dataset) if model.status != ModelStatus.DELETED]
    for model in {model.folder: model for model in kept}.values():  # Copies share a folder.
        try:
            load_model(workspace, model, dataset.kind)
        except Exception as error:  # ONNX Runtime's errors have no common type.
            yield Fault(FaultKind.BROKEN_MODEL, dataset.name, model_id=model.id, cause=str(error))
