"""The stage that decides what a listed dataset's snapshot is taken from."""

from pathlib import Path

from annotator.db.datasets import all_datasets
from annotator.errors import UserError
from annotator.progress import Progress
from annotator.versioning.dataset_list import PLACEHOLDER, list_datasets, read_dataset_list
from annotator.versioning.dvc_lock import committed_snapshot, how_to_fetch, is_on_disk, locked_snapshot
from annotator.versioning.git import gone_back_to
from annotator.versioning.snapshots.layout import stored_format
from annotator.versioning.snapshots.take import take_snapshot
from annotator.workspace import DATASET_LIST, Workspace, notes_file, snapshot_folder


def snapshot_dataset(workspace: Workspace, name: str, progress: Progress) -> str:
    with workspace.database.reading() as session:
        datasets = {dataset.name: dataset for dataset in all_datasets(session)}
    root = workspace.root
    if (earlier := gone_back_to(root)) and (committed := committed_snapshot(root, name)):
        if not is_on_disk(root, name, committed):
            raise UserError(
                f"{earlier} is checked out, but its snapshots/{name} is not. Run {how_to_fetch(root, name)}."
            )
        return _kept(root, name, f"{earlier} is checked out")
    if name not in datasets and stored_format(snapshot_folder(root, name)):
        if (locked := locked_snapshot(root, name)) and not is_on_disk(root, name, locked):
            raise UserError(
                f"snapshots/{name} is not the one that dvc.lock names. Run `dvc pull` (`dvc checkout` if there is no "
                "remote), after `annotator restore` if it has labels that are nowhere else."
            )
        return _kept(root, name, f"{name} is not in the database")
    if unlisted := datasets.keys() - read_dataset_list(workspace.root):
        list_datasets(workspace.root, datasets)
        raise UserError(f"{DATASET_LIST} lacked {', '.join(sorted(unlisted))}, and is mended. Run `dvc repro` again.")
    if name in datasets:
        return take_snapshot(workspace, datasets[name])
    if datasets or name != PLACEHOLDER or committed_snapshot(root, name):
        raise UserError(
            f"{name!r} is in neither the database nor snapshots/. "
            f"Run `dvc pull`, import it, or take it off {DATASET_LIST}."
        )
    from annotator.importing.demo import add_demo  # The renderer is slow to import, and seldom needed.

    add_demo(workspace, name, progress)
    return snapshot_dataset(workspace, name, progress)


def _kept(root: Path, name: str, why: str) -> str:
    if not (notes := notes_file(root, name)).exists():  # The first format had none.
        notes.write_text("{}")
    return f"{why}, so the snapshot stays as it is."
