"""How long work reports to whoever started it: a progress bar, or a job's row."""

import time
from collections.abc import Callable

Progress = Callable[[str, float], None]  # what is being done, and the share of it that is done


def silent(task: str, done: float) -> None:
    pass


def throttled(progress: Progress, seconds: float, first: bool = True) -> Progress:
    """Pass on a report that often, and one of each new task unless even the `first` must wait."""
    shown, due = "", time.monotonic() + seconds

    def report(task: str, done: float) -> None:
        nonlocal shown, due
        if time.monotonic() >= due or (first and task != shown):
            shown, due = task, time.monotonic() + seconds
            progress(task, done)

    return report
