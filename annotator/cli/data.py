"""Commands that bring data in and out."""

from pathlib import Path

import click

from annotator.cli.context import (
    dataset_option,
    format_option,
    kind_choice,
    open_workspace,
    progress_bar,
    version_option,
    workspace_option,
)


@click.command()
@click.argument("directory", type=click.Path(file_okay=False, path_type=Path))
def init(directory: Path) -> None:
    """Make a workspace."""
    from annotator.workspace.create import create_workspace

    create_workspace(directory)
    root = open_workspace(directory).root
    click.echo(f"The workspace is ready in {root}. Next, in that folder: annotator import PATH --dataset NAME")


@click.command("import")
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path))
@dataset_option
@click.option("--kind", type=kind_choice, help="Of a new dataset. Default: face if the table labels both eyes.")
@format_option
@click.option("--frames-only", is_flag=True, help="Take the frames, subjects and attributes, but no labels.")
@click.option("--prefix", default="", metavar="FOLDER", help="Put this in front of every frame's path.")
@workspace_option
def import_(
    paths: tuple[Path, ...], dataset: str, kind: str | None, format_name: str, frames_only: bool, prefix: str
) -> None:
    """Add images, folders, zips or a table to a dataset."""
    from annotator.importing.gather import Options
    from annotator.importing.run import import_paths
    from ml.pupil import Kind

    options = Options(Kind(kind) if kind else None, format_name, frames_only, prefix)
    with progress_bar() as progress:
        added = import_paths(open_workspace(), paths, dataset, options, progress)
    click.echo(f"{dataset}: {added}")


@click.command()
@click.argument("directory", type=click.Path(path_type=Path))
@dataset_option
@format_option
@click.option("--labelled-only", is_flag=True, help="Leave out the frames that have no label.")
@version_option
@workspace_option
def export(directory: Path, dataset: str, format_name: str, labelled_only: bool, version: str | None) -> None:
    """Write a dataset's labels and images to a new folder."""
    from annotator.exporting import Selection, export_folder

    with progress_bar() as progress:
        export_folder(open_workspace(), Selection(dataset, format_name, labelled_only, version), directory, progress)
    click.echo(f"Exported {dataset} to {directory.resolve()}")


@click.command()
@workspace_option
def demo() -> None:
    """Add rendered eyes and faces to try things on."""
    from annotator.datasets import all_datasets
    from annotator.demo import DATASETS, add_demo

    workspace = open_workspace()
    with workspace.database.reading() as session:
        existing = {dataset.name for dataset in all_datasets(session)}
    for name in sorted(DATASETS.keys() - existing):
        with progress_bar() as progress:
            added = add_demo(workspace, name, progress)
        click.echo(f"{name}: {added}")
