"""Which workers are alive, and which jobs go to which of their queues."""

import time
from contextlib import suppress
from pathlib import Path

from annotator.jobs.kinds import (
    JOB_KINDS,
)
from annotator.workspace import Workspace

QUEUES = ("train", "predict", "other")
_SILENT_SECONDS = 10


def queue_of(kind: str) -> str:
    return JOB_KINDS[kind].queue


def sign_of(workspace: Workspace, worker: str, queue: str) -> Path:
    """A file that a worker touches for as long as it lives."""
    (folder := workspace.home / "workers").mkdir(exist_ok=True)
    return folder / f"{queue}.{worker}"


def count_workers(workspace: Workspace, queue: str) -> int:
    alive = 0
    for sign in workspace.home.glob(f"workers/{queue}.*"):
        with suppress(FileNotFoundError):
            silence = time.time() - sign.stat().st_mtime
            alive += silence < _SILENT_SECONDS
            if silence > 100 * _SILENT_SECONDS:
                sign.unlink()
    return alive


def unserved_queues(workspace: Workspace) -> list[str]:
    return [queue for queue in QUEUES if not count_workers(workspace, queue)]
