"""Makes a new workspace."""

import shutil
from pathlib import Path

from annotator.db.database import check_sqlite
from annotator.errors import UserError
from annotator.settings import ASSETS, read_settings
from annotator.versioning.dataset_list import write_dataset_list
from annotator.versioning.git import commit, fallback_author, git
from annotator.versioning.tracked_files import PIPELINE_FILES, SETTINGS_FILES, TRACKED_FILES
from annotator.workspace import DATASET_LIST

# The first commit has only files of ours, which a user has no reason to check or to sign.
_NO_HOOKS_OR_SIGNING = ("-c", "core.hooksPath=/dev/null", "-c", "commit.gpgSign=false")


def create_workspace(root: Path) -> None:
    if (root / DATASET_LIST).exists():
        return
    for name in TRACKED_FILES:
        if (root / name).exists():
            raise UserError(f"{root / name} is in the way. Make the workspace in a folder of its own.")
    if not read_settings().database_url:
        check_sqlite()
    root.mkdir(parents=True, exist_ok=True)
    git(root, "init", "--quiet")
    (root / ".dvc").mkdir(exist_ok=True)
    try:
        for name in PIPELINE_FILES:
            shutil.copyfile(ASSETS / name, root / name)
        for name, lines in SETTINGS_FILES.items():
            (root / name).write_text(lines)
        write_dataset_list(root, [])
        # `dvc exp run` and `dvc metrics diff` need a commit to start from.
        commit(root, TRACKED_FILES, "Start a workspace", fallback_author(root, "owner"), _NO_HOOKS_OR_SIGNING)
    except BaseException:
        for name in TRACKED_FILES:  # so that `init` can be run again
            (root / name).unlink(missing_ok=True)
        raise
