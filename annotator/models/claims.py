"""Shares ranges of numbers among processes, by locks on a file's bytes, which the system frees if a holder dies."""

import fcntl
import time
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path


def claimed(path: Path, ranges: Iterable[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    """Yields each range, held until the next is asked for. One that overlaps another's is put off."""
    left = deque(ranges)
    with path.open("ab") as file:
        while left:
            first, last = left.popleft()
            try:
                fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, last - first + 1, first)
            except (BlockingIOError, PermissionError):  # POSIX allows either.
                left.append((first, last))
                time.sleep(0.01)
            else:
                yield first, last
                fcntl.lockf(file, fcntl.LOCK_UN)
