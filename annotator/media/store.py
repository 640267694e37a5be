"""Images and videos, as they came in, once each, under the SHA-256 of their bytes."""

import hashlib
import os
import shutil
import tempfile
from array import array
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import IO

from annotator.durable import sync, write_whole
from annotator.errors import UserError
from annotator.media.images import is_tiff, opened_tiff, read_page, read_pixels
from ml.pupil import Array

_AHEAD_BYTES = 2**17
_READ_WHOLE_BYTES = 2**16  # Of a larger TIFF, only the page that is wanted is read.
_SCRATCH = "scratch-"
_COPIED_BYTES = 2**22
_SYNC_THREADS = 16  # They wait on the disk, which serves them together.


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class FrameStore:
    def __init__(self, root: Path) -> None:
        self.root = root

    def path(self, digest: str) -> Path:
        return Path(self.filename(digest))

    def filename(self, digest: str) -> str:
        """Return its path as text: making a `Path` takes as long as reading a small frame."""
        return f"{self.root}/{digest[:2]}/{digest}"

    def read(self, digest: str) -> bytes:
        if (content := self.intact(digest)) is None:
            raise _lost(self.filename(digest))
        return content

    def expect(self, digests: Iterable[str]) -> None:
        """Have the disk fetch the start of these files together. One by one, small ones take several times as long."""
        for digest in digests if hasattr(os, "posix_fadvise") else ():
            with suppress(OSError):
                descriptor = os.open(self.filename(digest), os.O_RDONLY)
                os.posix_fadvise(descriptor, 0, _AHEAD_BYTES, os.POSIX_FADV_WILLNEED)
                os.close(descriptor)

    def grey(self, digest: str, index: int) -> Array:
        return self.pixels(digest, index, colour=False)

    def pixels(self, digest: str, index: int, colour: bool = True) -> Array:
        if offsets := self.stack_offsets(digest):
            try:
                with self.path(digest).open("rb") as file:
                    return read_page(file, offsets, index, colour)
            except OSError:
                raise _lost(self.filename(digest)) from None
        return read_pixels(self.read(digest), index, colour)

    def stack_offsets(self, digest: str) -> Sequence[int]:
        """Return where the pages of a large TIFF begin, and nothing for any other file."""
        try:
            status = os.stat(name := self.filename(digest))  # noqa: PTH116
            stamp = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
            return _checked_offsets(name, digest, stamp) if status.st_size > _READ_WHOLE_BYTES else ()
        except OSError:
            return ()

    def has(self, digest: str) -> bool:
        """Tell whether the file is there and intact, without holding it in memory."""
        try:
            with open(self.filename(digest), "rb", buffering=0) as file:  # noqa: PTH123
                return digest_in(file) == digest
        except OSError:
            return False

    @contextmanager
    def opened(self, digest: str) -> Iterator[IO[bytes]]:
        """Open a recording's file or its index, which is checked first."""
        if not self.has(digest):
            raise _lost(self.filename(digest), "video")
        with self.path(digest).open("rb") as file:
            yield file

    def intact(self, digest: str) -> bytes | None:
        """Return the file's bytes, or None if it is missing, damaged or cannot be read."""
        try:
            with open(self.filename(digest), "rb", buffering=0) as file:  # noqa: PTH123
                content = file.read()
        except OSError:
            return None
        return content if digest_of(content) == digest else None

    def add(self, content: bytes) -> str:
        """Store one file at once, and return its digest."""
        if not self.has(digest := digest_of(content)):
            write_whole(self.path(digest), content)
            sync(self.path(digest).parent)
        return digest

    @contextmanager
    def staging(self) -> Iterator["StagingArea"]:
        """Open the one staging area. What a killed import left behind goes with the next."""
        folder = self.root / "incoming"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        try:
            yield StagingArea(self, folder)
        finally:
            shutil.rmtree(folder)


class StagingArea:
    """Holds new files back, so that a refused import leaves none of them in the store. Processes may share one."""

    def __init__(self, store: FrameStore, folder: Path) -> None:
        self.store, self._folder = store, folder

    def hold(self, digest: str, content: bytes) -> None:
        if not self.store.has(digest):
            with suppress(FileExistsError), open(f"{self._folder}/{digest}", "xb") as file:  # noqa: PTH123
                file.write(content)

    def hold_stream(self, source: IO[bytes]) -> str:
        """Hold a file of any size, and return its digest."""
        hashed = hashlib.sha256()
        with tempfile.NamedTemporaryFile(dir=self._folder, delete=False) as file, ThreadPoolExecutor(1) as hasher:
            try:
                while piece := source.read(_COPIED_BYTES):
                    hashing = hasher.submit(hashed.update, piece)
                    file.write(piece)
                    hashing.result()
            except BaseException:
                Path(file.name).unlink()
                raise
        Path(file.name).replace(self._folder / hashed.hexdigest())
        return hashed.hexdigest()

    def scratch(self) -> Path:
        """Return a new folder for files that are not to be kept, and that a killed import must not leave behind."""
        return Path(tempfile.mkdtemp(prefix=_SCRATCH, dir=self._folder))

    def release(self, digest: str) -> None:
        (self._folder / digest).unlink(missing_ok=True)

    def path(self, digest: str) -> Path:
        return self._folder / digest

    def read(self, digest: str) -> bytes:
        return held.read_bytes() if (held := self.path(digest)).exists() else self.store.read(digest)

    def keep(self) -> None:
        """Move the files into the store. Call this before committing the rows that name the files."""
        held = [name for name in os.listdir(self._folder) if not name.startswith(_SCRATCH)]  # noqa: PTH208
        folders = {self.store.root / prefix for prefix in {digest[:2] for digest in held}}
        for folder in folders:
            folder.mkdir(exist_ok=True)
        _sync_all([f"{self._folder}/{digest}" for digest in held])
        for digest in held:
            os.rename(f"{self._folder}/{digest}", self.store.filename(digest))  # noqa: PTH104
        _sync_all([*folders, self.store.root])


@lru_cache(maxsize=4096)
def _checked_offsets(name: str, digest: str, stamp: tuple[int, ...]) -> Sequence[int]:
    """Check a TIFF's hash and find its pages, once for as long as the file's `stamp` stays the same."""
    with open(name, "rb") as file:  # noqa: PTH123
        if not is_tiff(file.peek()):
            return ()
        if digest_in(file) != digest:
            raise _lost(name)
        with opened_tiff(file) as tiff:
            return array("Q", tiff.offsets())


def digest_in(file: IO[bytes]) -> str:
    hashed = hashlib.sha256()
    while piece := file.read(_READ_WHOLE_BYTES):
        hashed.update(piece)
    return hashed.hexdigest()


def _lost(name: str, what: str = "image") -> UserError:
    return UserError(f"its stored file {name} is missing or damaged. Import the {what} again to restore it.")


def _sync_all(paths: Sequence[Path | str]) -> None:
    with ThreadPoolExecutor(_SYNC_THREADS) as pool:
        shares = (paths[start::_SYNC_THREADS] for start in range(_SYNC_THREADS))
        list(pool.map(lambda share: list(map(sync, share)), shares))
