"""Commands that keep running, and those that look after a server."""

import os
import signal
import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from annotator.cli.context import open_workspace, progress_bar, workspace_option, workspace_root
from annotator.cores import core_count
from annotator.errors import UserError

if TYPE_CHECKING:
    from annotator.workspace import Workspace

_MOST_PROCESSES = 4  # by default
_folder = click.Path(file_okay=False, path_type=Path)


def _await_workspace() -> "Workspace":
    """After a power cut, machines come back in any order."""
    from sqlalchemy.exc import OperationalError

    while True:
        try:
            return open_workspace()
        except OperationalError as error:
            click.echo(f"Waiting for the database, which cannot be used: {error.orig}", err=True)
            time.sleep(2)


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), help="Default: 8642, or any free one if that is taken.")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--allow-host", multiple=True, metavar="NAME", help="A further name that browsers reach it by.")
@click.option("--public-url", metavar="https://NAME", help="The address of the TLS proxy in front of it.")
@click.option(
    "--processes", type=click.IntRange(1, 64), metavar="N", help="For the web. Default: one per core, up to 4."
)
@click.option("--no-worker", is_flag=True, help="Leave jobs to `annotator worker`.")
@workspace_option
def serve(
    port: int | None,
    host: str,
    allow_host: tuple[str, ...],
    public_url: str | None,
    processes: int | None,
    no_worker: bool,
) -> None:
    """Run the web app and a worker, and print a sign-in link."""
    from annotator.logs import start_log
    from annotator.web import server

    start_log()
    wanted = server.Listening(host, port, allow_host, public_url, processes or min(core_count(), _MOST_PROCESSES))
    server.serve(_await_workspace(), wanted, not no_worker, click.echo)


@click.command()
@click.option(
    "--queue", "queues", multiple=True, type=click.Choice(["train", "predict", "other"]), help="Default: all."
)
@click.option("--parent", type=int, hidden=True)
@workspace_option
def worker(queues: tuple[str, ...], parent: int | None) -> None:
    """Run a Celery worker that proposes, trains, imports and curates."""
    from annotator.jobs.crew import QUEUES
    from annotator.jobs.worker import Worker
    from annotator.logs import start_log
    from ml.processes import end_with_parent

    start_log()
    if parent:
        end_with_parent(parent, signal.SIGTERM)
    workspace = _await_workspace()
    if not parent:
        click.echo(f"Working for {workspace.root}. Stop with Ctrl-C.")
    Worker(workspace, queues or QUEUES).run()


@click.command()
@click.argument("directory", type=_folder)
@workspace_option
def backup(directory: Path) -> None:
    """Copy the whole workspace to a folder, or bring that copy up to date."""
    from annotator.upkeep.backups import back_up

    with progress_bar() as progress:
        said = back_up(open_workspace(), directory, progress)
    click.echo(said)


@click.command()
@click.argument("backup", type=_folder)
@click.argument("directory", type=_folder)
def restore_backup(backup: Path, directory: Path) -> None:
    """Make a new workspace from a backup."""
    from annotator.upkeep import backups

    with progress_bar() as progress:
        lost = backups.restore_backup(backup, directory, progress)
    click.echo(f"The workspace is back in {directory.resolve()}. If it has versions, run `dvc checkout` there.")
    if lost:
        raise UserError(f"Images that the backup had damaged or not at all: {lost:,}. `annotator check` names them.")


@click.command()
@workspace_option
def move_database() -> None:
    """Move from SQLite to the empty PostgreSQL database that ANNOTATOR_DATABASE_URL names."""
    from annotator.upkeep import moving

    if not (url := os.environ.get("ANNOTATOR_DATABASE_URL")):
        raise UserError("Set ANNOTATOR_DATABASE_URL to the empty PostgreSQL database first.")
    with progress_bar() as progress:
        moving.move_database(workspace_root(), url, progress)
    click.echo("The data is in PostgreSQL. Keep ANNOTATOR_DATABASE_URL set from now on, and start any server again.")


@click.command()
@workspace_option
def check() -> None:
    """Check the database against the stored frames and models, and name what is wrong."""
    from annotator.upkeep.checking import faults_in
    from annotator.wording import counted

    with progress_bar() as progress:
        faults = list(faults_in(open_workspace(), progress))
    click.echo("\n".join(faults) or "Nothing is wrong.")
    if faults:
        raise UserError(f"Found {counted(len(faults), 'fault')}.")
