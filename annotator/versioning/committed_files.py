"""Opens the files that a commit's dvc.lock names. DVC's own file system cannot, if git uses reftable or SHA-256."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import IO, Any

from annotator.versioning.dvc_lock import outputs_in, parse_tree
from annotator.versioning.git import file_at


class CommittedFiles:
    """As much of an fsspec file system as a `Snapshot` uses. It reads DVC's cache, or else its default remote."""

    def __init__(self, repo: Any, outputs: dict[Path, str]) -> None:
        self._repo, self._outputs = repo, outputs
        self._remote = cache(repo.cloud.get_remote_odb)
        self._listing = cache(self._read_listing)

    def open(self, path: str, mode: str) -> IO[bytes]:
        file = Path(path).relative_to("/")
        if file in self._outputs:
            return self._open_object(self._outputs[file])
        for folder in file.parents:
            if folder in self._outputs and (md5 := self._listing(folder).get(file.relative_to(folder).as_posix())):
                return self._open_object(md5)
        raise FileNotFoundError(path)

    def _read_listing(self, folder: Path) -> dict[str, str]:
        with self._open_object(self._outputs[folder]) as file:
            return parse_tree(file.read())

    def _open_object(self, md5: str) -> IO[bytes]:
        store = self._repo.cache.local
        if self._repo.config["core"].get("remote") and not store.fs.exists(store.oid_to_path(md5)):
            store = self._remote()
        file: IO[bytes] = store.fs.open(store.oid_to_path(md5), "rb")
        return file


@contextmanager
def open_committed(root: Path, ref: str) -> Iterator[CommittedFiles]:
    from dvc.repo import Repo

    with Repo(str(root), config={"core": {"no_scm": True}}) as repo:
        yield CommittedFiles(repo, outputs_in(file_at(root, ref, "dvc.lock")))
