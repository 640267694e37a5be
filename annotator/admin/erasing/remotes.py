"""A workspace's git and DVC remotes: their names, and bringing git's into step with a purge."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from annotator.admin.erasing.commits import is_ancestor
from annotator.errors import UserError
from annotator.versioning.git import all_tags, ask_git, branches, git

RemoteRefs = dict[str, tuple[str, str]]  # what each branch and tag points to, and the commit that this comes down to
_SECRETS = re.compile(r"(?<=://)[^/]*@|\?.*")  # in an address


@dataclass(frozen=True)
class Remote:
    tool: Literal["git", "DVC"]
    name: str
    address: str


def remotes_of(root: Path) -> list[Remote]:
    """List them from the settings, without reaching out to any."""
    from dvc.config import Config, ConfigError

    try:
        settings = Config(str(root / ".dvc"))["remote"]
    except ConfigError as error:
        raise UserError(f"DVC cannot be used: {error}") from error
    found = [Remote("DVC", name, _SECRETS.sub("", each["url"])) for name, each in settings.items()]
    for name in ask_git(root, "remote").split():
        found.append(Remote("git", name, _SECRETS.sub("", ask_git(root, "remote", "get-url", name))))
    return found


def fetch_all(root: Path, remote: str) -> RemoteRefs:
    """Fetch the remote's versions, and refuse if it has other work: a purge would take that work's files away."""
    git(root, "fetch", "--quiet", "--prune", "--no-prune-tags", "--no-tags", remote)
    refs, tags = _refs_on(root, remote), all_tags(root)
    if missing := [ref for ref in refs if ref.startswith("refs/tags/") and ref.removeprefix("refs/tags/") not in tags]:
        git(root, "fetch", "--quiet", "--no-tags", remote, *(f"{ref}:{ref}" for ref in missing))
    heads = [f"refs/heads/{branch}" for branch in branches(root)]
    for ref, (_, commit) in refs.items():
        name = ref.split("/", 2)[2]
        if ref.startswith("refs/tags/") and not is_ancestor(root, commit, ref):
            raise UserError(
                f"The version {name} is another on {remote} than here, so nothing is purged. "
                "If a colleague has purged it, take theirs with `git fetch --tags --force`."
            )
        if ref.startswith("refs/heads/") and not is_ancestor(root, commit, ref if ref in heads else "HEAD"):
            raise UserError(
                f"The branch {name} on {remote} has work that is not here, so nothing is purged. "
                f"Take it in first: `git pull --no-rebase {remote} {name} && dvc pull && annotator restore`."
            )
    return refs


def push_moved(root: Path, remote: str, fetched: RemoteRefs) -> None:
    """Move the tags and branches that the remote has to where they are here. Refuse if it has changed meanwhile."""
    if _refs_on(root, remote) != fetched:
        raise UserError(f"Somebody has pushed to {remote} during the purge, so nothing is deleted yet. Purge again.")
    listing = ask_git(root, "for-each-ref", "--format=%(refname) %(objectname)")
    here = dict(line.split() for line in listing.splitlines())
    if moved := {ref: target for ref, (target, _) in fetched.items() if here.get(ref, target) != target}:
        leases = (f"--force-with-lease={ref}:{target}" for ref, target in moved.items())
        git(root, "push", "--quiet", "--atomic", *leases, remote, *moved)


def _refs_on(root: Path, remote: str) -> RemoteRefs:
    targets = {
        ref: target for target, ref in map(str.split, git(root, "ls-remote", "--heads", "--tags", remote).splitlines())
    }
    return {ref: (target, targets.get(f"{ref}^{{}}", target)) for ref, target in targets.items() if "^" not in ref}
