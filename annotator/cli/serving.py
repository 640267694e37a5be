"""Commands that keep running: the server and the worker."""

import signal
import time
from typing import TYPE_CHECKING

import click

from annotator.cli.context import open_workspace, workspace_option
from annotator.jobs import QUEUES
from annotator.runtime import core_count, start_log

if TYPE_CHECKING:
    from annotator.workspace import Workspace

_PROCESSES = click.IntRange(1, 64)
_MOST_PROCESSES = 4  # by default


def _await_workspace() -> "Workspace":
    """Open the workspace once its database answers: after a power cut, machines come back in any order."""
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
@click.option("--processes", type=_PROCESSES, metavar="N", help="For the web. Default: one per core, up to 4.")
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
    from annotator.web import server

    start_log()
    options = server.ServerOptions(host, port, allow_host, public_url, processes or min(core_count(), _MOST_PROCESSES))
    server.serve(_await_workspace(), options, not no_worker, click.echo)


@click.command()
@click.option("--queue", "queues", multiple=True, type=click.Choice(QUEUES), help="Default: all.")
@click.option("--parent", type=int, hidden=True)
@workspace_option
def worker(queues: tuple[str, ...], parent: int | None) -> None:
    """Run a Celery worker that proposes, trains, imports and curates."""
    from annotator.worker.app import Worker
    from ml.parallel import end_with_parent

    start_log()
    if parent:
        end_with_parent(parent, signal.SIGTERM)
    workspace = _await_workspace()
    if not parent:
        click.echo(f"Working for {workspace.root}. Stop with Ctrl-C.")
    Worker(workspace, queues or QUEUES).run()
