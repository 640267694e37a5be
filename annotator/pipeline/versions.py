"""Names a version: brings the pipeline up to date, then commits and tags."""

import os
import re
import signal
import subprocess
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from filelock import Timeout

from annotator.db.datasets import all_datasets
from annotator.errors import UserError
from annotator.pipeline.reports.summary import summary_in
from annotator.progress import Progress
from annotator.versioning.dataset_list import list_datasets, read_dataset_list
from annotator.versioning.git import Version, all_tags, ask, branches, commit, get_version, git
from annotator.versioning.tracked_files import TRACKED_FILES, secret_setting, update_pipeline
from annotator.workspace import Workspace

NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_.\-]{0,63}"
MAX_MESSAGE = 500
_SHARE = re.compile(r"(.+): (\d+)%")
_LOCKED = re.compile("is busy, it is being blocked|Unable to acquire lock")  # in DVC's words
_BUSY = "Another DVC command is running in this workspace, so no version is made. Try again when it has ended."


def check_new_version(root: Path, name: str, message: str) -> None:
    if (
        not re.fullmatch(NAME_PATTERN, name)
        or name == "HEAD"
        or not ask(root, "check-ref-format", "--normalize", f"refs/tags/{name}")
    ):
        raise UserError(f"{name!r} cannot name a version. Use up to 64 letters, digits, '.', '-' and '_', as in v1.2.")
    if name.lower() in map(str.lower, all_tags(root)):
        raise UserError(f"A version or git tag is named {name!r} already, and never changes. Choose another name.")
    if len(message) > MAX_MESSAGE or not message.isprintable():
        raise UserError(f"A version's message is one line of up to {MAX_MESSAGE} characters.")
    if not ask(root, "symbolic-ref", "--quiet", "HEAD"):
        names = branches(root, "--contains=HEAD") or branches(root) or ["--create main"]
        raise UserError(f"git is on no branch. Go to one, as with `git switch {names[0]}`, then run `dvc checkout`.")
    if secret := secret_setting((root / ".dvc/config").read_text()):
        raise UserError(
            f".dvc/config holds a secret in `{secret}`, and that file goes into git. "
            "Take it out, and set it with `dvc remote modify --local`."
        )


def name_version(workspace: Workspace, name: str, message: str, author: str | None, progress: Progress) -> str:
    root = workspace.root
    try:
        turn = workspace.lock("version").acquire(timeout=0)
    except Timeout:
        raise UserError("Another version is being made. Wait for it.") from None
    with turn:
        check_new_version(root, name, message)
        update_pipeline(root)
        with workspace.database.reading() as session:
            list_datasets(root, [dataset.name for dataset in all_datasets(session)])
        if not read_dataset_list(root):
            raise UserError("There is no dataset to version. Import one first.")
        _reproduce(root, progress)
        progress("Committing", 1)
        _commit_and_tag(root, name, message, author)
    return "\n".join([f"Version {name} is made.", *_outcomes(root, get_version(root, name))])


def _outcomes(root: Path, version: Version) -> Iterator[str]:
    for dataset in sorted(read_dataset_list(root)):
        if summary := summary_in(root, version, dataset):
            yield from (f"{dataset}, {line}" for line in summary.headlines)
            yield from [f"{dataset}: {summary.folds}."] * bool(summary.runs)
    if git(root, "remote").strip():
        yield "To share it: git push --set-upstream --follow-tags origin HEAD, and dvc push --all-tags."


def _reproduce(root: Path, progress: Progress) -> None:
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ.get('PATH', '')}"}
    environment["SHELL"] = "/bin/sh"  # A login shell's start-up files could put another `annotator` first.
    said, command = deque[str](maxlen=6), [sys.executable, "-P", "-m", "dvc", "repro"]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    is_busy = False
    with subprocess.Popen(command, cwd=root, env=environment, text=True, process_group=0, **pipes) as dvc:  # type: ignore[call-overload]
        try:
            for line in filter(None, map(str.strip, dvc.stdout)):
                said.append(line)
                is_busy |= bool(_LOCKED.search(line))
                if share := _SHARE.fullmatch(line):
                    progress(share[1], int(share[2]) / 100)
                elif line.startswith("Running stage"):
                    progress(line.removesuffix(":"), 0)
        except BaseException:
            with suppress(ProcessLookupError):
                os.killpg(dvc.pid, signal.SIGINT)
            raise
    if dvc.returncode and is_busy:
        raise UserError(_BUSY)
    if dvc.returncode:
        causes = [line for line in said if line.lower().startswith("error")] or said
        raise UserError(f"`dvc repro` failed, so no version is made. {' '.join(causes)}")


def _commit_and_tag(root: Path, name: str, message: str, author: str | None) -> None:
    from dvc.exceptions import DvcException
    from dvc.lock import LockError
    from dvc.repo import Repo, lock_repo

    try:
        with Repo(str(root)) as repo, lock_repo(repo):
            # DVC lets go of its lock while a stage runs, so another run may have got in between.
            if stale := [stage for stage, changes in repo.status().items() if changes != ["always changed"]]:
                raise UserError(f"{stale[0]} changed while the pipeline ran, so no version is made. Try again.")
            small = [os.path.relpath(out.fs_path, root) for out in repo.index.outs if not out.use_cache]
            small += [
                str(path.relative_to(root))
                for part in ("results/**", "snapshots")
                for path in root.glob(f"{part}/.gitignore")
            ]
            gone = git(root, "ls-files", "-z", "--deleted", "results", "snapshots").split("\0")
            text = message or f"Version {name}"
            commit(root, [*TRACKED_FILES, "dvc.lock", *small, *filter(None, gone)], text, author)
            git(root, "tag", "--annotate", "--cleanup=verbatim", "--message", f"{text}\n", name, author=author)
    except LockError as error:
        raise UserError(_BUSY) from error
    except DvcException as error:
        raise UserError(f"DVC cannot be used, so no version is made: {error}") from error
