"""Which broker wakes the workers: Redis if one is set, otherwise a folder in the workspace."""

import os
from typing import Any

from annotator.errors import UserError
from annotator.workspace import Workspace


def broker_settings(workspace: Workspace) -> dict[str, Any]:
    if url := os.environ.get("ANNOTATOR_REDIS_URL"):
        if not url.startswith(("redis://", "rediss://")):
            raise UserError("ANNOTATOR_REDIS_URL must look like redis://HOST:6379/0, or be unset.")
        return {"broker_url": url}
    folder = workspace.home / "broker"
    folder.mkdir(exist_ok=True)
    folders = dict.fromkeys(("data_folder_in", "data_folder_out", "control_folder"), str(folder))
    return {"broker_url": "filesystem://localhost", "broker_transport_options": folders | {"polling_interval": 0.1}}
