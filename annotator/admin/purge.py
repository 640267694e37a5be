"""Clears what erasures leave: versions, DVC's cache, results and models, and if asked the remotes.

No version is deleted. Each gets files without what was erased, and only then do the old files go.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from filelock import Timeout
from pydantic import BaseModel
from sqlalchemy.orm import Session

from annotator.admin.backup_list import backups_of
from annotator.admin.erasing.commits import check_on_branch
from annotator.admin.erasing.dvc_objects import DvcObjects, md5_of, open_objects
from annotator.admin.erasing.locks import LockRedactor
from annotator.admin.erasing.models import models_to_purge, stored_models
from annotator.admin.erasing.remotes import Remote, fetch_all, push_moved, remotes_of
from annotator.admin.erasing.versions import VersionRewriter
from annotator.admin.erasure import (
    cache_working_folder,
    delete_working_files,
    finish_erasures,
    redact_working_folder,
    reopen_old_erasures,
)
from annotator.db.datasets import deleted_datasets, find_dataset, get_dataset
from annotator.db.erasures import erasures_of, last_erasure_id, summarise
from annotator.db.tables import Dataset, ModelOrigin
from annotator.durable import write_whole
from annotator.errors import UserError
from annotator.models.activation import delete_model
from annotator.models.ancestry import heirs_of
from annotator.progress import Progress
from annotator.versioning.dvc_lock import SnapshotHashes, committed_snapshot
from annotator.versioning.redaction import Redaction, redaction_of
from annotator.versioning.snapshots.sync_state import SyncState
from annotator.workspace import Workspace


class Journal(BaseModel):
    """What the purges of a dataset have found. It is written first, as deleting hides what a file was part of."""

    objects: list[str] = []
    is_unfinished: bool = False
    with_remotes: bool = False


@dataclass(frozen=True)
class PurgePlan:
    dataset: str
    is_deleted: bool
    models: list[int]
    of_other_datasets: list[int]  # those among them that only began from a model of this one
    remotes: list[Remote]
    backups: list[str]


@dataclass
class PurgeResult:
    plan: PurgePlan
    with_remotes: bool
    versions: list[str] = field(default_factory=list)  # that were rewritten
    incomplete: list[str] = field(default_factory=list)  # versions and branches that could not be
    files: int = 0  # deleted from DVC's cache and remotes
    models: list[int] = field(default_factory=list)
    empty: list[Remote] = field(default_factory=list)  # as is one that is not mounted
    with_others: list[Remote] = field(default_factory=list)  # that keep what was erased, in somebody else's snapshots
    outside_cache: str | None = None  # its folder, if it does the same


def plan_purge(workspace: Workspace, name: str) -> PurgePlan:
    """Return what can be told before DVC has looked into the versions."""
    with workspace.database.reading() as session:
        if last_erasure_id(session, name) is None:
            raise UserError(f"Nothing was erased from {get_dataset(session, name).name}, so there is nothing to purge.")
        dataset = find_dataset(session, name)
        models = models_to_purge(workspace, session, name)
    others = [model.id for model in models if not dataset or model.dataset_id != dataset.id]
    ids = [model.id for model in models]
    return PurgePlan(name, dataset is None, ids, others, remotes_of(workspace.root), backups_of(workspace))


def purge(workspace: Workspace, name: str, with_remotes: bool, author: str, progress: Progress) -> PurgeResult:
    root, plan = workspace.root, plan_purge(workspace, name)
    result, remotes = PurgeResult(plan, with_remotes), plan.remotes if with_remotes else []
    reopen_old_erasures(workspace, name)
    finish_erasures(workspace, progress)
    with _no_new_version(workspace):
        check_on_branch(root)
        fetched = {remote.name: fetch_all(root, remote.name) for remote in remotes if remote.tool == "git"}
        stores = [remote for remote in remotes if remote.tool == "DVC"]
        with open_objects(root, [store.name for store in stores], locked=True) as objects:
            result.empty = [store for store in stores if not objects.held_by(store.name)]
            journal = read_journal(workspace, name)
            journal.is_unfinished, journal.with_remotes = True, with_remotes
            _write_journal(workspace, name, journal)
            rewriter = _rewrite(workspace, objects, result, author, progress)
            doomed = rewriter.unwanted(set(journal.objects))
            journal.objects = sorted(doomed)
            _write_journal(workspace, name, journal)
            result.models = _delete_models(workspace, name, doomed)
            for store in stores:
                if store.name == objects.default_remote or doomed & objects.held_by(store.name):
                    progress(f"Pushing to {store.name}", 0)
                    objects.upload(store.name, rewriter.needed_on(store.name))
            for remote, refs in fetched.items():
                push_moved(root, remote, refs)
            progress("Deleting the old files", 0)
            rewriter.forget_runs(doomed)
            result.files = objects.delete(doomed)
            result.with_others = [store for store in stores if rewriter.has_others_snapshots(store.name)]
            if objects.outside_cache and rewriter.has_others_snapshots(None):
                result.outside_cache = objects.outside_cache
            journal.is_unfinished = False
            _write_journal(workspace, name, journal)
    return result


def journal_file(workspace: Workspace, name: str) -> Path:
    return workspace.purges / f"{name}.json"


def read_journal(workspace: Workspace, name: str) -> Journal:
    path = journal_file(workspace, name)
    return Journal.model_validate_json(path.read_bytes()) if path.exists() else Journal()


def journals(workspace: Workspace) -> dict[str, Journal]:
    return {path.stem: read_journal(workspace, path.stem) for path in sorted(workspace.purges.glob("*.json"))}


def _rewrite(
    workspace: Workspace, objects: DvcObjects, result: PurgeResult, author: str, progress: Progress
) -> VersionRewriter:
    """Give the versions, the branches and the working folder their new files, and note that in `result`."""
    name, is_deleted = result.plan.dataset, result.plan.is_deleted
    with workspace.database.reading() as session:
        redaction = _all_deleted(session, name) if is_deleted else redaction_of(session, name)
    redactor = LockRedactor(objects, workspace.frames, name, redaction, whole=is_deleted)
    rewriter = VersionRewriter(workspace.root, objects, redactor)
    rewriter.survey(progress)
    committed = committed_snapshot(workspace.root, name)
    changed, incomplete = rewriter.rewrite_tips(author, progress)
    _stay_included(workspace, name, committed)
    result.versions = [tip.name for tip in changed if tip.is_version]
    result.incomplete = [tip.name for tip in incomplete]
    if not rewriter.rewrite_working_folder() and all(tip.is_version for tip in incomplete):
        result.incomplete.append("dvc.lock")
    if is_deleted:
        delete_working_files(workspace, name)
    else:
        redact_working_folder(workspace, name, redaction)
        cache_working_folder(workspace.root, name, objects)
    return rewriter


def _stay_included(workspace: Workspace, name: str, before: SnapshotHashes | None) -> None:
    """If the database had all of the last commit's snapshot, remember that it has all of the rewritten one."""
    with workspace.database.reading() as session:
        dataset = find_dataset(session, name)
    if dataset and before and (after := committed_snapshot(workspace.root, name)):
        with workspace.lock(f"snapshot-{name}"):
            if (state := SyncState(workspace, dataset)).includes(before):
                state.include(after)


