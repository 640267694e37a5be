"""Commands that train and predict in the foreground."""

import math
import time
from functools import partial
from pathlib import Path

import click

from annotator.cli.context import dataset_option, kind_choice, open_workspace, progress_bar, workspace_option
from annotator.cores import core_count, use_threads
from annotator.errors import UserError
from ml.registry import ARCHITECTURES, DEFAULT_MODEL

_MOST_STEPS = 4000
_model_option = click.option(
    "--model", metavar="NAME", help=f"{', '.join(ARCHITECTURES)}. Default: the dataset's, at first {DEFAULT_MODEL}."
)


@click.command()
@dataset_option
@_model_option
@click.option("--seconds", type=click.FloatRange(0, min_open=True), metavar="N", help="Finish within this time.")
@workspace_option
def train(dataset: str, model: str | None, seconds: float | None) -> None:
    """Train on a dataset's labels, and propose with the result."""
    deadline = time.monotonic() + (seconds or math.inf)
    from annotator.datasets import get_dataset
    from annotator.learning.train import train_dataset

    workspace = open_workspace()
    with workspace.database.reading() as session:
        chosen = get_dataset(session, dataset)
    use_threads(core_count())
    with progress_bar() as progress:
        trained = train_dataset(
            workspace, chosen, model or chosen.architecture, _MOST_STEPS, progress, deadline, choose=True
        )
    click.echo(f"{dataset} now uses {trained.title} ({trained.steps:,} steps, {trained.seconds:.0f} s).")


@click.command()
@click.argument("path", type=click.Path(path_type=Path))
@click.option("--output", required=True, type=click.Path(dir_okay=False, path_type=Path), metavar="FILE.csv")
@click.option("--dataset", metavar="NAME", help="Use this dataset's model. Default: the starter.")
@click.option("--kind", type=kind_choice, help="Without --dataset. Default: eye.")
@_model_option
@click.option("--threads", type=click.IntRange(1, 256), metavar="N", help="Default: one per core.")
@workspace_option
def predict(
    path: Path, output: Path, dataset: str | None, kind: str | None, model: str | None, threads: int | None
) -> None:
    """Write a table of predictions for an image, folder or zip."""
    from annotator.datasets import get_dataset
    from annotator.learning.models import current_model, load_model, load_starter, trained_model
    from annotator.learning.predict import predict_path
    from ml.pupil import Kind

    if dataset is None:
        network, frame_kind = load_starter(model or DEFAULT_MODEL), Kind(kind or Kind.EYE)
    else:
        workspace = open_workspace()
        with workspace.database.reading() as session:
            chosen = get_dataset(session, dataset)
            wanted = trained_model(session, chosen, model) if model else current_model(session, chosen)
            network, frame_kind = load_model(workspace, wanted, gpu=True), chosen.kind
        if kind not in (None, frame_kind):
            raise UserError(f"The dataset {dataset!r} is of kind {frame_kind}. Leave out --kind.")
    with progress_bar() as progress:
        predict_path(network, frame_kind, path, output, threads or core_count(), progress)
    click.echo(f"Wrote {output}.")


@click.command()
@click.argument("directory", type=click.Path(file_okay=False, path_type=Path))
@click.option("--steps", type=click.IntRange(1), default=12_000, show_default=True)
def train_starter(directory: Path, steps: int) -> None:
    """Train the starter model, on rendered eyes alone."""
    from ml.fast import train as fast

    use_threads(1)
    with progress_bar() as progress:
        fast.train_starter(directory, steps, partial(progress, "Training"))
    click.echo(f"Wrote {directory}.")
