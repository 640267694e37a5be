"""What a backup has copied, and what it has found the workspace to have lost, in words."""

import shlex
from pathlib import Path

from annotator.admin.backups.make import BackedUp, Losses, WithLost
from annotator.wording import counted

_MOST_NAMED = 10


def describe_backup(result: BackedUp, folder: Path, with_lost: WithLost) -> str:
    recordings = f"{counted(result.recordings, 'recording')}, " if result.recordings else ""
    files = f"{counted(result.images, 'image')}, {recordings}{counted(result.models, 'model')}"
    rest = (
        " and the database"
        if result.lost.repository or result.nowhere.repository
        else ", the database and the versions"
    )
    lines = [f"Backed up {files}{rest} to {folder}."]
    if result.nowhere.cached:
        lines.append(
            f"DVC's cache lacks the files of {_named(result.nowhere.cached)}, and so does the backup. "
            "If a remote has them, run `dvc pull --all-tags` and back up again."
        )
    if result.lost and with_lost == "bring back":
        lines += ["Brought back into the workspace:", *_listed(result.lost)]
        if result.lost.cached:
            lines.append("Run `dvc checkout` if snapshots/ or results/ are missing too.")
    if with_lost == "forget":
        lines.append("The backup has only those versions and settings that the workspace has.")
    return "\n".join(lines)


def describe_losses(result: BackedUp, folder: Path, with_lost: WithLost) -> str:
    """Return what somebody has to see to, if anything."""
    lost, nowhere, lines = result.lost, result.nowhere, []
    if lost and with_lost != "bring back":
        command = f"annotator backup {shlex.quote(str(folder))}"
        lines += ["The workspace has lost these, and the backup keeps its copies:", *_listed(lost)]
        lines.append(f"To get them back, run `{command} --bring-back`.")
        if lost.tags or lost.cached or lost.settings:
            lines.append(f"If versions or settings were removed on purpose, run `{command} --forget-lost`.")
        if result.not_purged:
            lines.append(
                f"What was erased is still in {_runs(result.not_purged)}, "
                "until you bring the files back, run `annotator purge`, and back up again."
            )
    if nowhere.frames or nowhere.recordings or nowhere.models or nowhere.repository:
        lines += ["Neither the workspace nor the backup has these:"]
        lines += _listed(Losses(nowhere.frames, nowhere.recordings, nowhere.models, repository=nowhere.repository))
        lines.append("`annotator check` and `annotator versions` say what to do.")
    return "\n".join(lines)


def _listed(losses: Losses) -> list[str]:
    parts = {
        counted(len(losses.frames), "image"): _named(losses.frames),
        counted(len(losses.recordings), "recording"): _named(losses.recordings),
        counted(len(losses.models), "model"): _named(losses.models),
        "Settings": _named(losses.settings),
        ".git, which holds the versions": losses.repository,
        "Git's tags": _named(losses.tags),
        "In .dvc/cache, files of": _runs(losses.cached),
    }
    return [f"  {what}: {which}" for what, which in parts.items() if which]


def _runs(versions: list[str]) -> str:
    return _named([name or "the pipeline's last run" for name in versions])


def _named(names: list[str]) -> str:
    more = f"; and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return "; ".join(names[:_MOST_NAMED]) + more
