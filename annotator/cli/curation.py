"""Commands that look after a dataset's quality."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from annotator.cli.context import dataset_option, open_dataset, progress_bar, workspace_option
from annotator.errors import UserError
from annotator.runtime import core_count

if TYPE_CHECKING:
    from annotator.curation.tables import Rows

_output = click.option(
    "--output", type=click.Path(dir_okay=False, path_type=Path), metavar="FILE.csv", help="Default: print it."
)
_HEADERS = ("image,reason,", "image,group,", "plot,value,", "labeller,shared,", "user,role,")


@click.command()
@dataset_option
@_output
@workspace_option
def suspects(dataset: str, output: Path | None) -> None:
    """List the labels that look wrong, the most suspect first."""
    from annotator.curation.quality_scan import measure_frames
    from annotator.curation.suspects import rank_suspects
    from annotator.curation.tables import suspect_rows
    from annotator.messages.curation import describe_judges
    from annotator.messages.frames import with_unreadable

    _check_replaceable(output)
    workspace, chosen = open_dataset(dataset)
    with progress_bar() as progress:
        unreadable = measure_frames(workspace, chosen, core_count(), progress)
        scan = rank_suspects(workspace, chosen, core_count(), progress)
    with workspace.database.reading() as session:
        message = f"Listed {_write(suspect_rows(session, chosen), output):,}. {describe_judges(scan)}"
    click.echo(with_unreadable(message, sorted({*unreadable, *scan.unreadable})), err=not output)


@click.command()
@dataset_option
@_output
@workspace_option
def duplicates(dataset: str, output: Path | None) -> None:
    """List the frames that are the same or nearly so, in groups."""
    from annotator.curation.browse import findings_in
    from annotator.curation.quality_scan import group_duplicates, measure_frames
    from annotator.curation.tables import duplicate_rows
    from annotator.messages.frames import with_unreadable

    _check_replaceable(output)
    workspace, chosen = open_dataset(dataset)
    with progress_bar() as progress:
        unreadable = measure_frames(workspace, chosen, core_count(), progress)
        groups = group_duplicates(workspace, chosen, progress)
    with workspace.database.reading() as session:
        frames, across = _write(duplicate_rows(session, chosen), output), findings_in(session, chosen).mixed_groups
    mixed = f"Groups under several subjects: {across:,}."
    click.echo(with_unreadable(f"Frames: {frames:,}. Groups: {groups:,}. {mixed}", unreadable), err=not output)


@click.command()
@click.argument("table", type=click.Choice(["coverage", "agreement", "progress"]), default="coverage")
@dataset_option
@_output
@workspace_option
def statistics(table: str, dataset: str, output: Path | None) -> None:
    """Write a table of coverage, of agreement, or of each person's progress."""
    from annotator.curation.agreement import agreement_rows
    from annotator.curation.coverage import coverage_rows
    from annotator.curation.progress import progress_rows
    from annotator.curation.quality_scan import measure_frames

    _check_replaceable(output)
    workspace, chosen = open_dataset(dataset)
    if table == "coverage":
        with progress_bar() as progress:
            measure_frames(workspace, chosen, core_count(), progress)
    with workspace.database.reading() as session:
        rows = {"coverage": coverage_rows, "agreement": agreement_rows, "progress": progress_rows}[table]
        _write(rows(session, chosen), output)


def _check_replaceable(output: Path | None) -> None:
    if output and output.is_file():
        with output.open(errors="replace") as file:
            if (first := file.readline(1000)) and not first.startswith(_HEADERS):
                raise UserError(f"{output} exists, and is no table of this sort. Choose another name.")


def _write(rows: "Rows", output: Path | None) -> int:
    from annotator.curation.tables import as_csv
    from annotator.durable import write_whole

    lines = list(as_csv(rows))
    if output:
        write_whole(output, "".join(lines))
    else:
        click.echo("".join(lines), nl=False)
    return len(lines) - 1
