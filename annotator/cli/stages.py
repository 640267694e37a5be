"""The commands behind dvc.yaml. DVC runs them in the workspace's root, whatever ANNOTATOR_WORKSPACE says."""

from pathlib import Path

import click

from annotator.cli.context import open_workspace, progress_bar

_dataset = click.argument("dataset")
_model = click.argument("model")


@click.group()
def stage() -> None:
    """The stages that `dvc repro` runs."""


@stage.command()
@_dataset
def snapshot(dataset: str) -> None:
    """Write a dataset's frames and labels to snapshots/DATASET."""
    from annotator.pipeline.snapshot_stage import snapshot_dataset

    with progress_bar() as progress:
        summary = snapshot_dataset(open_workspace(Path()), dataset, progress)
    click.echo(summary)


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
