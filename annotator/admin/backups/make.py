"""Makes a backup, or brings it up to date, and finds what the workspace has lost since the last."""

import json
import os
import random
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from sqlalchemy import select
from sqlalchemy.orm import Session

from annotator.admin.backup_list import remember_backup
from annotator.admin.backups import layout
from annotator.admin.backups.cache import CacheContents, is_intact
from annotator.admin.backups.files import Mirror, copy_file, delete_partial, file_sizes
from annotator.admin.backups.repository import TAGS, ReadFile, RepositoryCopy
from annotator.admin.backups.rows import has_more
from annotator.admin.copy_rows import copy_rows
from annotator.db.database import Database
from annotator.db.datasets import all_datasets
from annotator.db.frames import recorded_digests
from annotator.db.tables import Dataset, Frame, ModelStatus, Recording
from annotator.durable import replacing, sync, write_whole
from annotator.errors import UserError
from annotator.media.store import digest_in
from annotator.models.history import model_history
from annotator.progress import Progress
from annotator.versioning.snapshots.sync_state import SyncState
from annotator.versioning.tracked_files import TRACKED_FILES
from annotator.workspace import ADDRESS_FILE, DVC_CACHE, SECRET, Workspace

WithLost = Literal["keep", "bring back", "forget"]  # Only versions and settings can be forgotten.
_SETTINGS = (*TRACKED_FILES, "dvc.lock", ".dvc/config.local", ADDRESS_FILE)
_WORKING = "working folder"  # in place of a commit
_REREAD_FRAMES = 2000  # at each backup, so that damage to either copy is found in time
_REREAD_RECORDINGS = 1  # which may take as long as all of those


@dataclass
class Losses:
    frames: list[str] = field(default_factory=list)  # each as its dataset and path
    recordings: list[str] = field(default_factory=list)  # likewise
    models: list[str] = field(default_factory=list)  # each as its dataset and number
    settings: list[str] = field(default_factory=list)
    repository: str | None = None  # what is wrong with .git
    tags: list[str] = field(default_factory=list)
    cached: list[str] = field(default_factory=list)  # versions whose files DVC's cache lacks; "" for the last run

    def __bool__(self) -> bool:
        return any(vars(self).values())


@dataclass
class BackedUp:
    images: int = 0  # in the backup
    recordings: int = 0
    models: int = 0
    lost: Losses = field(default_factory=Losses)  # Only the backup has them.
    nowhere: Losses = field(default_factory=Losses)
    not_purged: list[str] = field(default_factory=list)  # lost versions that hold something erased


def back_up(workspace: Workspace, folder: Path, progress: Progress, with_lost: WithLost = "keep") -> BackedUp:
    """Copy while people label. The database goes in last, so a backup that is cut short leaves the last one whole."""
    folder = folder.resolve()
    _claim(workspace, folder)
    with workspace.lock("backup"):
        remember_backup(workspace, folder)
        delete_partial(folder)
        with closing(RepositoryCopy(workspace, folder)) as repository:
            return _Backup(workspace, folder, progress, with_lost).run(repository)


def _claim(workspace: Workspace, folder: Path) -> None:
    if folder.is_relative_to(workspace.root):
        raise UserError("Put the backup outside the workspace, and on another disk if you can.")
    owner = folder / layout.OWNER
    if owner.exists() and owner.read_text() != workspace.identity:
        raise UserError(
            f"{folder} is a backup of another workspace, so it is left as it is. "
            f"If it is of this one, {SECRET} was lost: copy {folder / layout.SECRET} there."
        )
    if not owner.exists():
        if folder.exists() and any(folder.iterdir()):
            raise UserError(f"{folder} is neither empty nor a backup of this workspace.")
        folder.mkdir(0o700, parents=True, exist_ok=True)
        write_whole(owner, workspace.identity)


