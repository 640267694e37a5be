"""Which snapshot dvc.lock names, and whether that is the one on disk."""

import json
from functools import partial
from pathlib import Path
from typing import NamedTuple

import yaml

from annotator.durable import write_whole
from annotator.errors import UserError
from annotator.media.store import digest_of
from annotator.versioning.git import NoRepositoryError, file_at
from annotator.workspace import Workspace, notes_file, snapshot_folder

PULL = "`dvc pull` (`dvc checkout` if there is no remote)"


class SnapshotHashes(NamedTuple):
    folder: str
    notes: str | None


def committed_snapshot(root: Path, name: str) -> SnapshotHashes | None:
    try:
        return _hashes_in(file_at(root, "HEAD", "dvc.lock"), name)
    except NoRepositoryError:  # Frames can be imported and erased all the same.
        return None


def locked_snapshot(root: Path, name: str) -> SnapshotHashes | None:
    """Read the working folder's dvc.lock, which is what `dvc pull` and `dvc checkout` go by."""
    path = root / "dvc.lock"
    return _hashes_in(path.read_text("utf-8"), name) if path.exists() else None


def how_to_fetch(root: Path, name: str) -> str:
    """Name the commands that put the committed snapshot on disk, for an error's message."""
    is_lock_committed = locked_snapshot(root, name) == committed_snapshot(root, name)
    return PULL if is_lock_committed else f"`git checkout HEAD dvc.lock`, {PULL}"


def is_on_disk(workspace: Workspace, name: str, hashes: SnapshotHashes) -> bool:
    """Have DVC hash the snapshot. DVC is slow to start, so a match is remembered until a file changes."""
    folder, notes = snapshot_folder(workspace.root, name), notes_file(workspace.root, name)
    if not (folder.exists() and notes.exists()):
        return False
    stats = {path: path.stat() for path in (notes, *sorted(folder.rglob("*"))) if path.is_file()}
    files = [(path.name, stat.st_size, stat.st_mtime_ns, stat.st_ino) for path, stat in stats.items()]
    fingerprint = digest_of(repr((hashes, files)).encode())
    last_match = workspace.sync_state / f"{name}.match"
    if last_match.exists() and last_match.read_text() == fingerprint:
        return True
    if hashes not in _dvc_hashes(workspace.root, folder, notes):
        return False
    write_whole(last_match, fingerprint)
    return True


def _dvc_hashes(root: Path, folder: Path, notes: Path) -> list[SnapshotHashes]:
    """Hash the snapshot as it is, and without hidden files, such as a file manager leaves."""
    from dvc.exceptions import DvcException
    from dvc.repo import Repo
    from dvc_data.hashfile.build import build
    from dvc_data.hashfile.tree import Tree

    try:
        with Repo(str(root), config={"core": {"no_scm": True}}) as repo:
            hash_path = partial(build, repo.cache.local, fs=repo.fs, name="md5", dry_run=True, ignore=repo.dvcignore)
            (*_, whole), (*_, notes_object) = hash_path(str(folder)), hash_path(str(notes))
    except DvcException as error:
        raise UserError(f"DVC cannot be used: {error}") from error
    visible = Tree()
    for parts, meta, file_hash in whole:
        if not parts[-1].startswith("."):
            visible.add(parts, meta, file_hash)
    visible.digest()
    return [SnapshotHashes(tree.hash_info.value, notes_object.hash_info.value) for tree in (whole, visible)]


def outputs_in(lock: str) -> dict[Path, str]:
    """Return the hash of each file and folder that the text of a dvc.lock names as a stage's output."""
    try:
        stages = yaml.load(lock, getattr(yaml, "CSafeLoader", yaml.SafeLoader))["stages"].values()
        return {Path(out["path"]): out["md5"] for stage in stages for out in stage.get("outs", ()) if "md5" in out}
    except (yaml.YAMLError, KeyError, TypeError):  # There is none, or one that DVC will refuse.
        return {}


def parse_tree(listing: bytes) -> dict[str, str]:
    """Return the hash of each file in DVC's list of a folder."""
    return {entry["relpath"]: entry["md5"] for entry in json.loads(listing)}


def dataset_of(output: Path) -> str | None:
    """Return the name of the dataset that a path in snapshots/ or results/ belongs to."""
    return output.parts[1].partition(".")[0] if len(output.parts) > 1 else None


def _hashes_in(lock: str, name: str) -> SnapshotHashes | None:
    hashes = outputs_in(lock)
    folder = hashes.get(snapshot_folder(Path(), name))
    return SnapshotHashes(folder, hashes.get(notes_file(Path(), name))) if folder else None
