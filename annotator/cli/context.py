"""What commands share: the workspace, errors without tracebacks, and progress bars."""

import math
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from annotator.errors import UserError
from annotator.progress import Progress, throttled
from annotator.runtime import configure_process
from annotator.settings import read_settings

if TYPE_CHECKING:
    from annotator.db.tables import Dataset
    from annotator.workspace import Workspace

_REDRAW_SECONDS = 0.1
_LOG_SECONDS = 3


class NumberRange(click.FloatRange):
    """A range without "nan", which passes every comparison that click makes."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        number: float = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value!r} is not a finite number.", param, ctx)
        return number


def _remember_workspace(context: click.Context, _: click.Parameter, path: Path | None) -> None:
    if path:
        context.meta["workspace"] = path


workspace_option = click.option(
    "--workspace",
    type=click.Path(path_type=Path),
    expose_value=False,
    callback=_remember_workspace,
    help="The workspace, if it is not the current folder.",
)
dataset_option = click.option("--dataset", required=True, metavar="NAME")
version_option = click.option("--version", metavar="NAME", help="As it was in this version.")
timestamps_option = click.option(
    "--timestamps", type=click.Path(path_type=Path), metavar="FILE", help="The recorder's clock: a number a frame."
)
fps_option = click.option(
    "--fps", type=NumberRange(0.001, 100_000), metavar="N", help="Frames a second, in place of the file's times."
)
scale_option = click.option(
    "--mm-per-pixel", type=NumberRange(0, 1000, min_open=True), metavar="N", help="A video's scale."
)
kind_choice = click.Choice(["eye", "face"], case_sensitive=False)


def workspace_root() -> Path:
    """Return the folder that --workspace names, or else ANNOTATOR_WORKSPACE, or else the current one."""
    return Path(click.get_current_context().meta.get("workspace") or read_settings().workspace)


def open_workspace(root: Path | None = None) -> "Workspace":
    from annotator.workspace import Workspace

    workspace = Workspace(root or workspace_root())
    click.get_current_context().call_on_close(workspace.database.close)
    return workspace


def open_dataset(name: str) -> tuple["Workspace", "Dataset"]:
    from annotator.db.datasets import get_dataset

    workspace = open_workspace()
    with workspace.database.reading() as session:
        return workspace, get_dataset(session, name)


class Group(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        configure_process()
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # Clean up as after Ctrl-C.
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # as into `head`; Click ends quietly
            raise
        except (UserError, OSError) as error:
            raise click.ClickException(str(error)) from error
        except Exception as error:
            from sqlalchemy.exc import DatabaseError

            if isinstance(error, DatabaseError):
                raise click.ClickException(f"The database cannot be used: {error.orig}") from error
            raise


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Show progress as a bar on a terminal, and in a log as a line now and then."""
    if not sys.stderr.isatty():
        yield throttled(lambda task, done: click.echo(f"{task}: {done:.0%}", err=True), _LOG_SECONDS, first=False)
        return
    from rich import progress as rich
    from rich.console import Console

    columns = rich.TextColumn("{task.description}"), rich.BarColumn(), rich.TaskProgressColumn()
    bar = rich.Progress(*columns, rich.TimeRemainingColumn(), console=Console(stderr=True), transient=True)
    line = bar.add_task("", total=1)

    def show(task: str, done: float) -> None:
        if task != bar.tasks[0].description:
            bar.reset(line, description=task)
        bar.update(line, completed=done)

    with bar:
        yield throttled(show, _REDRAW_SECONDS)
