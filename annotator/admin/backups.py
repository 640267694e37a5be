"""A backup is a folder with all of a workspace in it. Making it again copies only what is new."""

import os
import shutil
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from annotator.admin.copy_rows import copy_rows
from annotator.db.database import Database
from annotator.db.tables import Dataset, Erasure, Frame, Model, Revision
from annotator.durable import replacing, sync
from annotator.errors import UserError
from annotator.progress import Progress
from annotator.versioning.git import git
from annotator.versioning.tracked_files import TRACKED_FILES
from annotator.wording import counted
from annotator.workspace import ADDRESS_FILE, Workspace

_DATABASE, _OWNER = "database.db", "backup-of"
_SETTINGS = (*TRACKED_FILES, "dvc.lock", ".dvc/config.local", ADDRESS_FILE)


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
    # Read before the database and written after it, so that it claims nothing that the copy lacks.
    memory = {path.relative_to(root): path.read_bytes() for path in workspace.home.glob("snapshots/*/*.json")}
    with workspace.lock("backup"), replacing(folder / _DATABASE) as draft:
        if (folder / _DATABASE).exists():
            with (
                closing(Database(folder / _DATABASE)) as last,
                last.reading() as old,
                workspace.database.reading() as new,
            ):
                if _has_more(old, new):
                    raise UserError(
                        f"{folder} holds frames or labels that this workspace lacks, so it is left as it is. "
                        "If the workspace has lost them, run `annotator restore-backup`; else back up to a new folder."
                    )
        copy = Database(draft)
        try:
            copy.upgrade()
            with workspace.database.reading() as session:
                copy_rows(session, copy, progress)
            with copy.reading() as session:
                digests = set(session.scalars(select(Frame.digest)))
                models = set(session.scalars(select(Model.folder))) - {None}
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
    for path, content in memory.items():
        with replacing(folder / "settings" / path) as own:
            own.write_bytes(content)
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


def _has_more(old: Session, new: Session) -> bool:
    """Only an erasure takes rows away. Else the database was lost, or is an older copy."""

    def lacks_newest(table: type[Dataset | Revision | Erasure]) -> bool:
        newest = old.execute(select(table.id, table.created_at).order_by(table.id.desc()).limit(1)).first()
        return bool(newest and newest.created_at != new.scalar(select(table.created_at).where(table.id == newest.id)))

    def growth(table: type[Frame | Erasure]) -> int:
        before, after = (each.scalar(select(func.count()).select_from(table)) or 0 for each in (old, new))
        return after - before

    return (
        lacks_newest(Dataset)
        or lacks_newest(Erasure)
        or (not growth(Erasure) and (lacks_newest(Revision) or growth(Frame) < 0))
    )


def restore_backup(folder: Path, root: Path, progress: Progress) -> int:
    """Into a new workspace, and into PostgreSQL if ANNOTATOR_DATABASE_URL names an empty database.

    Returns how many images are missing or damaged.
    """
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
        own = home / "restored.db"  # An older release's is migrated, and not in place.
        shutil.copy(folder / _DATABASE, own)
        workspace, source = Workspace(root), Database(own)
        try:
            source.migrate(workspace.lock("migrate"))
            with source.reading() as session:
                copy_rows(session, workspace.database, progress)
                digests = set(session.scalars(select(Frame.digest)))
        finally:
            source.close()
            workspace.database.close()
        own.unlink()
        os.sync()
    except BaseException:
        for made in root.iterdir():
            shutil.rmtree(made) if made.is_dir() else made.unlink()
        raise
    return sum(workspace.frames.intact(digest) is None for digest in digests)


def _files(folder: Path) -> set[str]:
    return {os.path.relpath(f"{inside}/{name}", folder) for inside, _, names in os.walk(folder) for name in names}


def _copy_new(
    source: Path, target: Path, names: Iterable[str], progress: Progress, is_sound: Callable[[str], bool] | None = None
) -> int:
    """These files never change, so one that is there in full need not be copied. Returns how many could not be."""
    here, there = _files(source), _files(target)
    cut = {name for name in here & there if (source / name).stat().st_size != (target / name).stat().st_size}
    wanted, lost = sorted(set(names) - (there - cut)), 0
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
