"""The file that a job makes for whoever asked. It holds frames, so it is tidied away after a day."""

from pathlib import Path

from annotator.workspace import Workspace


def output_folder(workspace: Workspace, job_id: int) -> Path:
    return workspace.outputs / str(job_id)


def output_of(workspace: Workspace, job_id: int) -> Path | None:
    return next(filter(Path.is_file, output_folder(workspace, job_id).glob("[!.]*")), None)
