"""The command that writes a dataset out."""

from pathlib import Path
from typing import Any

import click

from annotator.cli.context import (
    dataset_option,
    open_workspace,
    progress_bar,
    scale_option,
    version_option,
    workspace_option,
)
from annotator.formats import EXPORT_FORMATS


@click.command()
@click.argument("directory", type=click.Path(path_type=Path))
@dataset_option
@click.option("--format", metavar="NAME", help=f"{', '.join(EXPORT_FORMATS)}. Default: table.")
@version_option
@click.option("--labelled-only", is_flag=True, help="Leave out the frames that have no label.")
@click.option("--subject", "subjects", multiple=True, metavar="NAME", help="Only this subject; may be repeated.")
@click.option("--state", "states", multiple=True, type=click.Choice(["open", "closed", "hidden"], case_sensitive=False))
@click.option("--attribute", "attributes", multiple=True, metavar="NAME=VALUE", help="Only frames that have it.")
@click.option("--reviewed", is_flag=True, help="Only labels that a reviewer has approved.")
@click.option("--filter", metavar="QUERY", help="Only these, as in the grid's address: 'source=drawn&size=20..'.")
@click.option("--split", metavar="70/15/15", help="Into train, val and test, by subject.")
@click.option("--masks", is_flag=True, help="Add a PNG mask for each frame.")
@click.option("--crops", is_flag=True, help="Add a crop of each eye.")
@click.option("--predictions", is_flag=True, help="Add the proposals for unlabelled eyes, marked as such.")
@click.option("--no-images", is_flag=True, help="Write the labels alone.")
@scale_option
@workspace_option
def export(directory: Path, **given: Any) -> None:
    """Write a dataset's labels and images, or its videos' traces, to a new folder."""
    from annotator.exporting.destinations import export_folder
    from annotator.exporting.selection import Selection
    from annotator.schema import parse_options
    from annotator.wording import counted

    selection = parse_options(Selection, given)
    with progress_bar() as progress:
        counts = export_folder(open_workspace(), selection, directory, progress)
    nouns = {"frame": counts.frames, "label": counts.labels, "prediction": counts.predictions}
    written = " and ".join(counted(count, noun) for noun, count in nouns.items() if count) or "nothing"
    click.echo(f"Exported {written} of {selection.dataset} to {directory.resolve()}")
