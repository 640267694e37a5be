"""Commands that erase data for good."""

import click

from annotator.cli.context import dataset_option, open_dataset, open_workspace, progress_bar, workspace_option
from annotator.errors import UserError
from annotator.wording import composed, counted

_yes_option = click.option("--yes", is_flag=True, help="Do not ask.")


@click.command()
@click.argument("subject")
@dataset_option
@_yes_option
@workspace_option
def erase(subject: str, dataset: str, yes: bool) -> None:
    """Erase a subject's frames and labels for good."""
    from annotator.admin.erasure import erase_subject, frames_to_erase
    from annotator.db.erasures import subject_mark
    from annotator.messages.erasure import describe_erasure

    workspace, found = open_dataset(dataset)
    with workspace.database.reading() as session:
        count = frames_to_erase(session, found, subject)
    if count and not yes:
        _confirm(f"This erases {counted(count, 'frame')} for good.", "subject", subject)
    with progress_bar() as progress:
        result = erase_subject(workspace, found, subject_mark(subject), progress)
    click.echo(describe_erasure(result))


@click.command()
@click.argument("name")
@_yes_option
@workspace_option
def delete_dataset(name: str, yes: bool) -> None:
    """Erase a whole dataset for good."""
    from annotator.admin import erasure
    from annotator.db.datasets import tally
    from annotator.messages.erasure import describe_deletion

    workspace = open_workspace()
    with workspace.database.reading() as session:
        found = erasure.dataset_to_delete(session, name)
        counts = tally(session, found, with_left_out=True) if found else None
    if counts and not yes:
        frames = f"{counted(counts.frames, 'frame')}, {counts.labelled:,} of them labelled,"
        _confirm(f"This erases {frames} for good.", "dataset", name)
    with progress_bar() as progress:
        result = erasure.delete_dataset(workspace, name, progress)
    click.echo(describe_deletion(result))


@click.command()
@dataset_option
@click.option("--remotes", is_flag=True, help="Also push the result, and delete the old files from DVC's remotes.")
@_yes_option
@workspace_option
def purge(dataset: str, remotes: bool, yes: bool) -> None:
    """Clear what was erased or deleted from versions, DVC's cache, results and models."""
    from annotator.accounts.users import FIRST_USER
    from annotator.admin import purge as purging
    from annotator.messages.erasure import describe_plan, describe_purge, describe_remotes

    workspace = open_workspace()
    if not yes:
        plan = purging.plan_purge(workspace, dataset)
        click.echo("\n".join(describe_plan(plan)))
        if remotes and plan.remotes:
            click.echo(f"The same is done to {describe_remotes(plan.remotes)}, and your commits are pushed.")
        _confirm("It cannot be undone.", "dataset", dataset)
    with progress_bar() as progress:
        result = purging.purge(workspace, dataset, remotes, FIRST_USER, progress)
    click.echo(describe_purge(result))
    if result.incomplete:
        raise UserError("Not everything is purged.")


def _confirm(warning: str, noun: str, name: str) -> None:
    if composed(click.prompt(f"{warning} To go on, type the {noun}'s name").strip()) != composed(name).strip():
        raise UserError(f"That is not the {noun}'s name, so nothing is erased.")
