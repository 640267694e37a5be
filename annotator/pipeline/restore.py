"""Goes on from snapshots: chooses which to restore, and gives a new dataset its final model."""

from collections.abc import Iterator

from annotator.db.datasets import check_name, find_dataset
from annotator.errors import UserError
from annotator.pipeline.adopt import adopt_final, final_models
from annotator.progress import Progress
from annotator.versioning.contents import datasets_in, open_version
from annotator.versioning.dataset_list import read_dataset_list
from annotator.versioning.dvc_lock import committed_snapshot, how_to_fetch, is_on_disk, locked_snapshot
from annotator.versioning.git import get_version
from annotator.versioning.snapshots.read import Snapshot
from annotator.versioning.snapshots.restore import restore_dataset
from annotator.versioning.snapshots.sync_state import SyncState
from annotator.workspace import Workspace, snapshot_folder


def restore(workspace: Workspace, dataset: str | None, version: str | None, progress: Progress) -> Iterator[str]:
    """By default every dataset, from snapshots/. Yields what was done to each."""
    root, chosen = workspace.root, get_version(workspace.root, version) if version else None
    listed = datasets_in(root, chosen) if chosen else sorted(read_dataset_list(root))
    if not (names := [dataset] if dataset else listed):
        raise UserError("There is no snapshot to restore from.")
    for name in names:
        check_name(name)
        if chosen:
            with open_version(root, chosen, name) as snapshot:
                said = restore_dataset(workspace, snapshot, progress)[1]
            yield said
        else:
            yield from _from_folder(workspace, name, bool(dataset), progress)


def _from_folder(workspace: Workspace, name: str, is_asked_for: bool, progress: Progress) -> Iterator[str]:
    root, committed = workspace.root, committed_snapshot(workspace.root, name)
    with workspace.database.reading() as session:
        is_new = find_dataset(session, name) is None
    if not (is_asked_for or is_new or committed or snapshot_folder(root, name).exists()):
        return  # It was imported here, and has had no snapshot yet.
    with Snapshot(snapshot_folder(root, name)) as snapshot:
        dataset, said = restore_dataset(workspace, snapshot, progress)
    if is_new and final_models(root, name):
        said += f" It proposes with {adopt_final(workspace, dataset).title}."
    yield said
    if (
        committed
        and committed == locked_snapshot(root, name)
        and not (SyncState(workspace, dataset).includes(committed.folder) or is_on_disk(root, name, committed))
    ):
        yield f"dvc.lock names another snapshot of {name}. Run {how_to_fetch(root, name)}, and restore again."
