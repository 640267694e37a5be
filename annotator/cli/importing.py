"""Commands that bring data in."""

from pathlib import Path
from typing import Any

import click

from annotator.cli.context import dataset_option, kind_choice, open_workspace, progress_bar, workspace_option
from annotator.formats import FORMATS

_READ = ", ".join(name for name, spec in FORMATS.items() if spec.suffixes)


@click.command("import")
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path))
@dataset_option
@click.option(
    "--kind", type=kind_choice, help="Of a new dataset. Default: face if its frames have labels for both eyes."
)
@click.option("--format", metavar="NAME", help=f"{_READ}. Default: whichever it is.")
@click.option("--class", "class_name", metavar="NAME", help="The class that is the pupil, where that is not clear.")
@click.option(
    "--map",
    "mapping",
    multiple=True,
    metavar="NAME=PART",
    help="What a class, point or column means, as in 'edge*=rim'. May be repeated.",
)
@click.option("--frames-only", is_flag=True, help="Take the frames, subjects and attributes, but no labels.")
@click.option("--as-predictions", is_flag=True, help="Take the labels as proposals for a person to check.")
@click.option("--skip-bad", is_flag=True, help="Name the files and labels that cannot be read, and import the rest.")
@click.option("--prefix", metavar="FOLDER", help="Put this in front of every frame's path.")
@click.option("--subject", metavar="NAME", help="For the frames that have none, and whose labels name none.")
@click.option("--folders", metavar="subject/eye", help="What the last folders of each path name.")
@click.option("--pattern", metavar="TEXT", help="What the end of each path says, as in '{subject}_{gaze}_*'.")
@click.option("--every", type=int, metavar="N", help="Of a video, every Nth frame.")
@click.option("--range", metavar="FIRST-LAST", help="Of a video, these frames, counted from 0.")
@click.option("--most-different", type=int, metavar="N", help="Of each video, the N most different frames.")
@click.option("--region", "regions", multiple=True, metavar="X,Y,W,H", help="Cut videos to this; twice for two eyes.")
@workspace_option
def import_(paths: tuple[Path, ...], dataset: str, **fields: Any) -> None:
    """Add images, videos, folders, zips or label files to a dataset."""
    from annotator.importing.options import Options
    from annotator.importing.run import import_paths
    from annotator.messages.importing import import_summary
    from annotator.schema import parse_options

    options = parse_options(Options, fields)
    with progress_bar() as progress:
        result = import_paths(open_workspace(), paths, dataset, options, progress)
    for fault in result.faults:
        click.echo(f"Skipped {fault}", err=True)
    click.echo(f"{dataset}: {import_summary(result)}")


@click.command()
@workspace_option
def demo() -> None:
    """Add rendered eyes and faces to try things on."""
    from annotator.db.datasets import all_datasets
    from annotator.importing.demo import DATASETS, add_demo
    from annotator.messages.importing import import_summary

    workspace = open_workspace()
    with workspace.database.reading() as session:
        existing = {dataset.name for dataset in all_datasets(session)}
    for name in sorted(DATASETS.keys() - existing):
        with progress_bar() as progress:
            result = add_demo(workspace, name, progress)
        click.echo(f"{name}: {import_summary(result)}")
