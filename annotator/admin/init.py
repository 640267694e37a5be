"""Makes a new workspace, and keeps an old one's pipeline up to date."""

import shutil
from pathlib import Path

from annotator.errors import UserError
from annotator.settings import ASSETS
from annotator.versioning.dataset_list import write_dataset_list
from annotator.versioning.git import commit, git, own_or
from annotator.versioning.tracked_files import _PIPELINE_FILES, _SETTINGS_FILES, TRACKED_FILES, update_pipeline
from annotator.workspace import DATASET_LIST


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
