"""The file that a job makes for whoever asked. It holds frames, so it is not kept long."""

import shutil
import time
from pathlib import Path

from annotator.workspace import Workspace

_KEPT_SECONDS = 24 * 3600


def output_folder(workspace: Workspace, job_id: int) -> Path:
    return workspace.outputs / str(job_id)


def output_of(workspace: Workspace, job_id: int) -> Path | None:
    return next(filter(Path.is_file, output_folder(workspace, job_id).glob("[!.]*")), None)


def clear_old_outputs(workspace: Workspace) -> None:
    for folder in workspace.outputs.glob("*"):
        if time.time() - folder.stat().st_mtime > _KEPT_SECONDS:
            shutil.rmtree(folder, ignore_errors=True)
