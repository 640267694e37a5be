"""How long work reports to whoever started it: a progress bar, or a job's row."""

from collections.abc import Callable

Progress = Callable[[str, float], None]  # what is being done, and the share of it that is done


def silent(task: str, done: float) -> None:
    pass
