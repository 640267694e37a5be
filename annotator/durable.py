"""Files that are whole or absent, and locks that are freed, whatever stops the process or the machine."""

import fcntl
import filecmp
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def _opened(path: Path | str, flags: int = os.O_RDONLY) -> Iterator[int]:
    """Yield a descriptor, which unlike a file object may be a folder's."""
    descriptor = os.open(path, flags, 0o666)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def sync(path: Path | str) -> None:
    """Wait until a file's bytes, or a folder's entries, are on the disk."""
    with _opened(path) as descriptor:
        os.fsync(descriptor)


@contextmanager
def locked(path: Path, mode: int = fcntl.LOCK_EX) -> Iterator[None]:
    """Hold a lock on a folder, or on a file that is made if need be. The kernel waits, whereas `filelock` polls."""
    with _opened(path, os.O_RDONLY if path.is_dir() else os.O_RDWR | os.O_CREAT) as descriptor:
        fcntl.flock(descriptor, mode)
        yield


def is_locked(path: Path) -> bool:
    with suppress(BlockingIOError), locked(path, fcntl.LOCK_EX | fcntl.LOCK_NB):
        return False
    return True


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which then takes the place of `path`.

    An unchanged file is left alone, so that DVC need not hash it again.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        yield draft
        if not (path.is_file() and filecmp.cmp(draft, path, shallow=False)):
            sync(draft)
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes | str) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
