"""Imports an upload."""

from contextlib import chdir
from pathlib import Path

from annotator.db.tables import Job
from annotator.importing.options import Options
from annotator.importing.run import import_paths
from annotator.jobs.kinds import ImportJob
from annotator.progress import Progress
from annotator.workspace import Workspace


def run(workspace: Workspace, job: Job, arguments: ImportJob, progress: Progress) -> str:
    with chdir(workspace.uploads / arguments.upload):  # so that errors name files as the uploader knows them
        return import_paths(
            workspace,
            list(map(Path, arguments.paths)),
            arguments.dataset,
            Options.checked(**arguments.options),
            progress,
        ).text()
