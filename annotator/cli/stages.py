"""The commands behind dvc.yaml. DVC runs them in the workspace's root, whatever ANNOTATOR_WORKSPACE says."""

from pathlib import Path

import click

from annotator.cli.context import open_workspace, progress_bar

_dataset = click.argument("dataset")
_model = click.argument("model")


@click.group()
def stage() -> None:
    """The stages that `dvc repro` runs."""
    from ml.parallel import end_with_parent

    end_with_parent()  # If DVC is killed, its next run must not find this one still writing.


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

    with progress_bar() as progress:
        summary = make_folds(Path(), dataset, progress)
    click.echo(summary)


@stage.command()
@_dataset
@_model
def train(dataset: str, model: str) -> None:
    """Train a model for each fold, and a final one."""
    from annotator.pipeline.train import train_folds

    with progress_bar() as progress:
        train_folds(Path(), dataset, model, progress)


@stage.command()
@_dataset
@_model
def evaluate(dataset: str, model: str) -> None:
    """Write the out-of-fold predictions and their scores."""
    from annotator.pipeline.evaluate import evaluate as run

    with progress_bar() as progress:
        summary = run(Path(), dataset, model, progress)
    click.echo(summary)


@stage.command()
@_dataset
def report(dataset: str) -> None:
    """Write the report and the data card."""
    from annotator.pipeline.reports.report import write_report

    click.echo(write_report(Path(), dataset))
