"""Makes a new workspace."""

import shutil
import subprocess
from pathlib import Path

from annotator.assets import ASSETS
from annotator.errors import UserError
from annotator.pipeline.dataset_list import write_dataset_list
from annotator.workspace import DATASET_LIST

_PIPELINE_FILES = ("dvc.yaml", "params.yaml")
# What `dvc init` writes, with analytics and the update check off before any DVC command has run.
_SETTINGS_FILES = {
    ".dvc/config": "[core]\n    analytics = false\n    check_update = false\n",
    ".dvc/.gitignore": "/config.local\n/tmp\n/cache\n",
    ".dvcignore": "/.annotator/\n.*.partial\n",
    # Frames are biometric data: of what is in the folder, git is offered the pipeline's own files alone.
    ".gitignore": (
        "/*\n!/.dvc/\n!/.dvcignore\n!/.gitignore\n!/datasets.yaml\n!/dvc.lock\n!/dvc.yaml\n!/params.yaml\n"
        "!/*.md\n!/results/\n!/snapshots/\n"
    ),
}


def create_workspace(root: Path) -> None:
    """Leaves a workspace that is already there as it is."""
    if not (root / DATASET_LIST).exists():
        for name in (*_PIPELINE_FILES, *_SETTINGS_FILES):
            if (root / name).exists():
                raise UserError(f"{root / name} is in the way. Make the workspace in a folder of its own.")
        if not shutil.which("git"):
            raise UserError("git is not installed, and a workspace is a git repository. Install git first.")
        (root / ".dvc").mkdir(parents=True, exist_ok=True)
        subprocess.run(["git", "init", "--quiet"], cwd=root, check=True)
        for name in _PIPELINE_FILES:
            shutil.copyfile(ASSETS / name, root / name)
        for name, lines in _SETTINGS_FILES.items():
            (root / name).write_text(lines)
        write_dataset_list(root, [])
