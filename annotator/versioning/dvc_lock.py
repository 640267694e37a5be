"""Which snapshot dvc.lock names, and whether that is the one on disk. Importing DVC to ask would take a second."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

import yaml

from annotator.versioning.git import ask
from annotator.workspace import notes_file, snapshot_folder


@dataclass(frozen=True)
class Locked:
    """DVC's hashes."""

    folder: str
    notes: str | None  # The first format has none.


def committed_snapshot(root: Path, name: str) -> Locked | None:
    return _named_in(ask(root, "show", "HEAD:./dvc.lock"), name)


def locked_snapshot(root: Path, name: str) -> Locked | None:
    """By the working folder's dvc.lock, which is what `dvc pull` and `dvc checkout` go by."""
    return _named_in(path.read_text("utf-8"), name) if (path := root / "dvc.lock").exists() else None


def how_to_fetch(root: Path, name: str) -> str:
    """The commands that put the committed snapshot on disk."""
    first = "" if locked_snapshot(root, name) == committed_snapshot(root, name) else "`git checkout HEAD dvc.lock`, "
    return f"{first}`dvc pull` (`dvc checkout` if there is no remote)"


def is_on_disk(root: Path, name: str, locked: Locked) -> bool:
    folder, notes = snapshot_folder(root, name), notes_file(root, name)
    if locked.notes and not (notes.exists() and _md5(notes) == locked.notes):
        return False
    # Files in subfolders are named for their contents, so DVC's list of them, where it is at hand, saves reading them.
    cached = root / ".dvc/cache/files/md5" / locked.folder[:2] / locked.folder[2:]
    listed = json.loads(cached.read_bytes()) if cached.exists() else []
    known = {each["relpath"]: each["md5"] for each in listed if "/" in each["relpath"]}
    files = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("[!.]*") if path.is_file())
    listing = json.dumps([{"md5": known.get(file) or _md5(folder / file), "relpath": file} for file in files])
    return f"{hashlib.md5(listing.encode(), usedforsecurity=False).hexdigest()}.dir" == locked.folder


def _named_in(lock: str, name: str) -> Locked | None:
    try:
        stages = yaml.load(lock, getattr(yaml, "CSafeLoader", yaml.SafeLoader))["stages"].values()
        hashes = {out["path"]: out.get("md5") for stage in stages for out in stage.get("outs", ())}
    except (yaml.YAMLError, KeyError, TypeError):  # There is none, or one that DVC will refuse.
        return None
    folder, notes = (hashes.get(place(Path(), name).as_posix()) for place in (snapshot_folder, notes_file))
    return Locked(folder, notes) if folder else None


def _md5(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
