"""What a backup's folder holds."""

from pathlib import Path

DATABASE = "database.db"
OWNER = "backup-of"  # the workspace's identity
SECRET, SETTINGS, FRAMES, MODELS, CACHE = "secret", "settings", "frames", "models", "cache"
GIT, OLD_GIT, NEW_GIT = "git", "git.old", "git.new"


def git_folder(backup: Path) -> Path | None:
    """Return the backup's repository, which has another name if a backup was killed as it replaced it."""
    names = (GIT, OLD_GIT, NEW_GIT) if (backup / DATABASE).exists() else (GIT, OLD_GIT)
    return next((backup / name for name in names if (backup / name).exists()), None)
