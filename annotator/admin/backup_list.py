"""The folders that a workspace was backed up to, so that an erasure can name them."""

import json
from pathlib import Path

from annotator.durable import write_whole
from annotator.workspace import Workspace


def backups_of(workspace: Workspace) -> list[str]:
    """Return each folder in which a backup was begun, also if it was cut short or is not mounted now."""
    return json.loads(workspace.backup_list.read_bytes()) if workspace.backup_list.exists() else []


def remember_backup(workspace: Workspace, folder: Path) -> None:
    write_whole(workspace.backup_list, json.dumps(sorted({*backups_of(workspace), str(folder)})))
