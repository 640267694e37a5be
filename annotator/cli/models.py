"""Commands that train, export, inherit and delete models."""

import math
import os
import time
from functools import partial
from pathlib import Path

import click

from annotator.cli.context import NumberRange, dataset_option, open_dataset, progress_bar, workspace_option
from annotator.errors import UserError
from annotator.runtime import core_count, use_threads
from ml.models.registry import ARCHITECTURES, DEFAULT_MODEL

_MOST_STEPS = 4000
_STARTER_PARTS = ("eye", "face", "finder")
_model_option = click.option(
    "--model", metavar="NAME", help=f"{', '.join(ARCHITECTURES)}. Default: the dataset's, at first {DEFAULT_MODEL}."
)


@click.command()
@dataset_option
@_model_option
@click.option("--seconds", type=NumberRange(0, min_open=True), metavar="N", help="Finish within this time.")
@workspace_option
def train(dataset: str, model: str | None, seconds: float | None) -> None:
    """Train on a dataset's labels, and propose with the result unless it is worse."""
    deadline = time.monotonic() + (seconds or math.inf)
    from annotator.db.tables import ModelStatus
    from annotator.messages.frames import with_unreadable
    from annotator.messages.models import describe_failure, describe_model
    from annotator.models.train import train_dataset

    workspace, chosen = open_dataset(dataset)
    architecture = model or chosen.architecture
    use_threads(1)
    with progress_bar() as progress:
        training = train_dataset(
            workspace, chosen, architecture, _MOST_STEPS, progress, deadline, choose=bool(model), threads=core_count()
        )
    trained = training.model
    title = f"{trained.title} ({trained.steps:,} steps, {trained.seconds:.0f} s)"
    reason = describe_model(trained)
    if trained.status == ModelStatus.PROMOTED:
        message = f"{dataset} now uses {title}. {reason}"
    else:
        message = f"{title} {describe_failure(trained)}, and is set aside. {reason} "
        message += "The page Models and jobs can put it to work."
    click.echo(with_unreadable(message, training.unreadable))


@click.command()
@click.argument("directory", type=click.Path(file_okay=False, path_type=Path))
@dataset_option
@_model_option
@workspace_option
def export_model(directory: Path, dataset: str, model: str | None) -> None:
    """Write a dataset's model to a new folder, to predict with or to start from."""
    from annotator.models import export
    from annotator.models.history import named_model

    workspace, chosen = open_dataset(dataset)
    exported = named_model(workspace, chosen, model)
    export.export_model(workspace, chosen, exported, directory)
    click.echo(f"Wrote {exported.title}, to {directory}.")


@click.command()
@click.argument("source")
@dataset_option
@click.option("--model", metavar="NAME", help="Which of the other dataset's models. Default: the one in use.")
@workspace_option
def start_from(source: str, dataset: str, model: str | None) -> None:
    """Propose with another dataset's model, or an exported folder's, and train on from it.

    SOURCE is a dataset's name, or else a folder. Write ./NAME for a folder that has the name of a dataset.
    """
    from annotator.db.datasets import find_dataset, get_dataset
    from annotator.messages.models import describe_start
    from annotator.models import inheritance

    workspace, chosen = open_dataset(dataset)
    with workspace.database.reading() as session:
        is_path = os.sep in source or Path(source).exists()
        other = find_dataset(session, source) if is_path else get_dataset(session, source)
    if other:
        inherited = inheritance.start_from_dataset(workspace, chosen, other, model)
    elif model:
        raise UserError(f"{source} is a folder, which holds one model. Leave out --model.")
    else:
        inherited = inheritance.start_from_folder(workspace, chosen, Path(source))
    with workspace.database.reading() as session:
        start = inheritance.training_start(workspace, session, chosen, inherited.architecture)
    click.echo(f"{dataset} now uses a copy of the {inherited.architecture} model of {source}, as model {inherited.id}.")
    click.echo(describe_start(start, inherited.architecture))


@click.command()
@click.argument("number", type=int)
@dataset_option
@click.option("--yes", is_flag=True, help="Do not ask.")
@workspace_option
def delete_model(number: int, dataset: str, yes: bool) -> None:
    """Delete a trained model's files for good."""
    from annotator.messages.models import describe_deletion
    from annotator.models import activation
    from annotator.models.deletion import plan_deletion

    workspace, chosen = open_dataset(dataset)
    with workspace.database.reading() as session:
        plan = plan_deletion(session, chosen, number)
    if not (yes or _is_confirmed(f"{describe_deletion(plan)} Go on?")):
        raise UserError("Nothing is deleted. To delete it without being asked, as in a script, add --yes.")
    deleted = activation.delete_model(workspace, chosen, number)
    click.echo(f"Model {deleted.id} of {dataset} is deleted.")


def _is_confirmed(question: str) -> bool:
    try:
        return click.confirm(question)
    except click.Abort:  # There is nobody to answer, or they pressed Ctrl-C.
        return False


@click.command()
@click.argument("directory", type=click.Path(file_okay=False, path_type=Path))
@click.option("--part", "parts", type=click.Choice(_STARTER_PARTS), multiple=True, help="Default: all.")
@click.option("--steps", type=click.IntRange(1), help="Default: each part's own.")
def train_starter(directory: Path, parts: tuple[str, ...], steps: int | None) -> None:
    """Train the starter, on rendered frames alone."""
    from ml.recipes.starter import STEPS, train_starter

    use_threads(1)
    with progress_bar() as progress:
        for part in parts or _STARTER_PARTS:
            train_starter(part, directory / part, steps or STEPS[part], partial(progress, f"Training {part}"))
    click.echo(f"Wrote {directory}.")
