"""Commands that name versions, look at them, and go on from them."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from annotator.cli import context
from annotator.cli.context import dataset_option, open_workspace, progress_bar, version_option, workspace_option

if TYPE_CHECKING:
    from annotator.versioning.snapshots.restore import Restored

_file = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.argument("name")
@click.option("--message", "-m", default="", metavar="TEXT", help="What is new.")
@workspace_option
def version(name: str, message: str) -> None:
    """Run the pipeline, then commit and tag the result."""
    from annotator.accounts.users import FIRST_USER
    from annotator.messages.versions import describe_new_version
    from annotator.pipeline.versions import make_version
    from annotator.versioning.git import fallback_author

    workspace = open_workspace()
    with progress_bar() as progress:
        made = make_version(workspace, name, message, fallback_author(workspace.root, FIRST_USER), progress)
    click.echo(describe_new_version(made))


@click.command()
@workspace_option
def versions() -> None:
    """List the versions, the newest first."""
    from annotator.messages.versions import describe_scores
    from annotator.pipeline.reports.summary import summaries_in
    from annotator.versioning.git import all_versions

    root = open_workspace().root
    found = all_versions(root)
    for tag in found:
        click.echo(f"{tag.name}  {tag.made_at:%Y-%m-%d %H:%M} UTC  {tag.author}  {tag.message}")
        for name, summary in summaries_in(root, tag).items():
            facts = [name]
            if summary:
                facts += [f"{summary.frames:,} frames, {summary.labels:,} labels", *describe_scores(summary)]
            click.echo("    " + "; ".join(facts))
    if not found:
        click.echo("There are none. Make one with `annotator version NAME`.")


@click.command()
@click.argument("old")
@click.argument("new", required=False)
@dataset_option
@click.option("--output", type=_file, help="FILE.html draws them, FILE.csv lists them.")
@workspace_option
def changes(old: str, new: str | None, dataset: str, output: Path | None) -> None:
    """Say what changed between two versions, or since one."""
    from annotator.messages.versions import describe_changes
    from annotator.pipeline.changes import compare

    click.echo(describe_changes(compare(open_workspace(), dataset, old, new, output, describe_changes)))


@click.command()
@dataset_option
@version_option
@workspace_option
def card(dataset: str, version: str | None) -> None:
    """Print a dataset's data card: counts, sources and scores."""
    from annotator.messages.versions import with_version
    from annotator.pipeline.reports.card_bounds import with_standing_bounds
    from annotator.pipeline.reports.summary import card_of
    from annotator.versioning.git import get_version

    workspace = open_workspace()
    tag = get_version(workspace.root, version) if version else None
    text = card_of(workspace.root, dataset, tag)
    click.echo(with_version(text, tag) if tag else with_standing_bounds(workspace, dataset, text))


@click.command()
@click.option("--dataset", metavar="NAME", help="Default: all.")
@version_option
@workspace_option
def restore(dataset: str | None, version: str | None) -> None:
    """Add what the snapshots hold to the database, so that labelling can go on."""
    from annotator.messages.versions import describe_restored
    from annotator.pipeline.restore import restore

    results: list[Restored] = []
    try:
        with progress_bar() as progress:
            results.extend(restore(open_workspace(), dataset, version, progress))
    finally:  # Also what was done before a fault.
        for result in results:
            click.echo(describe_restored(result))


@click.command()
@dataset_option
@click.option("--model", metavar="NAME", help="Default: the dataset's chosen sort, if the pipeline trained it.")
@workspace_option
def adopt(dataset: str, model: str | None) -> None:
    """Propose with the pipeline's final model."""
    from annotator.pipeline.adopt import adopt_final

    click.echo(f"{dataset} now uses {adopt_final(*context.open_dataset(dataset), model).title}.")
