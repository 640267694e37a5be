"""Gives versions and branches other files, by a new commit on top of each.

No commit is rewritten, since git holds only hashes and scores. So every clone can still pull and push.
"""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from annotator.errors import UserError
from annotator.versioning.git import all_versions, ask_git, check_no_merge, git

Changes = Mapping[str, str | None]  # the new text of each file, or None to delete it
_TAGS = "refs/tags/"
_FIELDS = "--format=%(refname)%00%(objectname)%00%(*objectname)%00%(creator)"
_MESSAGE = "Purge what was erased"


@dataclass(frozen=True)
class Tip:
    """A version, or the end of a branch."""

    ref: str
    commit: str
    creator: str  # with the time, as git writes it

    @property
    def is_version(self) -> bool:
        return self.ref.startswith(_TAGS)

    @property
    def name(self) -> str:
        return self.ref.split("/", 2)[2]


def tips(root: Path) -> list[Tip]:
    """Return the versions, the oldest first, and then the branches."""
    versions, found = {version.ref for version in all_versions(root)}, []
    for line in ask_git(root, "for-each-ref", "--sort=creatordate", _FIELDS, _TAGS, "refs/heads").splitlines():
        ref, target, peeled, creator = line.split("\0")
        if ref in versions or not ref.startswith(_TAGS):
            found.append(Tip(ref, peeled or target, creator))
    return sorted(found, key=lambda tip: not tip.is_version)


def check_on_branch(root: Path) -> None:
    if not ask_git(root, "symbolic-ref", "--quiet", "HEAD"):
        raise UserError(
            "git is on no branch, so nothing is purged. Go to one with `git switch`, and run `dvc checkout`."
        )
    check_no_merge(root)


def is_ancestor(root: Path, earlier: str, later: str) -> bool:
    """Whether git has the earlier commit, and the later is that or descends from it."""
    commit = ask_git(root, "rev-parse", "--quiet", "--verify", f"{earlier}^{{commit}}")
    return bool(commit) and ask_git(root, "merge-base", commit, later) == commit


def commit_changes(root: Path, changes: Mapping[Tip, Changes], author: str) -> None:
    """Commit each tip's changes, and move its tag or branch there. A version keeps its message, maker and date.

    A branch also merges the new commits of its versions, for the report's comparisons and for `--follow-tags`.
    """
    prefix, script = ask_git(root, "rev-parse", "--show-prefix"), []
    versions = [tip for tip, files in changes.items() if tip.is_version and files]
    marks = {tip: number for number, tip in enumerate(versions, 1)}
    for tip in versions:
        # With the tag's own date, two clones that purge the same subject make the same commit.
        script += [f"commit {tip.ref}", f"mark :{marks[tip]}", f"committer {tip.creator}", _data(_MESSAGE)]
        script += [f"from {tip.commit}", *_files(changes[tip], prefix)]
        script += [f"tag {tip.name}", f"from :{marks[tip]}", f"tagger {tip.creator}", _data(_message(root, tip))]
    for tip in (tip for tip in changes if not tip.is_version):
        merges = [f"merge :{marks[version]}" for version in versions if is_ancestor(root, version.commit, tip.commit)]
        if merges or changes[tip]:
            script += [f"commit {tip.ref}", f"committer {_signature(author)}", _data(_MESSAGE), f"from {tip.commit}"]
            script += [*merges, *_files(changes[tip], prefix)]
    if script:  # It moves no tag or branch until all the commits are written.
        git(root, "fast-import", "--quiet", "--done", stdin="\n".join([*script, "done\n"]))


def _message(root: Path, version: Tip) -> str:
    """Return all of its lines, but no signature, which would not hold for the new commit."""
    return ask_git(root, "for-each-ref", "--format=%(contents:subject)%0a%0a%(contents:body)", version.ref) + "\n"


def _signature(author: str) -> str:
    return f"{author.translate(str.maketrans('<>', '()'))} <> {int(time.time())} +0000"


def _files(changes: Changes, prefix: str) -> list[str]:
    return [
        f"D {prefix}{path}" if text is None else f"M 100644 inline {prefix}{path}\n{_data(text)}"
        for path, text in changes.items()
    ]


def _data(text: str) -> str:
    return f"data {len(text.encode())}\n{text}"
