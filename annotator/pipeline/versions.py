"""Makes a version: brings the pipeline up to date, then commits and tags."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from filelock import Timeout

from annotator.db.datasets import all_datasets
from annotator.errors import UserError
from annotator.pipeline.reports.summary import ResultsSummary, summaries_in
from annotator.pipeline.reproduce import DVC_BUSY, reproduce
from annotator.progress import Progress
from annotator.versioning.dataset_list import list_datasets, read_dataset_list
from annotator.versioning.dvc_lock import committed_snapshot
from annotator.versioning.git import (
    all_tags,
    all_versions,
    ask_git,
    branches,
    check_no_merge,
    commit,
    file_in,
    get_version,
    git,
    suits_dvc,
)
from annotator.versioning.snapshots.sync_state import SyncState
from annotator.versioning.tracked_files import TRACKED_FILES, names_remote, secret_setting
from annotator.workspace import Workspace

NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_.\-]{0,63}"
MAX_MESSAGE = 500


@dataclass(frozen=True)
class NewVersion:
    name: str
    summaries: dict[str, ResultsSummary | None]  # by dataset
    has_remote: bool
    suits_dvc: bool  # Otherwise `dvc push --all-tags` fails.
    before_remote: list[str]  # the versions that `dvc push --all-tags` passes over


def check_new_version(root: Path, name: str, message: str) -> None:
    is_plain = re.fullmatch(NAME_PATTERN, name) and name != "HEAD"
    if not (is_plain and ask_git(root, "check-ref-format", "--normalize", f"refs/tags/{name}")):
        raise UserError(f"{name!r} cannot name a version. Use up to 64 letters, digits, '.', '-' and '_', as in v1.2.")
    if name.lower() in map(str.lower, all_tags(root)):
        raise UserError(f"A version or git tag is named {name!r} already, and never changes. Choose another name.")
    if len(message) > MAX_MESSAGE or not message.isprintable():
        raise UserError(f"A version's message is one line of up to {MAX_MESSAGE} characters.")
    if not ask_git(root, "symbolic-ref", "--quiet", "HEAD"):
        names = branches(root, "--contains=HEAD") or branches(root) or ["--create main"]
        raise UserError(f"git is on no branch. Go to one, as with `git switch {names[0]}`, then run `dvc checkout`.")
    check_no_merge(root)
    if secret := secret_setting((root / ".dvc/config").read_text()):
        raise UserError(
            f".dvc/config holds a secret in `{secret}`, and that file goes into git. "
            "Take it out, and set it with `dvc remote modify --local`."
        )


def make_version(workspace: Workspace, name: str, message: str, author: str | None, progress: Progress) -> NewVersion:
    root = workspace.root
    try:
        lock = workspace.lock("version").acquire(timeout=0)
    except Timeout:
        raise UserError("Another version is being made. Wait for it.") from None
    with lock:
        check_new_version(root, name, message)
        with workspace.database.reading() as session:
            datasets = all_datasets(session)
        list_datasets(root, [dataset.name for dataset in datasets])
        if not read_dataset_list(root):
            raise UserError("There is no dataset to version. Import one first.")
        reproduce(root, progress)
        progress("Committing", 1)
        _commit_and_tag(root, name, message or f"Version {name}", author)
        for dataset in datasets:  # So the next version can be made even if this one's files are lost.
            with workspace.lock(f"snapshot-{dataset.name}"):
                if hashes := committed_snapshot(root, dataset.name):
                    SyncState(workspace, dataset).include(hashes)
    summaries = summaries_in(root, get_version(root, name))
    return NewVersion(name, summaries, bool(ask_git(root, "remote")), suits_dvc(root), _made_before_remote(root))


def _made_before_remote(root: Path) -> list[str]:
    """DVC looks for a version's remote in that version's own settings, and in the local ones."""
    shared, local = root / ".dvc/config", root / ".dvc/config.local"
    if not names_remote(shared.read_text()) or (local.exists() and names_remote(local.read_text())):
        return []
    return [each.name for each in all_versions(root) if not names_remote(file_in(root, each, ".dvc/config"))]


def _commit_and_tag(root: Path, name: str, message: str, author: str | None) -> None:
    from dvc.exceptions import DvcException
    from dvc.lock import LockError
    from dvc.repo import Repo, lock_repo

    try:
        with Repo(str(root)) as repo, lock_repo(repo):
            # DVC lets go of its lock while a stage runs, so another run may have got in between.
            if stale := [stage for stage, changes in repo.status().items() if changes != ["always changed"]]:
                raise UserError(f"{stale[0]} changed while the pipeline ran, so no version is made. Try again.")
            uncached = [out.fs_path for out in repo.index.outs if not out.use_cache]
            ignore_files = [*root.glob("results/**/.gitignore"), *root.glob("snapshots/.gitignore")]
            written = [os.path.relpath(path, root) for path in (*uncached, *ignore_files)]
            deleted = git(root, "ls-files", "-z", "--deleted", "results", "snapshots").split("\0")[:-1]
            settings = [name for name in TRACKED_FILES if (root / name).exists()]
            commit(root, [*settings, "dvc.lock", *written, *deleted], message, author)
            git(root, "tag", "--annotate", "--cleanup=verbatim", "--message", f"{message}\n", name, author=author)
    except LockError as error:
        raise UserError(DVC_BUSY) from error
    except DvcException as error:
        raise UserError(f"DVC cannot be used, so no version is made: {error}") from error
