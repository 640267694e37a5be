"""Commands that name versions, look at them, and go on from them."""

from pathlib import Path

import click

from annotator.cli.context import (
    dataset_option,
    open_dataset,
    open_workspace,
    progress_bar,
    version_option,
    workspace_option,
)


@click.command()
@click.argument("name")
@click.option("--message", "-m", default="", metavar="TEXT", help="What is new.")
@workspace_option
def version(name: str, message: str) -> None:
    """Run the pipeline, then commit and tag the result."""
    from annotator.accounts.users import FIRST_USER
    from annotator.pipeline.versions import name_version
    from annotator.versioning.git import own_or

    workspace = open_workspace()
    with progress_bar() as progress:
        said = name_version(workspace, name, message, own_or(workspace.root, FIRST_USER), progress)
    click.echo(said)


@click.command()
@workspace_option
def versions() -> None:
    """List the versions, the newest first."""
    from annotator.pipeline.reports.summary import summary_in
    from annotator.versioning.contents import datasets_in
    from annotator.versioning.git import all_versions

    root = open_workspace().root
    for each in (found := all_versions(root)):
        click.echo(f"{each.name}  {each.made_at:%Y-%m-%d %H:%M} UTC  {each.author}  {each.message}")
        for name in datasets_in(root, each):
            summary = summary_in(root, each, name)
            facts = [f"{summary.frames:,} frames, {summary.labels:,} labels", *summary.headlines] if summary else []
            click.echo("    " + "; ".join([name, *facts]))
    if not found:
        click.echo("There are none. Make one with `annotator version NAME`.")


@click.command()
@click.argument("old")
@click.argument("new", required=False)
@dataset_option
@click.option(
    "--output", type=click.Path(dir_okay=False, path_type=Path), help="FILE.html draws them, FILE.csv lists them."
)
@workspace_option
def changes(old: str, new: str | None, dataset: str, output: Path | None) -> None:
    """Say what changed between two versions, or since one."""
    from annotator.pipeline.changes import compare

    click.echo(compare(open_workspace(), dataset, old, new, output))


@click.command()
@dataset_option
@version_option
@workspace_option
def card(dataset: str, version: str | None) -> None:
    """Print a dataset's data card: counts, sources and scores."""
    from annotator.pipeline.reports.summary import card_of
    from annotator.versioning.git import get_version

    root = open_workspace().root
    click.echo(card_of(root, dataset, get_version(root, version) if version else None))


@click.command()
@click.option("--dataset", metavar="NAME", help="Default: all.")
@version_option
@workspace_option
def restore(dataset: str | None, version: str | None) -> None:
    """Add what the snapshots hold to the database, so that labelling can go on."""
    from annotator.pipeline.restore import restore as run

    said: list[str] = []
    try:
        with progress_bar() as progress:
            said.extend(run(open_workspace(), dataset, version, progress))
    finally:  # Also what was done before a fault.
        for line in said:
            click.echo(line)


@click.command()
@dataset_option
@click.option("--model", metavar="NAME", help="Default: the dataset's chosen sort, if the pipeline trained it.")
@workspace_option
def adopt(dataset: str, model: str | None) -> None:
    """Propose with the pipeline's final model."""
    from annotator.pipeline.adopt import adopt_final

    click.echo(f"{dataset} now uses {adopt_final(*open_dataset(dataset), model).title}.")
