"""The process that a command runs in: its cores, threads and log."""

import atexit
import gc
import logging
import os


def configure_process() -> None:
    """Set the threads and the collector of a process that is ours. Call it before NumPy or OpenCV is imported."""
    # Work is spread over the cores by batch. Pools of threads for each tiny image or matrix only get in its way.
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(50_000, 20)  # At the default, a fifth of a start or an import goes on looking for cycles.
    atexit.register(gc.freeze)  # Or the last search for them takes most of a second, once torch is loaded.


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def use_threads(count: int) -> None:
    """Have torch use this many threads."""
    import torch

    torch.set_num_threads(count)


def start_log() -> None:
    """Log to standard error. The log never has a link, a token or a password."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s [%(process)d] %(message)s"))
    log = logging.getLogger("annotator")
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)
