"""The few things that are asked of git."""

import os
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from annotator.errors import NotFoundError, UserError


@dataclass(frozen=True)
class Version:
    name: str
    made_at: datetime
    author: str
    message: str

    @property
    def ref(self) -> str:
        return f"refs/tags/{self.name}"


def git(root: Path, *arguments: str, author: str | None = None, given: str = "") -> str:
    """`author` signs in place of git's own user, who need not be set."""
    environment = dict(os.environ)
    for role in ("AUTHOR", "COMMITTER") if author else ():
        environment |= {f"GIT_{role}_NAME": author or "", f"GIT_{role}_EMAIL": ""}
    done = subprocess.run(["git", *arguments], cwd=root, env=environment, capture_output=True, input=given.encode())
    if done.returncode:
        raise UserError(f"git {arguments[0]} failed: {(done.stderr or done.stdout).decode(errors='replace').strip()}")
    return done.stdout.decode(errors="replace")


def ask(root: Path, *arguments: str) -> str:
    """Empty where git has no answer."""
    try:
        return git(root, *arguments).strip()
    except UserError:
        return ""


def commit(root: Path, paths: Sequence[str], message: str, author: str | None) -> None:
    """Of these files alone, whatever else is staged."""
    git(root, "add", "--force", "--", *paths)
    git(root, "commit", "--quiet", "--allow-empty", "--message", message, "--", *paths, author=author)


def own_or(root: Path, name: str) -> str | None:
    """An author for when git knows of no user."""
    return None if ask(root, "config", "user.name") and ask(root, "config", "user.email") else name


def all_tags(root: Path) -> list[str]:
    return ask(root, "for-each-ref", "--format=%(refname:strip=2)", "refs/tags").split()


def all_versions(root: Path, *filters: str) -> list[Version]:
    """The tags whose commits hold a run of the pipeline, the newest first. `filters` are git's, like --merged=HEAD."""
    fields = "%(refname:strip=2)%00%(creatordate:unix)%00%(taggername)%(authorname)%00%(contents:subject)"
    lines = ask(root, "for-each-ref", "--sort=-creatordate", f"--format={fields}", *filters, "refs/tags").split("\n")
    tags = [
        Version(name, datetime.fromtimestamp(int(time or 0), UTC), author, message)
        for name, time, author, message in (line.split("\0") for line in lines if line)
    ]
    if not tags:
        return []
    locks = git(root, "cat-file", "--batch-check", given="".join(f"{tag.ref}:./dvc.lock\n" for tag in tags))
    return [tag for tag, lock in zip(tags, locks.splitlines(), strict=True) if not lock.endswith(" missing")]


def get_version(root: Path, name: str) -> Version:
    versions = all_versions(root)
    if found := next((version for version in versions if version.name == name), None):
        return found
    names = ", ".join(version.name for version in versions[:20])
    advice = f"The workspace has: {names}." if names else "Make one with `annotator version NAME`."
    if name in all_tags(root):
        raise NotFoundError(f"The git tag {name!r} is no version: its commit has no dvc.lock. {advice}")
    elsewhere = " One that was made elsewhere comes with `git fetch --tags`." if ask(root, "remote") else ""
    raise NotFoundError(f"There is no version named {name!r}. {advice}{elsewhere}")


def file_in(root: Path, version: Version, path: str) -> str:
    """Empty if the version has no such file."""
    return ask(root, "show", f"{version.ref}:./{path}")


def branches(root: Path, *filters: str) -> list[str]:
    """The one with the latest commit first."""
    order = "--sort=-committerdate"
    return ask(root, "for-each-ref", order, "--format=%(refname:strip=2)", *filters, "refs/heads").split()


def gone_back_to(root: Path) -> str:
    """The version, or else the commit, that `git checkout` has left the branches for. Empty on a branch."""
    if ask(root, "symbolic-ref", "--quiet", "HEAD") or not (commit := ask(root, "rev-parse", "--short", "HEAD")):
        return ""
    if "DVC_EXP_BASELINE_REV" in os.environ and (tips := branches(root, "--points-at=HEAD")):
        # An experiment leaves its branch for the bare commit. Only git's log of moves tells that from a checkout.
        move, bare = ask(root, "reflog", "-1", "--format=%gs"), ask(root, "rev-parse", "HEAD")
        if not move or move in (f"checkout: moving from {tip} to {bare}" for tip in tips):
            return ""
    versions = all_versions(root, "--points-at=HEAD")
    return f"Version {versions[0].name}" if versions else f"Commit {commit}"
