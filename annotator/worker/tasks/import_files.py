"""Imports an upload."""

from contextlib import chdir
from pathlib import Path

from annotator.db.tables import Job
from annotator.importing.options import Options
from annotator.importing.run import import_paths
from annotator.jobs.kinds import ImportJob
from annotator.messages.importing import import_report
from annotator.progress import Progress
from annotator.schema import parse_options
from annotator.workspace import Workspace


def run(workspace: Workspace, job: Job, arguments: ImportJob, progress: Progress) -> str:
    paths, options = list(map(Path, arguments.paths)), parse_options(Options, arguments.options)
    with chdir(workspace.uploads / arguments.upload):  # so that errors name files as the uploader knows them
        return import_report(import_paths(workspace, paths, arguments.dataset, options, progress, arguments.user))
