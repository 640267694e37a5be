"""Git commands, and versions: the tags whose commits hold a run of the pipeline."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from annotator.errors import NotFoundError, UserError

_NAME = "--format=%(refname:strip=2)"
_ANSWER_IS_NO = 1  # the exit status for a setting that is not set, a name that is not valid, and the like
_MAX_SUGGESTED = 20  # versions, in an error's message


@dataclass(frozen=True)
class Version:
    name: str
    made_at: datetime
    author: str
    message: str

    @property
    def ref(self) -> str:
        return f"refs/tags/{self.name}"


@dataclass(frozen=True)
class DetachedHead:
    commit: str
    version: Version | None

    @property
    def title(self) -> str:
        return f"Version {self.version.name}" if self.version else f"Commit {self.commit}"


class GitError(UserError):
    """Git has failed, for the reason that the message quotes."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class NoRepositoryError(UserError):
    """The workspace has lost its .git."""


def git(root: Path, *arguments: str, author: str | None = None, stdin: str = "") -> str:
    """Run git and return its output. `author` signs in place of git's own user, who need not be set."""
    # A new repository gets the only formats that DVC can read, whichever the user prefers.
    environment = os.environ | {"GIT_DEFAULT_HASH": "sha1", "GIT_DEFAULT_REF_FORMAT": "files"}
    if author:
        environment.update(
            GIT_AUTHOR_NAME=author, GIT_AUTHOR_EMAIL="", GIT_COMMITTER_NAME=author, GIT_COMMITTER_EMAIL=""
        )
    if not shutil.which("git"):
        raise UserError("git is not installed, and a workspace is a git repository. Install git first.")
    done = subprocess.run(["git", *arguments], cwd=root, env=environment, capture_output=True, input=stdin.encode())
    if done.returncode:
        reason = (done.stderr or done.stdout).decode(errors="replace").strip() or "A hook may have refused it."
        command = next(word for word in arguments if not word.startswith("-") and "=" not in word)
        message = f"git {command} failed: {reason}"
        if command != "init" and not any((root / name).exists() for name in (".git", "HEAD")):
            raise NoRepositoryError(
                f"{root / '.git'}, which holds the versions, is missing. Copy it from a clone, get it back with "
                f"`annotator backup DIR --bring-back`, or begin anew with `git init`. {message}"
            )
        raise GitError(message, done.returncode)
    return done.stdout.decode(errors="replace")


def ask_git(root: Path, *arguments: str) -> str:
    """Return git's output, stripped, or an empty string if its answer is no. Any other failure is raised."""
    try:
        return git(root, *arguments).strip()
    except GitError as error:
        if error.status != _ANSWER_IS_NO:
            raise
        return ""


def commit(root: Path, paths: Sequence[str], message: str, author: str | None, options: Sequence[str] = ()) -> None:
    """Commit these files alone, whatever else is staged. `options` are git's own, which precede the command."""
    git(root, "add", "--force", "--", *paths)
    git(root, *options, "commit", "--quiet", "--allow-empty", "--message", message, "--", *paths, author=author)


def fallback_author(root: Path, name: str) -> str | None:
    """Return the name only if git has no user of its own."""
    return None if ask_git(root, "config", "user.name") and ask_git(root, "config", "user.email") else name


def all_tags(root: Path) -> list[str]:
    return ask_git(root, "for-each-ref", _NAME, "refs/tags").split()


def branches(root: Path, *filters: str) -> list[str]:
    """List the branches, the one with the latest commit first."""
    return ask_git(root, "for-each-ref", "--sort=-committerdate", _NAME, *filters, "refs/heads").split()


def all_versions(root: Path, *filters: str) -> list[Version]:
    """List the versions, the newest first. `filters` are git's, like --merged=HEAD."""
    if filters and not all_tags(root):  # A new repository has no HEAD to go by either.
        return []
    fields = f"{_NAME}%00%(creatordate:unix)%00%(taggername)%(authorname)%00%(contents:subject)"
    if not (listing := ask_git(root, "for-each-ref", "--sort=-creatordate", fields, *filters, "refs/tags")):
        return []
    tags = []
    for line in listing.split("\n"):
        name, time, author, message = line.split("\0")
        tags.append(Version(name, datetime.fromtimestamp(int(time or 0), UTC), author, message))
    locks = git(root, "cat-file", "--batch-check", stdin="".join(f"{tag.ref}:./dvc.lock\n" for tag in tags))
    return [tag for tag, lock in zip(tags, locks.splitlines(), strict=True) if not lock.endswith(" missing")]


def get_version(root: Path, name: str) -> Version:
    versions = {version.name: version for version in all_versions(root)}
    if name in versions:
        return versions[name]
    names = ", ".join(list(versions)[:_MAX_SUGGESTED])
    advice = f"The workspace has: {names}." if names else "Make one with `annotator version NAME`."
    if name in all_tags(root):
        raise NotFoundError(f"The git tag {name!r} is no version: its commit has no dvc.lock. {advice}")
    elsewhere = " One that was made elsewhere comes with `git fetch --tags`." if ask_git(root, "remote") else ""
    raise NotFoundError(f"There is no version named {name!r}. {advice}{elsewhere}")


def file_at(root: Path, ref: str, path: Path | str) -> str:
    """Return the text of a commit's file, or an empty string if there is no such commit or file."""
    header, _, text = git(root, "cat-file", "--batch", stdin=f"{ref}:./{path}\n").partition("\n")
    return "" if header.endswith(" missing") else text.strip()


def file_in(root: Path, version: Version, path: Path | str) -> str:
    return file_at(root, version.ref, path)


def check_no_merge(root: Path) -> None:
    """Refuse while a merge is open, as after a pull when both sides have made a version."""
    if ask_git(root, "rev-parse", "--quiet", "--verify", "MERGE_HEAD"):
        files = shlex.join(git(root, "diff", "--name-only", "--relative", "-z", "--diff-filter=U").split("\0")[:-1])
        taking = f"git add {files} && git restore --source=MERGE_HEAD --staged --worktree {files} && " if files else ""
        raise UserError(
            "git is in the middle of a merge. Your labels are in the database, so the other side's dvc.lock and "
            f"results will do. Run `{taking}git commit --no-edit`, and then `dvc pull && annotator restore`."
        )


def suits_dvc(root: Path) -> bool:
    """Whether DVC can read the repository's tags, which it cannot with reftable or SHA-256."""
    formats = (ask_git(root, "config", "--local", f"extensions.{name}") for name in ("refStorage", "objectFormat"))
    return set(formats) <= {"", "files", "sha1"}


def detached_head(root: Path) -> DetachedHead | None:
    """Return what `git checkout` has left the branches for, or None on a branch."""
    if ask_git(root, "symbolic-ref", "--quiet", "HEAD"):
        return None
    if "DVC_EXP_BASELINE_REV" in os.environ and (tips := branches(root, "--points-at=HEAD")):
        # An experiment leaves its branch for the bare commit. Only git's reflog tells that from a checkout.
        last_move = ask_git(root, "reflog", "-1", "--no-show-signature", "--format=%gs")
        full_hash = ask_git(root, "rev-parse", "HEAD")
        if not last_move or last_move in (f"checkout: moving from {tip} to {full_hash}" for tip in tips):
            return None
    head = ask_git(root, "rev-parse", "--short", "HEAD")
    return DetachedHead(head, next(iter(all_versions(root, "--points-at=HEAD")), None))
