"""How many cores there are to use, and who uses them."""

import os


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def use_threads(count: int) -> None:
    """For a process that trains."""
    import torch

    torch.set_num_threads(count)
