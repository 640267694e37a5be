"""The command that predicts straight to a table."""

from functools import partial
from pathlib import Path

import click

from annotator.cli.context import (
    fps_option,
    kind_choice,
    open_dataset,
    progress_bar,
    scale_option,
    timestamps_option,
    workspace_option,
)
from annotator.errors import UserError
from annotator.runtime import core_count
from ml.models.registry import ARCHITECTURES, DEFAULT_MODEL


@click.command()
@click.argument("path", type=click.Path(path_type=Path))
@click.option("--output", required=True, type=click.Path(dir_okay=False, path_type=Path), metavar="FILE.csv")
@click.option("--dataset", metavar="NAME", help="Use this dataset's model. Default: the starter.")
@click.option("--kind", type=kind_choice, help="Without --dataset. Default: eye, or an exported model's own.")
@click.option(
    "--model",
    metavar="NAME|FOLDER",
    help=f"{', '.join(ARCHITECTURES)}, or an exported folder. Default: the dataset's, at first {DEFAULT_MODEL}.",
)
@click.option("--region", "regions", multiple=True, metavar="X,Y,W,H", help="Look only here; twice for two eyes.")
@click.option("--threads", type=click.IntRange(1, 256), metavar="N", help="Default: one per core.")
@scale_option
@timestamps_option
@fps_option
@workspace_option
def predict(
    path: Path,
    output: Path,
    dataset: str | None,
    kind: str | None,
    model: str | None,
    regions: tuple[str, ...],
    threads: int | None,
    mm_per_pixel: float | None,
    timestamps: Path | None,
    fps: float | None,
) -> None:
    """Write a table of predictions for an image, video, folder or zip."""
    from annotator.formats.timestamps import ClockOptions
    from annotator.media.regions import parse_regions
    from annotator.messages.regions import describe_regions_used
    from annotator.messages.videos import describe_video
    from annotator.models.architectures import exported_regions, load_exported, load_starter, names_a_folder
    from annotator.models.input_rigs import RigSources
    from annotator.models.predict import PredictOptions, predict_path
    from ml.pupil import Kind

    given, folder = parse_regions(regions), Path(model) if model and names_a_folder(model) else None
    if dataset is None and folder:
        proposer = load_exported(folder, Kind(kind) if kind else None)
        sources = RigSources(given, defaults=exported_regions(folder))
    elif dataset is None:
        proposer, sources = load_starter(model or DEFAULT_MODEL, Kind(kind or Kind.EYE)), RigSources(given)
    else:
        from annotator.models.history import load_model, named_model
        from annotator.models.known_rigs import default_regions, known_rigs

        workspace, chosen = open_dataset(dataset)
        if kind not in (None, chosen.kind):
            raise UserError(f"The dataset {dataset!r} is of kind {chosen.kind}. Leave out --kind.")
        if folder:
            proposer = load_exported(folder, chosen.kind)
        else:
            proposer = load_model(workspace, named_model(workspace, chosen, model), chosen.kind, gpu=True)
        with workspace.database.reading() as session:
            defaults = default_regions(session, chosen)
        sources = RigSources(given, partial(known_rigs, workspace, chosen, proposer, given), defaults)
    options = PredictOptions(threads or core_count(), mm_per_pixel, ClockOptions(timestamps, fps), sources)
    with progress_bar() as progress:
        result = predict_path(proposer, path, output, options, progress)
    click.echo(f"Wrote {output}.")
    if not given and (any(result.frames) or sources.defaults.crops):
        click.echo(describe_regions_used(result.frames))
    for remarks in filter(None, map(describe_video, result.videos)):
        click.echo(remarks)