def _write_journal(workspace: Workspace, name: str, journal: Journal) -> None:
    write_whole(journal_file(workspace, name), journal.model_dump_json())


@contextmanager
def _no_new_version(workspace: Workspace) -> Iterator[None]:
    try:
        lock = workspace.lock("version").acquire(timeout=0)
    except Timeout:
        raise UserError("A version, a backup or another purge is under way. Try again when it has ended.") from None
    with lock:
        yield


def _all_deleted(session: Session, name: str) -> Redaction:
    erasures = [erasure for dataset in deleted_datasets(session, name) for erasure in erasures_of(session, dataset)]
    return Redaction(summarise(session, erasures, None))


def _delete_models(workspace: Workspace, name: str, doomed: set[str]) -> list[int]:
    """Delete those that learned from erased labels, also if they were adopted from the pipeline after the erasure."""
    with workspace.database.reading() as session:
        dataset = find_dataset(session, name)
        stored = stored_models(workspace, session, dataset) if dataset else []
        adopted = [
            model
            for model in stored
            if model.origin == ModelOrigin.PIPELINE
            and any(
                md5_of(file.read_bytes()) in doomed for file in (workspace.models / str(model.folder)).glob("*.onnx")
            )
        ]
        models = (*models_to_purge(workspace, session, name), *adopted, *heirs_of(workspace, session, adopted))
        datasets = {model.id: session.get_one(Dataset, model.dataset_id) for model in models}
    for model_id in sorted(datasets):
        delete_model(workspace, datasets[model_id], model_id)
    return sorted(datasets)
