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


def git(root: Path, *arguments: str, author: str | None = None) -> str:
    """`author` signs in place of git's own user, who need not be set."""
    environment = dict(os.environ)
    for role in ("AUTHOR", "COMMITTER") if author else ():
        environment |= {f"GIT_{role}_NAME": author or "", f"GIT_{role}_EMAIL": ""}
    done = subprocess.run(["git", *arguments], cwd=root, env=environment, capture_output=True, stdin=subprocess.DEVNULL)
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


def all_versions(root: Path) -> list[Version]:
    """The newest first."""
    fields = "%(refname:strip=2)%00%(creatordate:unix)%00%(taggername)%(authorname)%00%(contents:subject)"
    lines = ask(root, "for-each-ref", "--sort=-creatordate", f"--format={fields}", "refs/tags").split("\n")
    return [
        Version(name, datetime.fromtimestamp(int(time or 0), UTC), author, message)
        for name, time, author, message in (line.split("\0") for line in lines if line)
    ]


def get_version(root: Path, name: str) -> Version:
    versions = all_versions(root)
    if found := next((version for version in versions if version.name == name), None):
        return found
    names = ", ".join(version.name for version in versions[:20])
    advice = f"The workspace has: {names}." if names else "Make one with `annotator version NAME`."
    raise NotFoundError(f"There is no version named {name!r}. {advice}")


def file_in(root: Path, version: Version, path: str) -> str:
    """Empty if the version has no such file."""
    return ask(root, "show", f"{version.ref}:./{path}")


def checked_out_version(root: Path) -> str:
    """The version that `git checkout` has gone back to. An experiment is on no branch either, but is not meant."""
    if "DVC_EXP_BASELINE_REV" in os.environ or ask(root, "symbolic-ref", "--quiet", "HEAD"):
        return ""
    return ask(root, "describe", "--tags", "--exact-match")
