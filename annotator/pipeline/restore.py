"""Chooses which snapshots to restore, and gives a new dataset its final model."""

from collections.abc import Iterator
from contextlib import suppress

from annotator.db.datasets import check_name, find_dataset
from annotator.errors import UserError
from annotator.pipeline.adopt import adopt_final, final_models
from annotator.progress import Progress
from annotator.versioning.contents import datasets_in, open_version
from annotator.versioning.dataset_list import read_dataset_list
from annotator.versioning.dvc_lock import committed_snapshot, is_on_disk, locked_snapshot
from annotator.versioning.git import NoRepositoryError, check_no_merge, get_version
from annotator.versioning.snapshots.read import Snapshot
from annotator.versioning.snapshots.restore import Restored, restore_dataset
from annotator.versioning.snapshots.sync_state import SyncState
from annotator.workspace import Workspace, snapshot_folder


def restore(workspace: Workspace, only: str | None, tag: str | None, progress: Progress) -> Iterator[Restored]:
    """Restore every dataset, or only one, from snapshots/ or from the version that has this tag."""
    root = workspace.root
    if not (version := get_version(root, tag) if tag else None):
        with suppress(NoRepositoryError):
            check_no_merge(root)
    listed = datasets_in(root, version) if version else sorted(read_dataset_list(root))
    if not (names := [only] if only else listed):
        raise UserError("There is no snapshot to restore from.")
    for name in names:
        check_name(name)
        with workspace.database.reading() as session:
            is_new = find_dataset(session, name) is None
        if version:
            with open_version(root, version, name) as snapshot:
                yield restore_dataset(workspace, snapshot, progress, is_from_version=True)
        # A dataset that was imported here may have had no snapshot yet.
        elif only or is_new or snapshot_folder(root, name).exists() or committed_snapshot(root, name):
            yield _from_folder(workspace, name, is_new, progress)


def _from_folder(workspace: Workspace, name: str, is_new: bool, progress: Progress) -> Restored:
    root = workspace.root
    with Snapshot(snapshot_folder(root, name)) as snapshot:
        restored = restore_dataset(workspace, snapshot, progress, is_from_version=False)
    if is_new and final_models(root, name):
        restored.model = adopt_final(workspace, restored.dataset)
    committed = committed_snapshot(root, name)
    if committed and committed == locked_snapshot(root, name):
        is_included = SyncState(workspace, restored.dataset).includes(committed)
        restored.needs_pull = not (is_included or is_on_disk(workspace, name, committed))
    return restored
