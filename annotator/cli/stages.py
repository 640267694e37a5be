"""The commands behind dvc.yaml. DVC runs them in the workspace's root, whatever ANNOTATOR_WORKSPACE says."""

from pathlib import Path

import click

from annotator.cli.context import open_workspace, progress_bar
from annotator.errors import UserError

_dataset = click.argument("dataset")
_model = click.argument("model")


@click.group()
def stage() -> None:
    """The stages that `dvc repro` runs."""


@stage.command()
@_dataset
def snapshot(dataset: str) -> None:
    """Write a dataset's frames and labels to snapshots/DATASET."""
    from annotator.datasets import all_datasets, find_dataset
    from annotator.pipeline.snapshot import snapshot_folder, take_snapshot
    from annotator.workspace import DATASET_LIST

    workspace = open_workspace(Path())
    with workspace.database.reading() as session:
        found, nothing_imported = find_dataset(session, dataset), not all_datasets(session)
    if not found and snapshot_folder(workspace.root, dataset).is_dir():
        click.echo(f"{dataset} is not in the database, so its snapshot stays as it is.")
        return
    if not found and nothing_imported and dataset == "demo":
        from annotator.demo import add_demo

        with progress_bar() as progress:
            add_demo(workspace, dataset, progress)
        with workspace.database.reading() as session:
            found = find_dataset(session, dataset)
    if not found:
        raise UserError(
            f"{dataset!r} is in neither the database nor snapshots/. Import it, or take it off {DATASET_LIST}."
        )
    click.echo(take_snapshot(workspace, found))


@stage.command()
@_dataset
def folds(dataset: str) -> None:
    """Deal a snapshot's subjects into folds."""
    from annotator.pipeline.folds import make_folds

    click.echo(make_folds(Path(), dataset))


@stage.command()
@_dataset
@_model
def train(dataset: str, model: str) -> None:
    """Train a model for each fold."""
    from annotator.pipeline.cross_validate import train_folds

    with progress_bar() as progress:
        train_folds(Path(), dataset, model, progress)


@stage.command()
@_dataset
@_model
def evaluate(dataset: str, model: str) -> None:
    """Write the out-of-fold predictions and their scores."""
    from annotator.pipeline.cross_validate import evaluate as run

    with progress_bar() as progress:
        summary = run(Path(), dataset, model, progress)
    click.echo(summary)
