"""The process that a command runs in: its cores, threads and log."""

import logging
import os


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def use_threads(count: int) -> None:
    """For a process that trains."""
    import torch

    torch.set_num_threads(count)


def start_log() -> None:
    """Log to standard error. The log never has a link, a token or a password."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s [%(process)d] %(message)s"))
    log = logging.getLogger("annotator")
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)
