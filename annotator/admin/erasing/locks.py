"""Tells which of the outputs that a dvc.lock names hold something erased, and makes ones that do not."""

import gzip
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePath
from typing import IO, Any

from annotator.admin.erasing.dvc_objects import FOLDER, DvcObjects, Tree
from annotator.admin.erasing.results import can_name_subjects, is_blank, is_stray_with_erased, redacted, with_erasures
from annotator.admin.erasing.snapshots import Findings, SnapshotRedactor, read_manifest
from annotator.errors import UserError
from annotator.media.store import FrameStore
from annotator.versioning.redaction import Redaction
from annotator.versioning.snapshots.layout import MANIFEST
from annotator.workspace import notes_file, report_file, results_folder, snapshot_folder

Stage = dict[str, Any]
Lock = dict[str, Any]  # the contents of a dvc.lock
UNREADABLE = (FileNotFoundError, KeyError, ValueError, EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error)
WEIGHTS, FOLD_COUNT = "weights", "folds.txt"  # a model's folder, and the one file in it that has learned nothing
_TEXT_STARTS = (b"{", b"<", b"i")  # of JSON, HTML and a table, whose first column is "image"


class IncompleteError(Exception):
    """A snapshot's files are missing or damaged, so it cannot be rewritten."""


class LockRedactor:
    def __init__(self, objects: DvcObjects, store: FrameStore, name: str, redaction: Redaction, whole: bool) -> None:
        """With `whole` the dataset is deleted, and so all of its outputs have to go."""
        self.name, self.whole = name, whole
        self._objects, self._redaction = objects, redaction
        self._snapshots = SnapshotRedactor(redaction, store)
        self._snapshot_path = snapshot_folder(Path(), name)
        self.findings = cache(self._findings)
        self._is_changed = cache(lambda path, md5: self._redacted(path, md5) != objects.read(md5))
        self._new_snapshot = cache(self._rewrite_snapshot)

    def stored_snapshots(self) -> Iterator[str]:
        """Yield every snapshot of the dataset that DVC has, also those of runs that were never committed."""
        for md5 in sorted(self._objects.all()):
            if md5.endswith(FOLDER) and MANIFEST in self._objects.tree(md5):
                with suppress(UserError, TypeError, *UNREADABLE):
                    if read_manifest(self._opener(md5))["name"] == self.name:
                        yield md5

    def holds_erased(self, snapshot: str) -> bool:
        """Whether it does, or cannot be looked into."""
        return self.whole or (found := self.findings(snapshot)) is None or bool(found)

    def is_ours(self, path: PurePath) -> bool:
        name, here = self.name, Path()
        files = (notes_file(here, name), *(report_file(here, name, suffix) for suffix in ("html", "md", "json")))
        return path in (self._snapshot_path, *files) or path.is_relative_to(results_folder(here, name))

    def snapshot_in(self, lock: Lock) -> str | None:
        return next((out["md5"] for _, out in outputs(lock) if Path(out["path"]) == self._snapshot_path), None)

    def is_tainted(self, stage: Stage, out: dict[str, Any]) -> bool:
        """Whether an output of the stage has to go."""
        path, md5 = Path(out["path"]), out["md5"]
        if not self.is_ours(path):
            return False
        if path == self._snapshot_path:
            return self.holds_erased(md5)
        if path.name == WEIGHTS:
            has_models = bool(self._objects.tree(md5).keys() - {FOLD_COUNT})
            return has_models and (self.whole or self.may_have_learned(stage))
        if not can_name_subjects(path) or md5 not in self._objects:
            return False
        return not is_blank(path, self._objects.read(md5)) if self.whole else self._is_changed(path, md5)

    def may_have_learned(self, stage: Stage) -> bool:
        """Whether the stage was run on a snapshot that has erased labels, or that cannot be looked into."""
        source = self._snapshot_dependency(stage)
        return not source or (found := self.findings(source["md5"])) is None or found.has_labels

    def is_stray_with_erased(self, md5: str) -> bool:
        is_text = self._objects.read(md5, 1) in _TEXT_STARTS
        return is_text and is_stray_with_erased(self._objects.read(md5), self.name, self._redaction)

    def redact(self, lock: Lock) -> None:
        """Have the lock name new outputs. What they depend on stays, so that `dvc repro` runs those stages again."""
        if self.whole:
            ours = [stage for stage, out in outputs(lock) if self.is_ours(Path(out["path"]))]
            lock["stages"] = {name: stage for name, stage in lock["stages"].items() if stage not in ours}
            return
        old = self.snapshot_in(lock)
        for stage, out in outputs(lock):
            if self.is_tainted(stage, out):
                out |= self._described(self._replacement(Path(out["path"]), out["md5"]))
        if not (new := self.snapshot_in(lock)) or new == old:
            return
        for stage, out in outputs(lock):
            path, source = Path(out["path"]), self._snapshot_dependency(stage)
            if path == notes_file(Path(), self.name) and out["md5"] in self._objects:
                notes = with_erasures(self._objects.read(out["md5"]), self._redaction)
                out |= self._described(self._objects.add(notes))
            elif path.name == WEIGHTS and source and source["md5"] == old and not self.may_have_learned(stage):
                source |= self._described(new)  # These models stay, so the next purge must find what they are of.

    def _findings(self, snapshot: str) -> Findings | None:
        try:
            return self._snapshots.findings(self._opener(snapshot))
        except UNREADABLE:
            return None

    def _replacement(self, path: Path, md5: str) -> str:
        if path == self._snapshot_path:
            return self._new_snapshot(md5)
        if path.name == WEIGHTS:
            return self._objects.add_tree({FOLD_COUNT: self._objects.add(b"0\n")})
        return self._objects.add(self._redacted(path, md5))

    def _rewrite_snapshot(self, md5: str) -> str:
        tree: Tree = dict(self._objects.tree(md5))

        def write(name: str, content: bytes) -> None:
            tree[name] = self._objects.add(content)

        try:
            names = self._snapshots.rewrite(self._opener(md5), write)
        except UNREADABLE as error:
            raise IncompleteError from error
        return self._objects.add_tree({name: tree[name] for name in names})

    def _redacted(self, path: Path, md5: str) -> bytes:
        return redacted(path, self._objects.read(md5), self._redaction)

    def _described(self, md5: str) -> dict[str, Any]:
        if files := self._objects.tree(md5).values():
            return {"md5": md5, "size": sum(map(self._objects.size, files)), "nfiles": len(files)}
        return {"md5": md5, "size": self._objects.size(md5)}

    def _snapshot_dependency(self, stage: Stage) -> dict[str, Any] | None:
        return next((dep for dep in stage.get("deps", ()) if Path(dep["path"]) == self._snapshot_path), None)

    def _opener(self, snapshot: str) -> Callable[[str], IO[bytes]]:
        return lambda name: self._objects.open(self._objects.tree(snapshot)[name])


def outputs(lock: Lock) -> Iterator[tuple[Stage, dict[str, Any]]]:
    """Yield each output that has a hash, with its stage."""
    return ((stage, out) for stage in lock.get("stages", {}).values() for out in stage.get("outs", ()) if "md5" in out)


def parse_lock(text: str, where: str) -> Lock:
    from dvc.utils.serialize import parse_yaml  # DVC writes YAML 1.2, in which some hashes are quoted otherwise.

    lock: Lock = parse_yaml(text, where)
    return lock


def lock_text(lock: Lock) -> str:
    from dvc.utils.serialize import dumps_yaml

    return str(dumps_yaml(lock))
