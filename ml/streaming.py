"""Prediction over any number of frames, on several cores, in order and in steady memory."""

import multiprocessing
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from itertools import islice
from typing import Any, TypeVar

from ml.prediction import Proposal, Proposer
from ml.processes import end_with_parent
from ml.pupil import Array

Item = TypeVar("Item")
Work = Callable[[list[Any]], list[Proposal]]

_BATCH_FRAMES = 32
_inherited: list[Work] = []  # in a forked process


def predict_stream(
    model: Proposer,
    items: Iterable[Item],
    read: Callable[[Item], Array],
    cores: int,
    after_fork: Callable[[], None] | None = None,
) -> Iterator[tuple[Item, Proposal]]:
    """Works in threads, or in forked processes if given what each must do first.

    Processes gain more from a second core, since a third of the work holds the interpreter's lock. But they cannot
    share a GPU, a database connection or the position in an open file.
    """

    def work(batch: list[Item]) -> list[Proposal]:
        return model(map(read, batch))

    pool: Executor = ThreadPoolExecutor(cores)
    task: Work = work
    if after_fork and cores > 1:
        pool = ProcessPoolExecutor(cores, multiprocessing.get_context("fork"), _begin, (work, after_fork))
        task = _work_in_process
    remaining, running = iter(items), deque[tuple[list[Item], Future[list[Proposal]]]]()
    with pool:
        while (batch := list(islice(remaining, _BATCH_FRAMES))) or running:
            if batch:
                running.append((batch, pool.submit(task, batch)))
            if not batch or len(running) > 2 * cores:
                oldest, future = running.popleft()
                yield from zip(oldest, future.result(), strict=True)


def _begin(work: Work, after_fork: Callable[[], None]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent hears Ctrl-C, and stops sending work.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # It is how the pool ends the others when one has died.
    end_with_parent()
    _inherited.append(work)
    after_fork()


def _work_in_process(batch: list[Any]) -> list[Proposal]:
    return _inherited[0](batch)
