"""Starts `serve`'s worker, and another whenever that one dies. It ends, with its worker, when `serve` does.

python -m annotator.jobs.keeper WORKSPACE
"""

import os
import signal
import subprocess
import sys
import threading

_STOP_SECONDS = 10


def keep(root: str) -> None:
    parent, stopping = os.getppid(), threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
    command = [sys.executable, "-P", "-m", "annotator", "worker", "--workspace", root, "--parent", str(os.getpid())]
    while not stopping.is_set() and os.getppid() == parent:
        worker = subprocess.Popen(command)
        while worker.poll() is None and os.getppid() == parent and not stopping.wait(0.2):
            pass
        stop(worker, _STOP_SECONDS)
        stopping.wait(2)


def stop(process: subprocess.Popen[bytes], grace: float) -> None:
    process.terminate()
    try:
        process.wait(grace)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


if __name__ == "__main__":
    keep(sys.argv[1])
