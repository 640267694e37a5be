"""Backs up git's history. The backup's own stays if the workspace's is unusable, and so do tags that it has lost."""

import shutil
from collections.abc import Callable, Mapping
from pathlib import Path

from annotator.admin.backups.files import copy_file
from annotator.admin.backups.layout import GIT, NEW_GIT, OLD_GIT, git_folder
from annotator.db.tables import now
from annotator.errors import UserError
from annotator.versioning.git import git
from annotator.workspace import Workspace

TAGS = "refs/tags/"
ReadFile = Callable[[str], str]  # the text of a commit's file, which is empty if there is none


class RepositoryCopy:
    def __init__(self, workspace: Workspace, backup: Path) -> None:
        self._workspace, self._source = workspace, workspace.root / ".git"
        self._current, self._new, self._old = backup / GIT, backup / NEW_GIT, backup / OLD_GIT
        self.fault: str | None = None  # what is wrong with the workspace's repository
        self.lost_tags: list[str] = []  # as the backup names them
        if found := git_folder(backup):
            found.rename(self._current)
        self.close()

    @property
    def exists(self) -> bool:
        return self._current.exists()

    def prepare(self, stays: Callable[[ReadFile, bool], bool]) -> None:
        """Make the next copy. `stays` is told a lost tag's files, and whether the workspace still has its commit."""
        try:
            self._copy()
            if self.exists:
                self._keep_lost_tags(stays)
        except UserError as error:
            self.fault = str(error)
            self.close()

    def commits(self) -> dict[str, ReadFile]:
        """Return HEAD and each tag of the copy that the backup is going to have."""
        repository = self._new if self._new.exists() else self._current
        refs = ["HEAD", *(TAGS + tag for tag in _tags(repository))] if repository.exists() else []
        return {ref: _reader(repository, ref) for ref in refs}

    def replace(self) -> None:
        if self._new.exists():
            if self.exists:
                self._current.rename(self._old)
            self._new.rename(self._current)
        self.close()

    def close(self) -> None:
        """Leave only the current copy."""
        if self._old.exists() and not self.exists:
            self._old.rename(self._current)
        for folder in (self._new, self._old):
            shutil.rmtree(folder, ignore_errors=True)

    def bring_back(self) -> None:
        if self.fault and self.exists:
            if self._source.exists():
                self._source.rename(self._workspace.home / f"replaced-git-{now():%Y%m%d-%H%M%S}")
            shutil.copytree(self._current, self._source)
        elif self.lost_tags:
            _fetch(self._source, self._current, {tag: tag for tag in self.lost_tags})

    def _copy(self) -> None:
        if not self._source.is_dir():
            raise UserError("it is missing")
        shutil.copytree(self._source, self._new, ignore=shutil.ignore_patterns("*.lock"), copy_function=copy_file)
        if not _git(self._new, "rev-list", "--all", "--max-count=1"):
            raise UserError("it has no commit")
        _git(self._new, "fsck", "--connectivity-only", "--no-dangling", "--no-reflogs")

    def _keep_lost_tags(self, stays: Callable[[ReadFile, bool], bool]) -> None:
        tags, kept_as = _tags(self._new), dict[str, str]()
        for tag, commit in _tags(self._current).items():
            if tags.get(tag) == commit:
                continue
            has_commit = not _git(self._new, "cat-file", "--batch-check", stdin=commit).endswith(" missing\n")
            was_moved = has_commit and tag in tags  # as by a purge
            if not was_moved and stays(_reader(self._current, commit), has_commit):
                name = tag
                while name in tags or name in kept_as.values():  # A new repository has given the name to another.
                    name += "-lost"
                kept_as[tag] = name
        if kept_as:
            _fetch(self._new, self._current, kept_as)
        self.lost_tags = sorted(kept_as.values())


def _git(repository: Path, *arguments: str, stdin: str = "") -> str:
    return git(repository, "--git-dir=.", *arguments, stdin=stdin)


def _tags(repository: Path) -> dict[str, str]:
    """Return the commit of each tag."""
    lines = _git(repository, "for-each-ref", "--format=%(refname:strip=2) %(objectname) %(*objectname)", TAGS)
    return {words[0]: words[-1] for words in map(str.split, lines.splitlines())}


def _reader(repository: Path, ref: str) -> ReadFile:
    return lambda name: _git(repository, "cat-file", "--batch", stdin=f"{ref}:{name}\n").partition("\n")[2]


def _fetch(repository: Path, source: Path, names: Mapping[str, str]) -> None:
    refs = (f"{TAGS}{there}:{TAGS}{here}" for there, here in names.items())
    _git(repository, "fetch", "--quiet", "--no-tags", "--no-auto-gc", str(source), *refs)
