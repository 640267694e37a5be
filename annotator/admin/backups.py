"""A backup is a folder with all of a workspace in it. Making it again copies only what is new."""

import os
import shutil
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import func, select

from annotator.admin.copy_rows import copy_rows
from annotator.db.database import Database
from annotator.db.tables import Dataset, Erasure, Frame, Model, Revision
from annotator.durable import replacing, sync, write_whole
from annotator.errors import UserError
from annotator.progress import Progress
from annotator.versioning.git import git
from annotator.versioning.tracked_files import TRACKED_FILES
from annotator.wording import counted
from annotator.workspace import ADDRESS_FILE, DVC_CACHE, FRAMES, HOME, MODELS, SECRET, Workspace

_DATABASE = "database.db"
_OWNER = "backup-of"
_SETTINGS = (*TRACKED_FILES, "dvc.lock", ".dvc/config.local", ADDRESS_FILE)


class BackedUp(NamedTuple):
    images: int
    models: int


def back_up(workspace: Workspace, folder: Path, progress: Progress) -> BackedUp:
    """Copy while people label. The database goes in last, so a backup that is cut short leaves the last one whole."""
    folder, root = folder.resolve(), workspace.root
    if folder.is_relative_to(root):
        raise UserError("Put the backup outside the workspace, and on another disk if you can.")
    is_ours = (folder / _OWNER).exists() and (folder / _OWNER).read_text() == workspace.identity
    if folder.exists() and any(folder.iterdir()) and not is_ours:
        raise UserError(f"{folder} is neither empty nor a backup of this workspace.")
    folder.mkdir(0o700, parents=True, exist_ok=True)
    (folder / _OWNER).write_text(workspace.identity)
    # Read before the database and written after it, so that it claims nothing that the copy lacks.
    sync_state = {path.relative_to(root): path.read_bytes() for path in workspace.sync_state.glob("*/*.json")}
    with workspace.lock("backup"), replacing(folder / _DATABASE) as draft:
        if (folder / _DATABASE).exists() and _has_more(folder / _DATABASE, workspace.database):
            raise UserError(
                f"{folder} holds frames or labels that this workspace lacks, so it is left as it is. "
                "If the workspace has lost them, run `annotator restore-backup`; else back up to a new folder."
            )
        with closing(Database(draft)) as copy:
            copy.upgrade()
            with workspace.database.reading() as session:
                copy_rows(session, copy, progress)
            with copy.reading() as session:
                images = {f"{digest[:2]}/{digest}" for digest in session.scalars(select(Frame.digest))}
                models = set(session.scalars(select(Model.folder))) - {None}
        store = workspace.frames
        lost = _copy_new(store.root, folder / "frames", images, progress, lambda file: store.intact(file.name))
        model_files = {name for name in _files(workspace.models) if name.split("/")[0] in models}
        _copy_new(workspace.models, folder / "models", model_files, progress)
        for name in _SETTINGS:
            if (root / name).exists():
                with replacing(folder / "settings" / name) as settings:
                    shutil.copy(root / name, settings)
        shutil.copy(root / SECRET, folder / "secret")
        with workspace.lock("version"):
            locks = shutil.ignore_patterns("*.lock")
            shutil.copytree(root / ".git", folder / "git.new", dirs_exist_ok=True, ignore=locks, copy_function=_replace)
            shutil.rmtree(folder / "git", ignore_errors=True)
            (folder / "git.new").rename(folder / "git")
            cached = _files(root / DVC_CACHE)
            _copy_new(root / DVC_CACHE, folder / "cache", cached, progress)
        os.sync()
    sync(folder)
    for path, content in sync_state.items():
        write_whole(folder / "settings" / path, content)
    for subfolder, kept in (("frames", images), ("models", model_files), ("cache", cached)):
        for erased in _files(folder / subfolder) - kept:
            (folder / subfolder / erased).unlink()
    if lost:
        missing = counted(lost, "image")
        raise UserError(f"The backup lacks {missing} that the workspace has lost. `annotator check` names them.")
    return BackedUp(len(images), len(models))


def _has_more(backup: Path, live: Database) -> bool:
    """Whether the backup has rows that no erasure took away, because the database was lost or is an older copy."""

    def lacks_newest(table: type[Dataset | Revision | Erasure]) -> bool:
        newest = old.execute(select(table.id, table.created_at).order_by(table.id.desc()).limit(1)).first()
        return bool(newest and newest.created_at != new.scalar(select(table.created_at).where(table.id == newest.id)))

    def growth(table: type[Frame | Erasure]) -> int:
        count = select(func.count()).select_from(table)
        return new.execute(count).scalar_one() - old.execute(count).scalar_one()

    with closing(Database(backup)) as database, database.reading() as old, live.reading() as new:
        if lacks_newest(Dataset) or lacks_newest(Erasure):
            return True
        return not growth(Erasure) and (lacks_newest(Revision) or growth(Frame) < 0)


def restore_backup(folder: Path, root: Path, progress: Progress) -> int:
    """Make a new workspace, in PostgreSQL if ANNOTATOR_DATABASE_URL says so. Count the missing or damaged images."""
    if not (folder / _DATABASE).exists():
        raise UserError(f"{folder} is no backup, or its first one was cut short.")
    if root.exists() and any(root.iterdir()):
        raise UserError(f"{root} is not empty. Restore into a new folder.")
    root.mkdir(parents=True, exist_ok=True)
    try:
        home = root / HOME
        home.mkdir(0o700)
        for name, target in (("frames", root / FRAMES), ("models", root / MODELS), ("cache", root / DVC_CACHE)):
            _copy_new(folder / name, target, _files(folder / name), progress)
        shutil.copytree(folder / ("git" if (folder / "git").exists() else "git.new"), root / ".git")
        git(root, "reset", "--quiet", "--hard")
        shutil.copytree(folder / "settings", root, dirs_exist_ok=True)
        shutil.copy(folder / "secret", root / SECRET)
        copy = home / "restored.db"  # An older release's database is migrated, but not inside the backup.
        shutil.copy(folder / _DATABASE, copy)
        workspace = Workspace(root)
        with closing(workspace.database), closing(Database(copy)) as source:
            source.migrate(workspace.lock("migrate"))
            with source.reading() as session:
                copy_rows(session, workspace.database, progress)
                digests = set(session.scalars(select(Frame.digest)))
        copy.unlink()
        os.sync()
    except BaseException:
        for made in root.iterdir():
            if made.is_dir():
                shutil.rmtree(made)
            else:
                made.unlink()
        raise
    return sum(1 for digest in digests if workspace.frames.intact(digest) is None)


def _files(folder: Path) -> set[str]:
    return {os.path.relpath(f"{inside}/{name}", folder) for inside, _, names in os.walk(folder) for name in names}


def _copy_new(
    source: Path, target: Path, names: set[str], progress: Progress, is_sound: Callable[[Path], object] = Path.exists
) -> int:
    """Copy the files that are not there in full, which is enough since they never change. Count those that are lost."""
    here, there = _files(source), _files(target)
    truncated = {name for name in here & there if (source / name).stat().st_size != (target / name).stat().st_size}
    wanted = sorted(names - (there - truncated))
    lost = 0
    for done, name in enumerate(wanted):
        progress(f"Copying the {target.name}", done / len(wanted))
        if not is_sound(source / name):
            lost += 1
            continue
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        _replace(source / name, target / name)
    return lost


def _replace(source: Path | str, target: Path | str) -> None:
    shutil.copy(source, f"{target}.partial")
    Path(f"{target}.partial").replace(target)
