"""A workspace: the folder that holds a lab's database, frames and models, and is a git and DVC repository."""

import hashlib
import secrets
from functools import cached_property
from pathlib import Path
from typing import Literal

from filelock import FileLock

from annotator.db.database import Database
from annotator.db.ownership import claim
from annotator.durable import replacing
from annotator.errors import UserError
from annotator.media.store import FrameStore
from annotator.settings import read_settings

DATASET_LIST = "datasets.yaml"
DVC_CACHE = ".dvc/cache"
HOME = ".annotator"  # live data. Git and DVC ignore it, so that no checkout can take a label away.
FRAMES, MODELS, SECRET, SQLITE_FILE = (f"{HOME}/{name}" for name in ("frames", "models", "secret", "annotator.db"))
ADDRESS_FILE = f"{HOME}/address"  # where `serve` last listened
IN_POSTGRESQL = f"{HOME}/uses-postgresql"  # It keeps a forgotten setting from opening an empty database.
PREDICTIONS, METRICS_FILE = "predictions.csv", "metrics.json"  # in a model's results
DEFAULT_PORT = 8642


class Workspace:
    def __init__(self, root: Path, sqlite: bool = False) -> None:
        """Open the workspace, and migrate its database: with `sqlite` its own, whatever the setting names."""
        self.root = root.resolve()
        if not (self.root / DATASET_LIST).is_file():
            raise UserError(
                f"{self.root} is not a workspace. Change to one, name one with --workspace, "
                "or make one with `annotator init DIR`."
            )
        self.home = self.root / HOME
        self.home.mkdir(mode=0o700, exist_ok=True)
        _protect_from_git(self.home)
        self.frames = FrameStore(self.root / FRAMES)
        self.models = self.root / MODELS
        self.uploads = self.home / "uploads"
        self.previews = self.home / "previews"  # uploads that wait to be imported or discarded
        self.outputs = self.home / "outputs"  # files that jobs have made, in a folder for each
        self.sync_state = self.home / "snapshots"  # what the database has given to snapshots and taken from them
        self.purges = self.home / "purges"  # what the purges of each dataset have found
        self.backup_list = self.home / "backups.json"  # the folders that it was backed up to
        self.address_file = self.root / ADDRESS_FILE
        url = "" if sqlite else read_settings().database_url
        in_postgresql = (self.root / IN_POSTGRESQL).exists()
        sqlite_file = self.root / SQLITE_FILE
        if in_postgresql and not url:
            raise UserError("This workspace's data is in PostgreSQL: set ANNOTATOR_DATABASE_URL.")
        if url and not in_postgresql and sqlite_file.exists() and any(self.frames.root.glob("??/*")):
            raise UserError(
                "This workspace's data is in SQLite. Move it with `annotator move-database`, "
                "or unset ANNOTATOR_DATABASE_URL."
            )
        self.database = Database(url or sqlite_file)
        try:
            self.database.migrate(self.lock("migrate"))
            if url:
                self._claim_database()
        except BaseException:
            self.database.close()
            raise

    def _claim_database(self) -> None:
        marker = self.root / IN_POSTGRESQL
        with self.lock("migrate"):
            was_claimed = marker.exists() and marker.stat().st_size > 0
            if not claim(self.database, self.identity, may_be_new=not was_claimed):
                raise UserError(
                    "This workspace's data is in another database than the one that ANNOTATOR_DATABASE_URL names. "
                    f"If that is lost, restore a backup; or, to start with an empty one, delete {marker}."
                )
            if not was_claimed:
                marker.write_text(self.identity)

    def lock(self, name: str) -> FileLock:
        """Return a lock between processes, which the system frees when its holder dies."""
        return FileLock(self.home / f"{name}.lock")

    @property
    def is_left_behind(self) -> bool:
        """Whether the data has moved to PostgreSQL since the workspace was opened."""
        return self.database.is_sqlite and (self.root / IN_POSTGRESQL).exists()

    @cached_property
    def secret(self) -> str:
        path = self.root / SECRET
        with self.lock("secret"):
            if not path.exists():
                with replacing(path) as draft:
                    draft.touch(0o600)
                    draft.write_text(secrets.token_hex(32))
        return path.read_text()

    @property
    def identity(self) -> str:
        """A name for this workspace that may be shown, and is the same on every machine that shares the folder."""
        return hashlib.sha256(f"identity {self.secret}".encode()).hexdigest()[:12]


def _protect_from_git(folder: Path) -> None:
    """Make it look like a repository, since `git clean -dx` and `git stash --all` take other ignored folders."""
    if not (folder / ".git/HEAD").exists():
        for part in ("objects", "refs"):
            (folder / ".git" / part).mkdir(parents=True, exist_ok=True)
        (folder / ".git/HEAD").write_text("ref: refs/heads/live-data\n")


def results_folder(root: Path, name: str) -> Path:
    return root / "results" / name


def report_file(root: Path, name: str, suffix: Literal["html", "md", "json"]) -> Path:
    """Return the path of the report, the data card or the summary."""
    return results_folder(root, f"{name}.{suffix}")


def snapshot_folder(root: Path, name: str) -> Path:
    return root / "snapshots" / name


def notes_file(root: Path, name: str) -> Path:
    """Return the file of flags and the guide. It is beside the snapshot, so that a change sets off no training."""
    return root / "snapshots" / f"{name}.notes.json"


def weights_folder(root: Path, name: str, model: str, fold: int | None) -> Path:
    """Return the folder of a fold's model, or without a fold the final model's."""
    return results_folder(root, name) / model / "weights" / ("final" if fold is None else f"fold-{fold}")


def output_folder(workspace: Workspace, job_id: int) -> Path:
    return workspace.outputs / str(job_id)


def output_of(workspace: Workspace, job_id: int) -> Path | None:
    return next(filter(Path.is_file, output_folder(workspace, job_id).glob("[!.]*")), None)
