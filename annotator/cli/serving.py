"""Commands that keep running, and the way in to them."""

import click

from annotator.cli.context import open_workspace, workspace_option


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), help="Default: 8642, or any free one if that is taken.")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--allow-host", multiple=True, metavar="NAME", help="A further name that browsers reach it by.")
@click.option("--no-worker", is_flag=True, help="Leave jobs to `annotator worker`.")
@workspace_option
def serve(port: int | None, host: str, allow_host: tuple[str, ...], no_worker: bool) -> None:
    """Run the web app and a worker, and print a sign-in link."""
    from annotator.web.server import serve as run

    run(open_workspace(), host, port, allow_host, not no_worker, click.echo)


@click.command()
@click.option("--parent", type=int, hidden=True)
@workspace_option
def worker(parent: int | None) -> None:
    """Run a Celery worker that proposes, trains and imports."""
    from annotator.jobs.worker import Worker

    workspace = open_workspace()
    if not parent:
        click.echo(f"Working for {workspace.root}. Stop with Ctrl-C.")
    Worker(workspace, parent).run()


@click.command()
@click.option("--user", metavar="NAME", help="A new name makes a new user. Default: the owner.")
@workspace_option
def link(user: str | None) -> None:
    """Print a one-time sign-in link to the running server."""
    from annotator.accounts import FIRST_USER, sign_in_link

    click.echo(sign_in_link(open_workspace(), FIRST_USER if user is None else user))
