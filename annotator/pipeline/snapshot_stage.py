"""The stage that decides what a listed dataset's snapshot is taken from."""

from annotator.datasets import all_datasets
from annotator.errors import UserError
from annotator.pipeline.dataset_list import PLACEHOLDER, list_datasets, read_dataset_list
from annotator.progress import Progress
from annotator.snapshots.layout import notes_file, snapshot_folder, stored_format
from annotator.snapshots.take import take_snapshot
from annotator.versions.git import checked_out_version
from annotator.workspace import DATASET_LIST, Workspace


def snapshot_dataset(workspace: Workspace, name: str, progress: Progress) -> str:
    with workspace.database.reading() as session:
        datasets = {dataset.name: dataset for dataset in all_datasets(session)}
    version = checked_out_version(workspace.root)
    if stored_format(snapshot_folder(workspace.root, name)) and (version or name not in datasets):
        if not (notes := notes_file(workspace.root, name)).exists():  # The first format had none.
            notes.write_text("{}")
        why = f"Version {version} is checked out" if version else f"{name} is not in the database"
        return f"{why}, so the snapshot stays as it is."
    if unlisted := datasets.keys() - read_dataset_list(workspace.root):
        list_datasets(workspace.root, datasets)
        raise UserError(f"{DATASET_LIST} lacked {', '.join(sorted(unlisted))}, and is mended. Run `dvc repro` again.")
    if name in datasets:
        return take_snapshot(workspace, datasets[name])
    if datasets or name != PLACEHOLDER:
        raise UserError(
            f"{name!r} is in neither the database nor snapshots/. "
            f"Run `dvc pull`, import it, or take it off {DATASET_LIST}."
        )
    from annotator.demo import add_demo  # The renderer is slow to import, and seldom needed.

    add_demo(workspace, name, progress)
    return snapshot_dataset(workspace, name, progress)
