"""Tells which files of DVC's cache a version needs, and whether the workspace has lost them or somebody chose that."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import yaml

from annotator.admin.backups.files import file_sizes
from annotator.admin.backups.repository import ReadFile
from annotator.admin.erasing.dvc_objects import FOLDER, Tree, md5_of_file
from annotator.admin.erasing.locks import UNREADABLE
from annotator.admin.erasing.snapshots import SnapshotRedactor
from annotator.db.datasets import find_dataset
from annotator.db.erasures import last_erasure_id
from annotator.versioning.contents import datasets_listed
from annotator.versioning.dvc_lock import dataset_of, outputs_in, parse_tree
from annotator.versioning.redaction import redaction_of
from annotator.workspace import DATASET_LIST, DVC_CACHE, METRICS_FILE, Workspace, snapshot_folder

_OBJECTS = "files/md5"
_IN_GIT = ("results/*.md", "results/*.json", METRICS_FILE)
_MODEL_DEPTH = 3  # of results/DATASET/MODEL


@dataclass
class Needs:
    """What one run of the pipeline needs of the cache."""

    files: set[str] = field(default_factory=set)
    snapshots: set[str] = field(default_factory=set)  # those of the files that cannot be made again
    holds_erased: bool = False  # in a snapshot that the workspace has lost, and so cannot purge


class CacheContents:
    def __init__(self, workspace: Workspace, copy: Path) -> None:
        self._workspace, self._folders = workspace, (workspace.root / DVC_CACHE, copy)
        self.in_workspace = set(file_sizes(workspace.root / DVC_CACHE))
        self._trees: dict[str, Tree] = {}

    def needs(self, read: ReadFile) -> Needs:
        needs, outputs = Needs(), _current_outputs(read)
        for name in datasets_listed(read(DATASET_LIST)):
            snapshot = outputs.get(snapshot_folder(Path(), name))
            if snapshot and not self._files(snapshot) <= self.in_workspace and self._holds_erased(name, snapshot):
                needs.holds_erased = True
            for path, md5 in outputs.items():
                if dataset_of(path) == name:
                    needs.files |= self._files(md5)
            needs.snapshots |= self._files(snapshot) if snapshot else set()
        return needs

    def _holds_erased(self, name: str, snapshot: str) -> bool:
        with self._workspace.database.reading() as session:
            if last_erasure_id(session, name) is None:
                return False
            if not find_dataset(session, name):
                return True
            redactor = SnapshotRedactor(redaction_of(session, name), self._workspace.frames)
        try:
            return bool(redactor.findings(lambda file: self._open(self._tree(snapshot)[file])))
        except UNREADABLE:
            return True

    def _files(self, md5: str) -> set[str]:
        return set(map(_path, (md5, *self._tree(md5).values())))

    def _tree(self, md5: str) -> Tree:
        if md5.endswith(FOLDER) and md5 not in self._trees:
            with suppress(FileNotFoundError), self._open(md5) as file:
                self._trees[md5] = parse_tree(file.read())
        return self._trees.get(md5, {})

    def _open(self, md5: str) -> IO[bytes]:
        for file in (folder / _path(md5) for folder in self._folders):
            if file.exists() and is_intact(file):
                return file.open("rb")
        raise FileNotFoundError(md5)


def is_intact(file: Path) -> bool:
    """Whether a file of the cache is what its name says. DVC's records of its runs are named otherwise."""
    if not file.match(f"{_OBJECTS}/*/*"):
        return True
    return md5_of_file(file) == file.parent.name + file.name.removesuffix(FOLDER)


def _path(md5: str) -> str:
    return f"{_OBJECTS}/{md5[:2]}/{md5[2:]}"


def _current_outputs(read: ReadFile) -> dict[Path, str]:
    """Leave out what dvc.lock names but `dvc gc` deletes: files in git, and models that were taken off the list."""
    outputs = {path: md5 for path, md5 in outputs_in(read("dvc.lock")).items() if not any(map(path.match, _IN_GIT))}
    try:
        models = yaml.safe_load(read("params.yaml"))["models"]
    except (yaml.YAMLError, KeyError, TypeError):
        return outputs
    return {path: md5 for path, md5 in outputs.items() if len(path.parts) <= _MODEL_DEPTH or path.parts[2] in models}
