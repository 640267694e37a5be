"""Runs the pipeline as `dvc repro` does, in a subprocess whose stages report their progress to its parent."""

import json
import logging
import os
import signal
import subprocess
import sys
from collections import deque
from contextlib import suppress
from pathlib import Path

from annotator.errors import UserError
from annotator.progress import Progress

DVC_BUSY = "Another DVC command is running in this workspace, so no version is made. Try again when it has ended."
PARENT_LISTENS = "PUPIL_STAGE_REPORTS"  # in the stages' environment; it is no setting of a user's
_RECORD = "\x1e"  # As in RFC 7464, it sets a line of JSON apart from whatever else a stage prints.
_MAX_ERROR_LINES = 6


def reproduce(root: Path, progress: Progress) -> None:
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ.get('PATH', '')}",
        "SHELL": "/bin/sh",  # A login shell's start-up files could put another `annotator` first.
        PARENT_LISTENS: "1",
    }
    command = [sys.executable, "-P", "-m", __name__]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    output = deque[str](maxlen=_MAX_ERROR_LINES)  # since the last report
    with subprocess.Popen(command, cwd=root, env=environment, text=True, process_group=0, **pipes) as dvc:  # type: ignore[call-overload]
        try:
            for line in dvc.stdout:
                if _RECORD in line:
                    progress(*json.loads(line.partition(_RECORD)[2]))
                    output.clear()
                elif line.strip():
                    output.append(line.strip())
        except BaseException:
            with suppress(ProcessLookupError):
                os.killpg(dvc.pid, signal.SIGINT)
            dvc.stdout.close()
            dvc.wait()  # After Ctrl-C, `with` would not.
            raise
    if dvc.returncode == os.EX_TEMPFAIL:
        raise UserError(DVC_BUSY)
    if dvc.returncode:
        raise UserError(f"`dvc repro` failed, so no version is made. {' '.join(output)}")


def report_to_parent(task: str, done: float) -> None:
    print(_RECORD + json.dumps([task, done]), flush=True)


def _run_dvc() -> None:
    from dvc.exceptions import DvcException
    from dvc.lock import LockError
    from dvc.repo import Repo

    logging.getLogger("dvc").setLevel(logging.ERROR)
    try:
        with Repo() as repo:
            repo.reproduce()
    except DvcException as error:
        if isinstance(error, LockError) or isinstance(error.__cause__, LockError):
            sys.exit(os.EX_TEMPFAIL)
        first_lines = (str(cause).partition("\n")[0] for cause in (error, error.__cause__) if cause)
        sys.exit(f"ERROR: {': '.join(first_lines)}")


if __name__ == "__main__":
    _run_dvc()
