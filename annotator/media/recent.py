"""Keeps the multi-page files that were read last, so that going through the pages of one reads it once."""

import threading
from collections.abc import Callable

from annotator.media.images import is_tiff

_MOST_BYTES = 300_000_000  # The last file is kept whatever its size.
_MOST_FILES = 64


class RecentFiles:
    """Stands in for a function that reads a file by its name, for as long as no file changes. Threads may share it."""

    def __init__(self, read: Callable[[str], bytes]) -> None:
        self._read, self._kept, self._lock = read, dict[str, bytes](), threading.Lock()

    def __call__(self, name: str) -> bytes:
        if (content := self._kept.get(name)) is not None:
            return content
        if self._kept:
            self._make_room()
        if is_tiff(content := self._read(name)):
            with self._lock:
                self._kept[name] = content
        return content

    def _make_room(self) -> None:
        with self._lock:
            while len(self._kept) >= _MOST_FILES or sum(map(len, self._kept.values())) > _MOST_BYTES:
                del self._kept[next(iter(self._kept))]
