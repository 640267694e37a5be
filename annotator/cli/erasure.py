"""Commands that erase data for good."""

from pathlib import Path

import click

from annotator.cli.context import dataset_option, open_dataset, progress_bar, workspace_option
from annotator.errors import UserError
from annotator.wording import counted

_folder = click.Path(file_okay=False, path_type=Path)


@click.command()
@click.argument("subject")
@dataset_option
@click.option("--yes", is_flag=True, help="Do not ask.")
@workspace_option
def erase(subject: str, dataset: str, yes: bool) -> None:
    """Erase a subject's frames and labels for good."""
    from annotator.admin.erasure import erase_subject, frames_of
    from annotator.messages.erasure import describe_erasure

    workspace, found = open_dataset(dataset)
    with workspace.database.reading() as session:
        frames = counted(len(frames_of(session, found, subject)), "frame")
    if not yes:
        _confirm(frames, "subject", subject)
    with progress_bar() as progress:
        erased = erase_subject(workspace, found, subject, progress)
    click.echo(describe_erasure(erased))


@click.command()
@click.argument("name")
@click.option("--yes", is_flag=True, help="Do not ask.")
@workspace_option
def delete_dataset(name: str, yes: bool) -> None:
    """Erase a whole dataset for good."""
    from annotator.admin import erasure
    from annotator.db.datasets import tally

    workspace, found = open_dataset(name)
    with workspace.database.reading() as session:
        counts = tally(session, found)
    if not yes:
        _confirm(f"{counted(counts.frames, 'frame')}, {counts.labelled:,} of them labelled,", "dataset", name)
    erasure.delete_dataset(workspace, found)
    click.echo(f"{name} is deleted. Versions and exports that hold it still do.")


def _confirm(what: str, noun: str, name: str) -> None:
    if click.prompt(f"This erases {what} for good. To go on, type the {noun}'s name").strip() != name:
        raise UserError(f"That is not the {noun}'s name, so nothing is erased.")
