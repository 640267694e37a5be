"""The commands behind dvc.yaml. DVC runs them in the workspace's root, whatever ANNOTATOR_WORKSPACE says."""

import os
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import click

from annotator.cli.context import open_workspace, progress_bar
from annotator.progress import Progress, throttled
from annotator.wording import counted

_REPORT_SECONDS = 0.5
_dataset = click.argument("dataset")
_model = click.argument("model")


def _progress() -> AbstractContextManager[Progress]:
    """Report to the process that is making a version, or else to the terminal."""
    from annotator.pipeline.reproduce import PARENT_LISTENS, report_to_parent

    if PARENT_LISTENS not in os.environ:
        return progress_bar()
    report_to_parent(f"Running stage '{os.environ['DVC_STAGE']}'", 0)
    return nullcontext(throttled(report_to_parent, _REPORT_SECONDS))


@click.group()
def stage() -> None:
    """The stages that `dvc repro` runs."""
    from ml.parallel import end_with_parent

    end_with_parent()  # If DVC is killed, its next run must not find this one still writing.


@stage.command()
@_dataset
def snapshot(dataset: str) -> None:
    """Write a dataset's frames and labels to snapshots/DATASET."""
    from annotator.pipeline.reports.card_bounds import write_bounds
    from annotator.pipeline.snapshot_stage import SnapshotKept, snapshot_dataset

    with _progress() as progress:
        result = snapshot_dataset(workspace := open_workspace(Path()), dataset, progress)
        write_bounds(workspace, dataset, isinstance(result, SnapshotKept))
    if isinstance(result, SnapshotKept):
        why = f"{result.head.title} is checked out" if result.head else f"{dataset} is not in the database"
        click.echo(f"{why}, so the snapshot stays as it is.")
    else:
        revisions = counted(result.revisions, "revision")
        click.echo(f"{dataset}: {counted(result.frames, 'frame')}, and {revisions} of their labels.")


@stage.command()
@_dataset
def folds(dataset: str) -> None:
    """Deal a snapshot's subjects into folds."""
    from annotator.pipeline.folds import make_folds

    with _progress() as progress:
        made, labels, groups, moved = make_folds(Path(), dataset, progress)
    if made.no_scores:
        lacks = "gets no scores" if made.included else "keeps no scores or models"
        click.echo(f"{dataset} is versioned, but {lacks}: {made.no_scores}")
    else:
        size = f"{counted(labels, 'label')} of {counted(groups, made.unit)}"
        filled = f" Folds had lost all their subjects, so {counted(moved, 'subject')} changed fold." if moved else ""
        click.echo(f"{dataset}: {size}, in {len(made.numbers)} folds {made.title}.{filled}")
        if made.duplicates:
            frames = counted(len(made.duplicates), "frame")
            click.echo(f"{dataset}: {frames} with a duplicate in another fold, whose model will not learn from them.")


@stage.command()
@_dataset
@_model
def train(dataset: str, model: str) -> None:
    """Train a model for each fold, and a final one."""
    from annotator.pipeline.train import train_folds

    with _progress() as progress:
        train_folds(Path(), dataset, model, progress)


@stage.command()
@_dataset
@_model
def evaluate(dataset: str, model: str) -> None:
    """Write the out-of-fold predictions and their scores."""
    from annotator.pipeline.evaluate import evaluate

    with _progress() as progress:
        scored, scores = evaluate(Path(), dataset, model, progress)
    if scored.no_scores:
        click.echo(f"{dataset} has no scores: {scored.no_scores}")
    else:
        listed = ", ".join(f"{metric} {value:g}" for metric, value in scores.items())
        click.echo(f"{dataset}, {model}, {scored.title}: {listed}")


@stage.command()
@_dataset
def report(dataset: str) -> None:
    """Write the report and the data card."""
    from annotator.pipeline.reports.report import write_report
    from annotator.workspace import report_file

    with _progress():
        write_report(Path(), dataset)
    page, card = report_file(Path(), dataset, "html"), report_file(Path(), dataset, "md")
    click.echo(f"The report is {page}, and the data card {card}.")
