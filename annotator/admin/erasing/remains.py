"""Finds what still holds somebody after an erasure or a purge, so that it can be named."""

from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session

from annotator.admin.backup_list import backups_of
from annotator.admin.erasing.dvc_objects import open_objects
from annotator.admin.erasing.locks import LockRedactor, parse_lock
from annotator.admin.erasing.models import models_to_purge
from annotator.admin.erasing.remotes import Remote, remotes_of
from annotator.db.datasets import find_dataset
from annotator.db.scrub import write_ahead_log
from annotator.db.tables import Erasure, Frame
from annotator.errors import UserError
from annotator.progress import Progress
from annotator.versioning.contents import datasets_in
from annotator.versioning.git import all_versions, file_in
from annotator.versioning.redaction import redaction_of
from annotator.workspace import Workspace, results_folder
from ml.parallel import chunks


@dataclass
class Remains:
    dataset: str
    # What only a person can judge:
    shared: dict[str, int] = field(default_factory=dict)  # by other dataset: its frames that have the same files
    lookalikes: list[Frame] = field(default_factory=list)
    mentions: list[Frame] = field(default_factory=list)  # with the name in a folder, an attribute or a comment
    # What a purge clears:
    models: list[int] = field(default_factory=list)
    versions: list[str] = field(default_factory=list)  # that hold the frames, or may
    cache: Path | None = None  # DVC's, if the pipeline has put a snapshot there
    results: Path | None = None
    fault: str | None = None  # why versions and the cache could not be looked through
    # What is beyond this workspace, or not its to delete:
    remotes: list[Remote] = field(default_factory=list)
    backups: list[str] = field(default_factory=list)
    uploads: list[Path] = field(default_factory=list)
    write_ahead_log: str | None = None


def remains_after(workspace: Workspace, name: str, erasure: Erasure, progress: Progress) -> Remains:
    record, root = erasure.frames, workspace.root
    remains = Remains(name, record.get("shared", {}), write_ahead_log=write_ahead_log(workspace.database))
    with workspace.database.reading() as session:
        remains.lookalikes = _frames(session, record.get("lookalikes", []))
        remains.mentions = _frames(session, record.get("mentions", []))
        dataset = find_dataset(session, name)
        remains.models = [model.id for model in models_to_purge(workspace, session, name)]
    remains.backups, remains.uploads = backups_of(workspace), sorted(workspace.uploads.glob("*"))
    if any(results_folder(root, name).glob("*/weights/*/")):
        remains.results = results_folder(root, name)
    try:
        remains.remotes = remotes_of(root)
        if (root / "dvc.lock").exists() or all_versions(root):
            _look_through_versions(workspace, remains, is_deleted=dataset is None, progress=progress)
    except UserError as error:
        remains.fault = str(error)
    return remains


def _frames(session: Session, ids: list[int]) -> list[Frame]:
    return [frame for batch in chunks(ids) for frame in session.scalars(select(Frame).where(Frame.id.in_(batch)))]


def _look_through_versions(workspace: Workspace, remains: Remains, is_deleted: bool, progress: Progress) -> None:
    root, name = workspace.root, remains.dataset
    with workspace.database.reading() as session:
        redaction = redaction_of(session, name)
    with open_objects(root) as objects:
        redactor = LockRedactor(objects, workspace.frames, name, redaction, is_deleted)
        versions = [version for version in reversed(all_versions(root)) if name in datasets_in(root, version)]
        for done, version in enumerate(versions):
            progress("Looking through the versions", done / len(versions))
            snapshot = redactor.snapshot_in(parse_lock(file_in(root, version, "dvc.lock"), version.ref))
            if snapshot and redactor.holds_erased(snapshot):
                remains.versions.append(version.name)
        if any(map(redactor.holds_erased, redactor.stored_snapshots())):
            remains.cache = Path(objects.repo.cache.local_cache_dir)
