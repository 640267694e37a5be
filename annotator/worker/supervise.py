"""Runs one attempt at a job in a subprocess: torch's memory is given back, and a crash is contained.

The heartbeat is written from here, because the subprocess runs at so low a priority that it may fall silent for long.
"""

import json
import os
import subprocess
import sys
import threading

from sqlalchemy.exc import DBAPIError

from annotator.jobs.queue import HEARTBEAT_SECONDS, Attempt

_GRACE_SECONDS = 5


def supervise(attempt: Attempt, stopping: threading.Event) -> None:
    latest = ("Starting", 0.0)
    reading_end, writing_end = os.pipe()

    def listen() -> None:
        nonlocal latest
        with os.fdopen(reading_end) as reports:
            for line in reports:
                latest = json.loads(line)

    listener = threading.Thread(target=listen)
    listener.start()
    arguments = map(str, (attempt.workspace.root, attempt.job_id, attempt.number, writing_end))
    try:
        # In a group of its own, so that Ctrl-C reaches it once, from here.
        command = [sys.executable, "-P", "-m", "annotator.worker", *arguments]
        child = subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=[writing_end], process_group=0)
    finally:
        os.close(writing_end)
    try:
        while listener.is_alive() and not stopping.is_set() and _beat(attempt, *latest):
            listener.join(HEARTBEAT_SECONDS)
    finally:
        stop(child, _GRACE_SECONDS)
    # Neither does anything if the job has ended or was cancelled.
    if stopping.is_set():
        attempt.hand_back()
    else:
        attempt.died()


def _beat(attempt: Attempt, task: str, done: float) -> bool:
    try:
        return attempt.beat(task, done)
    except DBAPIError:  # A training need not start over because the database does.
        return True


def stop(process: subprocess.Popen[bytes], grace: float) -> None:
    """Ask a process to end, and kill it if it has not within `grace` seconds."""
    process.terminate()
    try:
        process.wait(grace)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
