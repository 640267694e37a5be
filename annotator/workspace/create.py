"""Makes a new workspace, and keeps an old one's pipeline up to date."""

import hashlib
import shutil
from pathlib import Path

from annotator.assets import ASSETS
from annotator.errors import UserError
from annotator.pipeline.dataset_list import write_dataset_list
from annotator.versions.git import commit, git, own_or
from annotator.workspace import DATASET_LIST

_PIPELINE_FILES = ("dvc.yaml", "params.yaml")
# What `dvc init` writes, with analytics and the update check off before any DVC command has run.
_SETTINGS_FILES = {
    ".dvc/config": "[core]\n    analytics = false\n    check_update = false\n",
    ".dvc/.gitignore": "/config.local\n/tmp\n/cache\n",
    ".dvcignore": "/.annotator/\n.*.partial\n",
    # Frames are biometric data: of what is in the folder, git is offered the pipeline's own small files alone.
    ".gitignore": (
        "/*\n!/.dvc/\n!/.dvcignore\n!/.gitignore\n!/datasets.yaml\n!/dvc.lock\n!/dvc.yaml\n!/params.yaml\n!/*.md\n"
        "!/results/\n/results/**\n!/results/**/\n!/results/*.md\n!/results/*.json\n!/results/*/*/metrics.json\n"
        "!/results/**/.gitignore\n"
    ),
}
TRACKED_FILES = (*_PIPELINE_FILES, *_SETTINGS_FILES, DATASET_LIST)
_RELEASED_PIPELINES = {"1198a57633200ee9"}  # the start of each earlier dvc.yaml's SHA-256


def create_workspace(root: Path) -> None:
    if (root / DATASET_LIST).exists():
        update_pipeline(root)
        return
    for name in TRACKED_FILES:
        if (root / name).exists():
            raise UserError(f"{root / name} is in the way. Make the workspace in a folder of its own.")
    if not shutil.which("git"):
        raise UserError("git is not installed, and a workspace is a git repository. Install git first.")
    (root / ".dvc").mkdir(parents=True, exist_ok=True)
    git(root, "init", "--quiet")
    for name in _PIPELINE_FILES:
        shutil.copyfile(ASSETS / name, root / name)
    for name, lines in _SETTINGS_FILES.items():
        (root / name).write_text(lines)
    write_dataset_list(root, [])
    # `dvc exp run` and `dvc metrics diff` need a commit to start from.
    commit(root, TRACKED_FILES, "Start a workspace", own_or(root, "owner"))


def update_pipeline(root: Path) -> None:
    """A dvc.yaml that its owner has changed is left alone."""
    if hashlib.sha256((root / "dvc.yaml").read_bytes()).hexdigest()[:16] in _RELEASED_PIPELINES:
        shutil.copyfile(ASSETS / "dvc.yaml", root / "dvc.yaml")
