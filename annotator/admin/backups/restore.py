"""Makes a new workspace from a backup."""

import os
import shutil
from contextlib import closing
from pathlib import Path

from sqlalchemy import select

from annotator.admin.backups import layout
from annotator.admin.backups.files import Mirror, file_sizes
from annotator.admin.copy_rows import copy_rows
from annotator.db.database import Database
from annotator.db.frames import recorded_digests
from annotator.db.tables import Frame
from annotator.errors import UserError
from annotator.progress import Progress
from annotator.versioning.git import ask_git, git
from annotator.workspace import DVC_CACHE, FRAMES, HOME, MODELS, SECRET, Workspace


def restore_backup(folder: Path, root: Path, progress: Progress) -> int:
    """Make a new workspace, in PostgreSQL if ANNOTATOR_DATABASE_URL says so. Count the missing or damaged files."""
    if not (folder / layout.DATABASE).exists():
        raise UserError(f"{folder} is no backup, or its first one was cut short.")
    if root.exists() and any(root.iterdir()):
        raise UserError(f"{root} is not empty. Restore into a new folder.")
    root.mkdir(parents=True, exist_ok=True)
    try:
        _copy_files(folder, root, progress)
        copy = root / HOME / "restored.db"  # An older release's database is migrated, but not inside the backup.
        shutil.copy(folder / layout.DATABASE, copy)
        workspace = Workspace(root)
        with closing(workspace.database), closing(Database(copy)) as source:
            source.migrate(workspace.lock("migrate"))
            with source.reading() as session:
                copy_rows(session, workspace.database, progress)
                digests = set(session.scalars(select(Frame.digest))) | recorded_digests(session)
        copy.unlink()
        os.sync()
    except BaseException:
        for made in root.iterdir():
            if made.is_dir():
                shutil.rmtree(made)
            else:
                made.unlink()
        raise
    return sum(1 for digest in digests if not workspace.frames.has(digest))


def _copy_files(folder: Path, root: Path, progress: Progress) -> None:
    (root / HOME).mkdir(0o700)
    for name, target in ((layout.FRAMES, FRAMES), (layout.MODELS, MODELS), (layout.CACHE, DVC_CACHE)):
        Mirror(folder / name, root / target, set(file_sizes(folder / name))).update(Path.exists, progress)
    if repository := layout.git_folder(folder):
        shutil.copytree(repository, root / ".git")
        if ask_git(root, "rev-parse", "--quiet", "--verify", "HEAD"):
            git(root, "reset", "--quiet", "--hard")
    else:
        git(root, "init", "--quiet")
    shutil.copytree(folder / layout.SETTINGS, root, dirs_exist_ok=True)
    shutil.copy(folder / layout.SECRET, root / SECRET)
