"""DVC's cache and remotes, as one store of files that are named by their MD5. A folder's list of files is one too."""

import hashlib
import json
import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO, Any

from annotator.durable import replacing
from annotator.errors import UserError
from annotator.versioning.dvc_lock import parse_tree

Tree = dict[str, str]  # the MD5 of each file in a folder
FOLDER = ".dir"  # at the end of a folder's MD5


class DvcObjects:
    def __init__(self, repo: Any, remotes: Collection[str]) -> None:
        self.repo, self._cache = repo, repo.cache.local
        # One that lies elsewhere may be shared with other workspaces, as a remote may.
        is_inside = Path(self._cache.path).resolve().is_relative_to(Path(repo.root_dir).resolve())
        self.outside_cache: str | None = None if is_inside else repo.cache.local_cache_dir
        self.default_remote: str | None = repo.config["core"].get("remote")
        self._stores = {None: self._cache} | {name: repo.cloud.get_remote_odb(name) for name in remotes}
        self._held = {name: set(store.all()) for name, store in self._stores.items()}
        self._trees: dict[str, Tree] = {}

    def __contains__(self, md5: str) -> bool:
        return any(md5 in held for held in self._held.values())

    def all(self) -> set[str]:
        return set().union(*self._held.values())

    def held_by(self, remote: str | None = None) -> set[str]:
        """Return what the remote has, or without one the cache."""
        return self._held[remote]

    def open(self, md5: str) -> IO[bytes]:
        store = self._store_of(md5)
        file: IO[bytes] = store.fs.open(store.oid_to_path(md5), "rb")
        return file

    def read(self, md5: str, size: int = -1) -> bytes:
        with self.open(md5) as file:
            return file.read(size)

    def size(self, md5: str) -> int:
        store = self._store_of(md5)
        return int(store.fs.size(store.oid_to_path(md5)))

    def tree(self, md5: str) -> Tree:
        """Return a folder's files. A file has none, nor has a folder whose list is missing or damaged."""
        if md5 not in self._trees and md5.endswith(FOLDER) and md5 in self:
            with suppress(ValueError):
                self._trees[md5] = parse_tree(self.read(md5))
        return self._trees.get(md5, {})

    def with_files(self, objects: Collection[str]) -> set[str]:
        return {*objects, *(file for md5 in objects for file in self.tree(md5).values())}

    def add(self, content: bytes, suffix: str = "") -> str:
        """Put a file in the cache, and return its MD5."""
        return self._add(md5_of(content) + suffix, lambda draft: draft.write_bytes(content))

    def _add(self, md5: str, write: Callable[[Path], object]) -> str:
        if md5 not in self._held[None]:
            path = Path(self._cache.oid_to_path(md5))
            self._cache.makedirs(str(path.parent))
            with replacing(path) as draft:
                write(draft)
            self._cache.protect(str(path))
            self._held[None].add(md5)
        return md5

    def add_tree(self, tree: Tree) -> str:
        entries = [{"md5": tree[name], "relpath": name} for name in sorted(tree)]  # as DVC writes it, for the same hash
        return self.add(json.dumps(entries).encode(), FOLDER)

    def add_from_disk(self, path: Path) -> str:
        if not path.is_dir():
            return self._add(md5_of_file(path), lambda draft: shutil.copyfile(path, draft))
        files = filter(Path.is_file, path.rglob("*"))
        return self.add_tree({file.relative_to(path).as_posix(): self.add_from_disk(file) for file in files})

    def upload(self, remote: str, objects: set[str]) -> None:
        """Give the remote those of the files that it lacks, lists last. A killed `dvc push` could leave empty ones."""
        lacking = (self.with_files(objects) & self.all()) - self._held[remote]
        for md5 in sorted(lacking, key=lambda md5: md5.endswith(FOLDER)):
            with self.open(md5) as file:
                self._stores[remote].add_bytes(md5, file)
            self._held[remote].add(md5)

    def delete(self, objects: set[str]) -> int:
        """Delete them wherever no folder that stays there has them, and count them.

        Lists go first, since DVC takes one for its folder.
        """
        deleted = set()
        for name, store in self._stores.items():
            unused = (objects & self._held[name]) - self.with_files(self._held[name] - objects)
            for md5 in sorted(unused, key=lambda md5: not md5.endswith(FOLDER)):
                with suppress(FileNotFoundError):
                    store.delete(md5)
            self._held[name] -= unused
            deleted |= unused
        return len(deleted)

    def _store_of(self, md5: str) -> Any:
        for name, held in self._held.items():
            if md5 in held:
                return self._stores[name]
        raise FileNotFoundError(md5)


def md5_of(content: bytes) -> str:
    return hashlib.md5(content, usedforsecurity=False).hexdigest()


def md5_of_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


@contextmanager
def open_objects(root: Path, remotes: Collection[str] = (), locked: bool = False) -> Iterator[DvcObjects]:
    """Open the cache, with only these remotes behind it. While it is `locked`, no other DVC command can begin."""
    from dvc.exceptions import DvcException
    from dvc.lock import LockError
    from dvc.repo import Repo, lock_repo

    try:
        with Repo(str(root)) as repo, lock_repo(repo) if locked else nullcontext():
            yield DvcObjects(repo, remotes)
    except LockError as error:
        raise UserError("Another DVC command is running in this workspace. Try again when it has ended.") from error
    except DvcException as error:
        raise UserError(f"DVC cannot be used: {error}") from error
