"""The stage that takes a listed dataset's snapshot from the database, or leaves the one on disk as it is."""

from dataclasses import dataclass

from annotator.db.datasets import all_datasets
from annotator.errors import UserError
from annotator.progress import Progress
from annotator.versioning.dataset_list import PLACEHOLDER, list_datasets, read_dataset_list
from annotator.versioning.dvc_lock import PULL, committed_snapshot, how_to_fetch, is_on_disk, locked_snapshot
from annotator.versioning.git import DetachedHead, detached_head
from annotator.versioning.snapshots.layout import stored_manifest
from annotator.versioning.snapshots.take import SnapshotTaken, take_snapshot
from annotator.workspace import DATASET_LIST, Workspace, snapshot_folder


@dataclass(frozen=True)
class SnapshotKept:
    head: DetachedHead | None  # what is checked out; None if it is kept because the database lacks the dataset


def snapshot_dataset(workspace: Workspace, name: str, progress: Progress) -> SnapshotTaken | SnapshotKept:
    root = workspace.root
    with workspace.database.reading() as session:
        datasets = {dataset.name: dataset for dataset in all_datasets(session)}
    manifest = stored_manifest(snapshot_folder(root, name))
    if (head := detached_head(root)) and (committed := committed_snapshot(root, name)):
        if not is_on_disk(workspace, name, committed):
            fetch = how_to_fetch(root, name)
            raise UserError(f"{head.title} is checked out, but its snapshots/{name} is not. Run {fetch}.")
        return SnapshotKept(head)
    if manifest and name not in datasets:
        if (locked := locked_snapshot(root, name)) and not is_on_disk(workspace, name, locked):
            raise UserError(
                f"snapshots/{name} is not the one that dvc.lock names. "
                f"Run {PULL}, after `annotator restore` if it has labels that are nowhere else."
            )
        return SnapshotKept(None)
    if unlisted := datasets.keys() - read_dataset_list(root):
        list_datasets(root, datasets)
        raise UserError(f"{DATASET_LIST} lacked {', '.join(sorted(unlisted))}, and is mended. Run `dvc repro` again.")
    if name in datasets:
        return take_snapshot(workspace, datasets[name])
    if datasets or name != PLACEHOLDER or committed_snapshot(root, name):
        advice = f"Run `dvc pull`, import it, or take it off {DATASET_LIST}."
        raise UserError(f"{name!r} is in neither the database nor snapshots/. {advice}")
    from annotator.importing.demo import add_demo  # The renderer is slow to import, and seldom needed.

    add_demo(workspace, name, progress)
    return snapshot_dataset(workspace, name, progress)
