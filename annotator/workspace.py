"""A workspace: the folder that holds a lab's database, frames and models, and is a git and DVC repository."""

import hashlib
import os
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

DATASET_LIST = "datasets.yaml"
ADDRESS_FILE = ".annotator/address"  # where `serve` last listened
IN_POSTGRESQL = ".annotator/uses-postgresql"  # It keeps a forgotten setting from opening an empty database.
DEFAULT_PORT = 8642


class Workspace:
    def __init__(self, root: Path, sqlite: bool = False) -> None:
        """Opens the workspace, and migrates its database: with `sqlite` its own, whatever the setting names."""
        self.root = root.resolve()
        if not (self.root / DATASET_LIST).is_file():
            raise UserError(
                f"{self.root} is not a workspace. Change to one, name one with --workspace, "
                "or make one with `annotator init DIR`."
            )
        # Live data. Git and DVC ignore it, so that no checkout can take a label away.
        self.home = self.root / ".annotator"
        self.home.mkdir(mode=0o700, exist_ok=True)
        _shield(self.home)
        self.frames = FrameStore(self.home / "frames")
        self.models = self.home / "models"
        self.uploads = self.home / "uploads"
        self.outputs = self.home / "outputs"  # files that jobs have made, in a folder for each
        self.address_file = self.root / ADDRESS_FILE
        url = None if sqlite else os.environ.get("ANNOTATOR_DATABASE_URL")
        elsewhere, own = self.root / IN_POSTGRESQL, self.home / "annotator.db"
        if not url and elsewhere.exists():
            raise UserError("This workspace's data is in PostgreSQL: set ANNOTATOR_DATABASE_URL.")
        if url and not elsewhere.exists() and own.exists() and any(self.frames.root.glob("??/*")):
            raise UserError(
                "This workspace's data is in SQLite. Move it with `annotator move-database`, "
                "or unset ANNOTATOR_DATABASE_URL."
            )
        self.database = Database(url or own)
        try:
            self.database.migrate(self.lock("migrate"))
            if url:
                self._settle()
        except BaseException:
            self.database.close()
            raise

    def _settle(self) -> None:
        mark = self.root / IN_POSTGRESQL
        with self.lock("migrate"):
            was_settled = mark.exists() and mark.stat().st_size > 0
            if not claim(self.database, self.identity, may_be_new=not was_settled):
                raise UserError(
                    "This workspace's data is in another database than the one that ANNOTATOR_DATABASE_URL names. "
                    f"If that is lost, restore a backup; or, to start with an empty one, delete {mark}."
                )
            if not was_settled:
                mark.write_text(self.identity)

    def lock(self, name: str) -> FileLock:
        """A lock between processes, which the system frees when its holder dies."""
        return FileLock(self.home / f"{name}.lock")

    @property
    def is_left_behind(self) -> bool:
        """By a move to PostgreSQL since it was opened."""
        return self.database.is_sqlite and (self.root / IN_POSTGRESQL).exists()

    @cached_property
    def secret(self) -> str:
        path = self.home / "secret"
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


def _shield(folder: Path) -> None:
    """`git clean -dx` and `git stash --all` take ignored folders away, but not one that looks like a repository."""
    if not (folder / ".git/HEAD").exists():
        for part in ("objects", "refs"):
            (folder / ".git" / part).mkdir(parents=True, exist_ok=True)
        (folder / ".git/HEAD").write_text("ref: refs/heads/live-data\n")


def results_folder(root: Path, name: str) -> Path:
    return root / "results" / name


def report_file(root: Path, name: str, suffix: Literal["html", "md", "json"]) -> Path:
    """The report, the data card, or the summary."""
    return results_folder(root, f"{name}.{suffix}")


def snapshot_folder(root: Path, name: str) -> Path:
    return root / "snapshots" / name


def notes_file(root: Path, name: str) -> Path:
    """Beside the folder, so that a new flag or guide sets off no training."""
    return root / "snapshots" / f"{name}.notes.json"


def weights_folder(root: Path, name: str, model: str, fold: int | None) -> Path:
    """Without a fold, the final model's."""
    return results_folder(root, name) / model / "weights" / ("final" if fold is None else f"fold-{fold}")


def output_folder(workspace: Workspace, job_id: int) -> Path:
    return workspace.outputs / str(job_id)


def output_of(workspace: Workspace, job_id: int) -> Path | None:
    return next(filter(Path.is_file, output_folder(workspace, job_id).glob("[!.]*")), None)
