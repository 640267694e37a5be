"""Commands that bring data in."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from annotator.cli.context import (
    dataset_option,
    fps_option,
    kind_choice,
    open_dataset,
    open_workspace,
    progress_bar,
    timestamps_option,
    workspace_option,
)
from annotator.errors import UserError
from annotator.formats import FORMATS
from annotator.wording import counted

if TYPE_CHECKING:
    from annotator.importing.options import Options
    from annotator.workspace import Workspace

_READ = ", ".join(name for name, spec in FORMATS.items() if spec.suffixes)


@click.command("import")
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path))
@dataset_option
@click.option(
    "--kind", type=kind_choice, help="Of a new dataset. Default: face if its frames have labels for both eyes."
)
@click.option("--format", metavar="NAME", help=f"{_READ}. Default: whichever it is.")
@click.option("--class", "class_name", metavar="NAME", help="The class that is the pupil, where that is not clear.")
@click.option(
    "--map",
    "mapping",
    multiple=True,
    metavar="NAME=PART",
    help="What a class, point or column means, as in 'edge*=rim'. May be repeated.",
)
@click.option("--frames-only", is_flag=True, help="Take the frames, subjects and attributes, but no labels.")
@click.option("--as-predictions", is_flag=True, help="Take the labels as proposals for a person to check.")
@click.option("--skip-bad", is_flag=True, help="Name the files and labels that cannot be read, and import the rest.")
@click.option("--prefix", metavar="FOLDER", help="Put this in front of every frame's path.")
@click.option(
    "--keep-folder/--no-keep-folder",
    default=None,
    help="Put the folder's or zip's name in front of its paths. Default: only if other images have those paths.",
)
@click.option("--subject", metavar="NAME", help="For the frames that have none, and whose labels name none.")
@click.option("--folders", metavar="subject/eye", help="What the last folders of each path name.")
@click.option("--pattern", metavar="TEXT", help="What the end of each path says, as in '{subject}_{gaze}_*'.")
@click.option("--every", type=int, metavar="N", help="Of a video, every Nth frame.")
@click.option("--range", metavar="FIRST-LAST", help="Of a video, these frames, counted from 0.")
@click.option("--most-different", type=int, metavar="N", help="Of each video, the N most different frames.")
@click.option("--region", "regions", multiple=True, metavar="X,Y,W,H", help="Cut videos to this; twice for two eyes.")
@timestamps_option
@fps_option
@click.option("--dry-run", is_flag=True, help="Store nothing. Say what would be read, and draw it on a dozen frames.")
@click.option(
    "--preview",
    type=click.Path(path_type=Path, dir_okay=False),
    metavar="FILE.html",
    help="A dry run, with its page of frames in this file. Default: a temporary one.",
)
@workspace_option
def import_(
    paths: tuple[Path, ...], dataset: str, dry_run: bool, preview: Path | None, timestamps: Path | None, **fields: Any
) -> None:
    """Add images, videos, folders, zips or label files to a dataset."""
    from annotator.importing.options import Options
    from annotator.importing.run import import_paths
    from annotator.importing.waiting import delete_dry_runs
    from annotator.messages.importing import import_summary
    from annotator.schema import parse_options

    options, workspace = parse_options(Options, fields), open_workspace()
    delete_dry_runs(workspace)
    if dry_run or preview:
        _dry_run(workspace, paths, dataset, options, timestamps, preview)
        return
    with progress_bar() as progress:
        result = import_paths(workspace, paths, dataset, options, progress, timestamps=timestamps)
    for fault in result.faults:
        click.echo(f"Skipped {fault}", err=True)
    click.echo(f"{dataset}: {import_summary(result)}")


def _dry_run(
    workspace: "Workspace",
    paths: tuple[Path, ...],
    name: str,
    options: "Options",
    timestamps: Path | None,
    page: Path | None,
) -> None:
    from annotator.durable import write_whole
    from annotator.importing.preview import preview_import
    from annotator.importing.waiting import new_dry_run_folder
    from annotator.messages.previews import dry_run_report, shown_preview
    from annotator.pipeline.reports.pages import render

    if page and page.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"{page}: the preview is a web page, so its name has to end in .html.")
    with progress_bar() as progress:
        preview = preview_import(workspace, paths, name, options, progress, timestamps)
    file = page or new_dry_run_folder(workspace) / "preview.html"
    write_whole(file, render(workspace.root, "preview.html", name=name, preview=shown_preview(preview)))
    for fault in preview.result.faults:
        click.echo(f"Would skip {fault}", err=True)
    click.echo(f"{name}: {dry_run_report(preview.result)}")
    until = "" if page else ", until the next import or dry run"
    click.echo(f"Nothing was stored. See the labels on {counted(len(preview.samples), 'frame')}{until}:")
    click.echo(file.absolute().as_uri())


@click.command()
@dataset_option
@workspace_option
def imports(dataset: str) -> None:
    """List a dataset's latest imports."""
    from annotator.db.imports import recent_imports
    from annotator.messages.undoing import describe_import, import_state

    workspace, found = open_dataset(dataset)
    with workspace.database.reading() as session:
        records = recent_imports(session, found)
    for record in reversed(records):
        notes = "".join(f", {note}" for note in (record.user and f"by {record.user}", import_state(record)) if note)
        click.echo(f"{record.id:>4}  {record.created_at:%Y-%m-%d %H:%M} UTC  {describe_import(record)}{notes}")
    if not records:
        click.echo(f"No import into {dataset} is on record.")


@click.command()
@click.argument("number", required=False, type=click.IntRange(1, 2**31 - 1))
@dataset_option
@click.option("--yes", is_flag=True, help="Do not ask.")
@workspace_option
def undo_import(number: int | None, dataset: str, yes: bool) -> None:
    """Undo an import, by default the latest. What people have done since stays."""
    from annotator.admin import undo_import as undoing
    from annotator.db.imports import import_to_undo
    from annotator.messages.undoing import describe_import, describe_undoing

    workspace, found = open_dataset(dataset)
    with workspace.database.reading() as session:
        undoing.check_nothing_rests_on(session, record := import_to_undo(session, found, number))
    if not yes:
        click.confirm(f"Undo import {record.id}, of {describe_import(record)}?", abort=True)
    with progress_bar() as progress:
        result = undoing.undo_import(workspace, dataset, record.id, progress)
    click.echo(f"{dataset}: {describe_undoing(result)}")


@click.command()
@workspace_option
def demo() -> None:
    """Add rendered eyes and faces to try things on."""
    from annotator.db.datasets import all_datasets
    from annotator.importing.demo import DATASETS, add_demo
    from annotator.messages.importing import import_summary

    workspace = open_workspace()
    with workspace.database.reading() as session:
        existing = {dataset.name for dataset in all_datasets(session)}
    for name in sorted(DATASETS.keys() - existing):
        with progress_bar() as progress:
            result = add_demo(workspace, name, progress)
        click.echo(f"{name}: {import_summary(result)}")