class _Backup:
    def __init__(self, workspace: Workspace, folder: Path, progress: Progress, with_lost: WithLost) -> None:
        self._workspace, self._folder, self._progress, self._with_lost = workspace, folder, progress, with_lost
        self._result = BackedUp()

    def run(self, repository: RepositoryCopy) -> BackedUp:
        workspace, folder = self._workspace, self._folder
        self._refuse_less()
        # Read before the database and written after it, so that it claims nothing that the copy lacks.
        state_files = (*workspace.sync_state.glob("*/*.json"), *workspace.purges.glob("*.json"))
        state = {path.relative_to(workspace.root).as_posix(): path.read_bytes() for path in state_files}
        with replacing(folder / layout.DATABASE) as draft:
            with closing(Database(draft)) as copy:
                copy.upgrade()
                with workspace.database.reading() as session:
                    copy_rows(session, copy, self._progress)
                with copy.reading() as session:
                    mirrors = [self._copy_frames(session), self._copy_models(session)]
                    settings = self._copy_settings(session, set(state))
            with workspace.lock("version"):
                mirrors += [settings, self._copy_versions(repository)]
            os.sync()
        sync(folder)
        for name, content in state.items():
            write_whole(settings.target / name, content)
        for mirror in mirrors:
            mirror.delete_unwanted()
        if self._with_lost == "bring back":
            with workspace.lock("version"):
                repository.bring_back()
                for mirror in mirrors:
                    mirror.bring_back()
        return self._result

    def _refuse_less(self) -> None:
        if not (file := self._folder / layout.DATABASE).exists():
            return
        with closing(Database(file)) as old, old.reading() as backup, self._workspace.database.reading() as live:
            if has_more(backup, live):
                raise UserError(
                    f"{self._folder} holds frames or labels that this workspace lacks, so it is left as it is. "
                    "If the workspace has lost them, run `annotator restore-backup`; else back up to a new folder."
                )

    def _copy_frames(self, session: Session) -> Mirror:
        images, videos = (set(map(_stored_name, session.scalars(select(each.digest)))) for each in (Frame, Recording))
        names = images.union(map(_stored_name, recorded_digests(session)))
        frames = Mirror(self._workspace.frames.root, self._folder / layout.FRAMES, names)
        reread = _some(names - videos, _REREAD_FRAMES) + _some(videos, _REREAD_RECORDINGS)
        frames.update(_has_its_digest, self._progress, reread)
        self._result.images, self._result.recordings = len(images - frames.nowhere), len(videos - frames.nowhere)
        self._result.lost.recordings = _recording_titles(session, frames.only_in_backup)
        self._result.nowhere.recordings = _recording_titles(session, frames.nowhere)
        self._result.lost.frames = _frame_titles(session, frames.only_in_backup)
        self._result.nowhere.frames = _frame_titles(session, frames.nowhere)
        return frames

    def _copy_models(self, session: Session) -> Mirror:
        titles = {
            model.folder: f"{dataset.name}, model {model.id}"
            for dataset in all_datasets(session)
            for model in model_history(session, dataset)
            if model.folder and model.status != ModelStatus.DELETED
        }
        source, target = self._workspace.models, self._folder / layout.MODELS
        sizes = file_sizes(target)
        names = {name for name in (*file_sizes(source), *sizes) if _top(name) in titles}

        def is_sound(file: Path) -> bool:
            """Only a model's JSON ever changes."""
            if file.suffix == ".json":
                return _is_json(file)
            return file.stat().st_size >= sizes.get(os.path.relpath(file, source), 0)

        models = Mirror(source, target, names)
        models.update(is_sound, self._progress, reread=[name for name in names if name.endswith(".json")])
        nowhere = {*map(_top, models.nowhere), *titles.keys() - set(map(_top, names))}
        self._result.models = len(titles.keys() - nowhere)
        self._result.lost.models = sorted({titles[_top(name)] for name in models.only_in_backup})
        self._result.nowhere.models = sorted(titles[folder] for folder in nowhere)
        return models

    def _copy_settings(self, session: Session, state: set[str]) -> Mirror:
        """Copy all but the `state`, which is read already."""
        root, target = self._workspace.root, self._folder / layout.SETTINGS
        copy_file(root / SECRET, self._folder / layout.SECRET)
        present = {name for name in _SETTINGS if (root / name).exists()}
        for name in present:
            copy_file(root / name, target / name)
        in_use = {self._workspace.purges, *(SyncState(self._workspace, each).folder for each in all_datasets(session))}
        absent = file_sizes(target).keys() - present - state if self._with_lost != "forget" else set()
        lost = {name for name in absent if name in _SETTINGS or (root / name).parent in in_use}
        self._result.lost.settings = sorted(lost - {ADDRESS_FILE})
        return Mirror(root, target, present | state | lost, only_in_backup=lost)

    def _copy_versions(self, repository: RepositoryCopy) -> Mirror:
        result, keeps_lost, copy = self._result, self._with_lost != "forget", self._folder / layout.CACHE
        contents = CacheContents(self._workspace, copy)

        def stays(read: ReadFile, has_commit: bool) -> bool:
            """Deleting the tag is how a version is given up that holds something erased and cannot be purged."""
            return keeps_lost and not (has_commit and contents.needs(read).holds_erased)

        repository.prepare(stays)
        commits = repository.commits() | {_WORKING: self._setting}
        needs = {ref: contents.needs(read) for ref, read in commits.items()}
        needed = set().union(*(each.files for each in needs.values())) if keeps_lost or repository.fault else set()
        cache = Mirror(self._workspace.root / DVC_CACHE, copy, contents.in_workspace | needed)
        cache.update(is_intact, self._progress)
        repository.replace()

        (result.lost if repository.exists else result.nowhere).repository = repository.fault
        result.lost.tags = repository.lost_tags
        versions = {ref.removeprefix(TAGS): each for ref, each in needs.items() if ref.startswith(TAGS)}
        result.lost.cached = [name for name, each in versions.items() if each.files & cache.only_in_backup]
        if not result.lost.cached and needed & cache.only_in_backup:
            result.lost.cached = [""]
        result.nowhere.cached = [name for name, each in versions.items() if each.snapshots & cache.nowhere]
        result.not_purged = [name for name in result.lost.cached if versions.get(name, needs[_WORKING]).holds_erased]
        return cache

    def _setting(self, name: str) -> str:
        file = self._folder / layout.SETTINGS / name
        return file.read_text("utf-8") if file.exists() else ""


def _frame_titles(session: Session, names: set[str]) -> list[str]:
    digests = {Path(name).name for name in names}
    rows = session.execute(select(Dataset.name, Frame.path, Frame.digest).join(Dataset)) if names else ()
    return sorted({f"{dataset}: {path}" for dataset, path, digest in rows if digest in digests})


def _recording_titles(session: Session, names: set[str]) -> list[str]:
    rows = session.execute(select(Dataset.name, Recording.path, Recording.digest, Recording.index_digest).join(Dataset))
    return sorted(f"{dataset}: {path}" for dataset, path, *files in rows if names & set(map(_stored_name, files)))


def _stored_name(digest: str) -> str:
    return f"{digest[:2]}/{digest}"


def _some(names: set[str], most: int) -> list[str]:
    return random.sample(sorted(names), min(len(names), most))


def _has_its_digest(file: Path) -> bool:
    with file.open("rb") as opened:
        return digest_in(opened) == file.name


def _top(name: str) -> str:
    return name.partition("/")[0]


def _is_json(file: Path) -> bool:
    try:
        json.loads(file.read_bytes())
    except ValueError:
        return False
    return True
