"""Makes a new workspace."""

import shutil
from pathlib import Path

from annotator.errors import UserError
from annotator.settings import ASSETS
from annotator.versioning.dataset_list import write_dataset_list
from annotator.versioning.git import commit, fallback_author, git
from annotator.versioning.tracked_files import PIPELINE_FILES, SETTINGS_FILES, TRACKED_FILES
from annotator.workspace import DATASET_LIST


def create_workspace(root: Path) -> None:
    if (root / DATASET_LIST).exists():
        return
    for name in TRACKED_FILES:
        if (root / name).exists():
            raise UserError(f"{root / name} is in the way. Make the workspace in a folder of its own.")
    if not shutil.which("git"):
        raise UserError("git is not installed, and a workspace is a git repository. Install git first.")
    (root / ".dvc").mkdir(parents=True, exist_ok=True)
    git(root, "init", "--quiet")
    for name in PIPELINE_FILES:
        shutil.copyfile(ASSETS / name, root / name)
    for name, lines in SETTINGS_FILES.items():
        (root / name).write_text(lines)
    write_dataset_list(root, [])
    # `dvc exp run` and `dvc metrics diff` need a commit to start from.
    commit(root, TRACKED_FILES, "Start a workspace", fallback_author(root, "owner"))
