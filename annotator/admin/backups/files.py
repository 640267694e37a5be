"""Brings a backup's copy of a folder up to date. A sound file is never replaced by a damaged one."""

import filecmp
import os
import shutil
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from annotator.progress import Progress

PARTIAL = ".partial"


@dataclass
class Mirror:
    source: Path  # in the workspace
    target: Path  # in the backup
    wanted: set[str]  # the names of the files that the backup should have
    only_in_backup: set[str] = field(default_factory=set)  # The workspace's is missing or damaged.
    nowhere: set[str] = field(default_factory=set)

    def update(self, is_sound: Callable[[Path], bool], progress: Progress, reread: Collection[str] = ()) -> None:
        """Copy what is new. Files that have the same size in both places are read only if they are to be `reread`."""
        here, there = file_sizes(self.source), file_sizes(self.target)
        alike = {name for name, size in here.items() if there.get(name) == size}.difference(reread)
        names = sorted(self.wanted - alike)
        for done, name in enumerate(names):
            progress(f"Copying the {self.target.name}", done / len(names))
            source, target = self.source / name, self.target / name
            if name in here and is_sound(source):
                if name not in there or not filecmp.cmp(source, target, shallow=False):
                    copy_file(source, target)
            elif name in there and is_sound(target):
                self.only_in_backup.add(name)
            else:
                self.nowhere.add(name)

    def delete_unwanted(self) -> None:
        for name in file_sizes(self.target).keys() - self.wanted:
            (self.target / name).unlink()
            with suppress(OSError):
                os.removedirs((self.target / name).parent)

    def bring_back(self) -> None:
        for name in self.only_in_backup:
            copy_file(self.target / name, self.source / name)


def file_sizes(folder: Path) -> dict[str, int]:
    """Return the size of each file by its path in the folder, but for those that are still being written."""
    sizes = {}
    for inside, _, names in os.walk(folder):
        for path in (f"{inside}/{name}" for name in names if not name.endswith(PARTIAL)):
            with suppress(FileNotFoundError):
                sizes[path.removeprefix(f"{folder}/")] = os.path.getsize(path)  # noqa: PTH202
    return sizes


def copy_file(source: Path | str, target: Path | str) -> None:
    draft = Path(f"{target}{PARTIAL}")
    draft.parent.mkdir(parents=True, exist_ok=True)
    try:
        shutil.copy(source, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def delete_partial(folder: Path) -> None:
    """Delete what a killed backup has left. SQLite adds -wal and -shm to the name of a partial database."""
    for inside, _, names in os.walk(folder):
        for name in names:
            if name.removesuffix("-wal").removesuffix("-shm").removesuffix("-journal").endswith(PARTIAL):
                Path(inside, name).unlink()
