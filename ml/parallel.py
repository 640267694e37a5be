"""Work on several cores, in order and in steady memory, by processes that are never left behind."""

import multiprocessing
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from itertools import islice
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_inherited_work: list[Callable[[Any], Any]] = []  # in a forked process


def in_order(
    work: Callable[[Item], Result], batches: Iterable[Item], cores: int, after_fork: Callable[[], None] | None = None
) -> Iterator[tuple[Item, Result]]:
    """Yield each batch with its result. Work in threads, or in forked processes if `after_fork` is given.

    Processes gain more from a second core, where much of the work holds the interpreter's lock. But they cannot share
    a GPU, a database connection or the position in an open file.
    """
    if cores == 1:
        yield from ((batch, work(batch)) for batch in batches)
        return
    pool: Executor = ThreadPoolExecutor(cores)
    if after_fork:
        pool = ProcessPoolExecutor(cores, multiprocessing.get_context("fork"), _start_process, (work, after_fork))
    running = deque[tuple[Item, Future[Result]]]()
    with pool:
        for batch in batches:
            running.append((batch, pool.submit(_work_in_process if after_fork else work, batch)))
            if len(running) > 2 * cores:
                oldest, future = running.popleft()
                yield oldest, future.result()
        yield from ((batch, future.result()) for batch, future in running)


def end_with_parent(parent: int | None = None, by: signal.Signals = signal.SIGKILL) -> None:
    """Send this process a signal when the one that started it has died."""
    parent = parent or os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os.kill(os.getpid(), by)

    threading.Thread(target=watch, daemon=True).start()


def _start_process(work: Callable[[Any], Any], after_fork: Callable[[], None]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent hears Ctrl-C, and stops sending work.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # It is how the pool ends the others when one has died.
    end_with_parent()
    _inherited_work.append(work)
    after_fork()


def _work_in_process(batch: Any) -> Any:
    return _inherited_work[0](batch)


def chunks(items: Iterable[Item], size: int = 2000) -> Iterator[list[Item]]:
    """Split the items lazily into lists of `size`. The last may be shorter."""
    remaining = iter(items)
    return iter(lambda: list(islice(remaining, size)), [])
