"""Commands that make a workspace, back it up and check it."""

from pathlib import Path

import click

from annotator.cli import context
from annotator.cli.context import open_workspace, progress_bar, workspace_option
from annotator.errors import UserError
from annotator.settings import read_settings
from annotator.wording import counted

_folder = click.Path(file_okay=False, path_type=Path)


@click.command()
@click.argument("directory", type=_folder)
@click.option("--bring-back", is_flag=True, help="Also copy into the workspace what it has lost and the backup has.")
@click.option("--forget-lost", is_flag=True, help="Delete from the backup the versions and settings that are gone.")
@workspace_option
def backup(directory: Path, bring_back: bool, forget_lost: bool) -> None:
    """Copy the whole workspace to a folder, or bring that copy up to date."""
    from annotator.admin.backups.make import WithLost, back_up
    from annotator.messages.backups import describe_backup, describe_losses

    if bring_back and forget_lost:
        raise click.UsageError("Give either --bring-back or --forget-lost.")
    with_lost: WithLost = "bring back" if bring_back else "forget" if forget_lost else "keep"
    with progress_bar() as progress:
        result = back_up(open_workspace(), directory, progress, with_lost)
    click.echo(describe_backup(result, directory.resolve(), with_lost))
    if losses := describe_losses(result, directory.resolve(), with_lost):
        raise UserError(losses)


@click.command()
@click.argument("backup", type=_folder)
@click.argument("directory", type=_folder)
def restore_backup(backup: Path, directory: Path) -> None:
    """Make a new workspace from a backup."""
    from annotator.admin.backups import restore

    with progress_bar() as progress:
        lost = restore.restore_backup(backup, directory, progress)
    click.echo(f"The workspace is back in {directory.resolve()}. If it has versions, run `dvc checkout` there.")
    if lost:
        raise UserError(
            f"Images or videos that the backup had damaged or not at all: {lost:,}. `annotator check` names them."
        )


@click.command()
@workspace_option
def move_database() -> None:
    """Move from SQLite to the empty PostgreSQL database that ANNOTATOR_DATABASE_URL names."""
    from annotator.admin import move_database

    if not (url := read_settings().database_url):
        raise UserError("Set ANNOTATOR_DATABASE_URL to the empty PostgreSQL database first.")
    with progress_bar() as progress:
        move_database.move_database(context.workspace_root(), url, progress)
    click.echo("The data is in PostgreSQL. Keep ANNOTATOR_DATABASE_URL set from now on, and start any server again.")


@click.command()
@workspace_option
def check() -> None:
    """Check the database against the stored frames and models, and name what is wrong."""
    from annotator.admin.check import faults_in
    from annotator.messages.faults import describe_fault

    with progress_bar() as progress:
        faults = list(faults_in(open_workspace(), progress))
    click.echo("\n".join(map(describe_fault, faults)) or "Nothing is wrong.")
    if faults:
        raise UserError(f"Found {counted(len(faults), 'fault')}.")


@click.command()
@click.argument("directory", type=_folder)
def init(directory: Path) -> None:
    """Make a workspace."""
    from annotator.admin.init import create_workspace

    create_workspace(directory)
    root = open_workspace(directory).root
    click.echo(f"The workspace is ready in {root}. Next, in that folder: annotator import PATH --dataset NAME")
