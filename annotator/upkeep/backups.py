"""A backup is a folder with all of a workspace in it. Making it again copies only what is new."""

import os
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

from sqlalchemy import select

from annotator.durable import replacing, sync
from annotator.errors import UserError
from annotator.progress import Progress
from annotator.records.database import Database
from annotator.records.tables import Frame, Model
from annotator.upkeep.copying import copy_rows
from annotator.versions.git import git
from annotator.wording import counted
from annotator.workspace import Workspace
from annotator.workspace.create import TRACKED_FILES

_DATABASE, _OWNER = "database.db", "backup-of"
_SETTINGS = (*TRACKED_FILES, "dvc.lock", ".dvc/config.local")


def back_up(workspace: Workspace, folder: Path, progress: Progress) -> str:
    """While people label. The database goes in last, so a backup that is cut short leaves the one before it whole."""
    folder, root = folder.resolve(), workspace.root
    if folder.is_relative_to(root):
        raise UserError("Put the backup outside the workspace, and on another disk if you can.")
    if (
        folder.exists()
        and any(folder.iterdir())
        and not ((folder / _OWNER).exists() and (folder / _OWNER).read_text() == workspace.identity)
    ):
        raise UserError(f"{folder} is neither empty nor a backup of this workspace.")
    folder.mkdir(0o700, parents=True, exist_ok=True)
    (folder / _OWNER).write_text(workspace.identity)
    with workspace.lock("backup"), replacing(folder / _DATABASE) as draft:
        copy = Database(draft)
        try:
            copy.upgrade()
            with workspace.database.reading() as session:
                copy_rows(session, copy, progress)
            with copy.reading() as session:
                digests, models = (
                    set(session.scalars(select(Frame.digest))),
                    set(session.scalars(select(Model.folder))) - {None},
                )
        finally:
            copy.close()
        stored = {f"{digest[:2]}/{digest}" for digest in digests}
        lost = _copy_new(
            workspace.frames.root,
            folder / "frames",
            stored,
            progress,
            lambda name: workspace.frames.intact(name[3:]) is not None,
        )
        trained = {name for name in _files(workspace.models) if name.split("/")[0] in models}
        _copy_new(workspace.models, folder / "models", trained, progress)
        for name in _SETTINGS:
            if (root / name).exists():
                with replacing(folder / "settings" / name) as own:
                    shutil.copy(root / name, own)
        shutil.copy(workspace.home / "secret", folder / "secret")
        with workspace.lock("version"):
            shutil.copytree(
                root / ".git",
                folder / "git.new",
                dirs_exist_ok=True,
                ignore=shutil.ignore_patterns("*.lock"),
                copy_function=_replace,
            )
            shutil.rmtree(folder / "git", ignore_errors=True)
            (folder / "git.new").rename(folder / "git")
            _copy_new(root / ".dvc/cache", folder / "cache", cached := _files(root / ".dvc/cache"), progress)
        os.sync()
    sync(folder)
    for part, kept in (("frames", stored), ("models", trained), ("cache", cached)):  # What was erased goes here too.
        for name in _files(folder / part) - kept:
            (folder / part / name).unlink()
    if lost:
        raise UserError(
            f"The backup lacks {counted(lost, 'image')} that the workspace has lost. `annotator check` names them."
        )
    return (
        f"Backed up {counted(len(digests), 'image')}, {counted(len(models), 'model')}, "
        f"the database and the versions to {folder}."
    )


def restore_backup(folder: Path, root: Path, progress: Progress) -> None:
    """Into a new workspace, and into PostgreSQL if ANNOTATOR_DATABASE_URL names an empty database."""
    if not (folder / _DATABASE).exists():
        raise UserError(f"{folder} is no backup, or its first one was cut short.")
    if root.exists() and any(root.iterdir()):
        raise UserError(f"{root} is not empty. Restore into a new folder.")
    root.mkdir(parents=True, exist_ok=True)
    try:
        (home := root / ".annotator").mkdir(0o700)
        for part, place in (("frames", home / "frames"), ("models", home / "models"), ("cache", root / ".dvc/cache")):
            _copy_new(folder / part, place, _files(folder / part), progress)
        shutil.copytree(folder / ("git" if (folder / "git").exists() else "git.new"), root / ".git")
        git(root, "reset", "--quiet", "--hard")
        shutil.copytree(folder / "settings", root, dirs_exist_ok=True)
        shutil.copy(folder / "secret", home / "secret")
        shutil.copy(
            folder / _DATABASE, own := home / "restored.db"
        )  # An older release's is migrated, and not in place.
        workspace, source = Workspace(root), Database(own)
        try:
            source.migrate(workspace.lock("migrate"))
            with source.reading() as session:
                copy_rows(session, workspace.database, progress)
        finally:
            source.close()
            workspace.database.close()
        own.unlink()
        os.sync()
    except BaseException:
        for made in root.iterdir():
            shutil.rmtree(made) if made.is_dir() else made.unlink()
        raise


def _files(folder: Path) -> set[str]:
    return {os.path.relpath(f"{inside}/{name}", folder) for inside, _, names in os.walk(folder) for name in names}


def _copy_new(
    source: Path, target: Path, names: Iterable[str], progress: Progress, is_sound: Callable[[str], bool] | None = None
) -> int:
    """These files never change, so one that is there need not be copied. Returns how many could not be."""
    wanted, lost = sorted(set(names) - _files(target)), 0
    for done, name in enumerate(wanted):
        progress(f"Copying the {target.name}", done / len(wanted))
        if (is_sound and not is_sound(name)) or not (source / name).exists():
            lost += 1
            continue
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        _replace(source / name, target / name)
    return lost


def _replace(source: Path | str, target: Path | str) -> None:
    shutil.copy(source, f"{target}.partial")
    Path(f"{target}.partial").replace(target)
