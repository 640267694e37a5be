"""Gives a training several threads only for as long as they make it faster.

Threads wait for each other hundreds of times in a step. So where another program has one of the cores, a step on two
threads takes five to twenty times as long as on one.
"""

import statistics
import time
from pathlib import Path
from types import TracebackType
from typing import Self

import torch

_LOAD = Path("/proc/loadavg")
_PERIOD = 0.4  # seconds, over which the steps are timed
_PATIENCE = 30  # After threads have lost some time, they are not tried again for this many times as long.


class ThreadTuner:
    """Begins on one thread, and takes up to `most` while cores are free. With `most` at 1 it changes nothing."""

    def __init__(self, most: int) -> None:
        self._most, self._before = most, torch.get_num_threads()
        self._single_step = 0.0  # seconds, on one thread
        self._next_try = 0.0
        self._period_start = time.monotonic()
        self._others: list[int] = []  # for each step of this period, the other threads that wanted a core

    def __enter__(self) -> Self:
        if self._most > 1:
            torch.set_num_threads(1)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        torch.set_num_threads(self._before)

    def after_step(self) -> None:
        if self._most == 1:
            return
        self._others.append(_running_threads() - 1)
        now = time.monotonic()
        if (elapsed := now - self._period_start) < _PERIOD:
            return
        step = elapsed / len(self._others)
        if torch.get_num_threads() == 1:
            self._single_step = step
            if now >= self._next_try:
                torch.set_num_threads(max(1, self._most - statistics.median_high(self._others)))
        elif step > self._single_step:
            torch.set_num_threads(1)
            self._next_try = now + _PATIENCE * (step - self._single_step) * len(self._others)
        self._period_start, self._others = now, []


def _running_threads() -> int:
    """Count the machine's threads that are running or waiting for a core. Where that is unknown, count this one."""
    try:
        return max(1, int(_LOAD.read_text().split()[3].partition("/")[0]))
    except OSError:
        return 1
