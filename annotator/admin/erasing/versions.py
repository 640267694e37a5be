"""Rewrites the versions, the branches and the working dvc.lock, and tells which of DVC's files nothing then needs."""

import json
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path

from annotator.admin.erasing.commits import Changes, Tip, commit_changes, tips
from annotator.admin.erasing.dvc_objects import FOLDER, DvcObjects
from annotator.admin.erasing.locks import WEIGHTS, IncompleteError, Lock, LockRedactor, lock_text, outputs, parse_lock
from annotator.durable import write_whole
from annotator.progress import Progress
from annotator.versioning.contents import datasets_listed
from annotator.versioning.dvc_lock import dataset_of
from annotator.versioning.git import ask_git, file_at, git
from annotator.workspace import DATASET_LIST, report_file, results_folder, snapshot_folder

_LOCK = "dvc.lock"
_LIST = re.compile(r"^datasets:.*", re.MULTILINE | re.DOTALL)


class VersionRewriter:
    def __init__(self, root: Path, objects: DvcObjects, redactor: LockRedactor) -> None:
        self._root, self._objects, self._redactor = root, objects, redactor
        self._tainted: set[str] = set()
        self._clean: set[str] = set()
        self._snapshots = defaultdict[str, set[str]](set)  # by dataset: those that any commit or run has named
        self._needed = defaultdict[str | None, set[str]](set)  # and what versions, branches and dvc.lock end up naming

    def survey(self, progress: Progress) -> None:
        """Sort the cache, and all that any commit or run has named. What else a remote has is somebody else's.

        The snapshots come first, as they tell who is in the rest.
        """
        snapshots = list(self._redactor.stored_snapshots())
        cached = set() if self._objects.outside_cache else self._objects.held_by()
        for done, md5 in enumerate(snapshots):
            progress("Looking through the snapshots", done / len(snapshots))
            self._redactor.findings(md5)
            if md5 in cached:
                (self._tainted if self._redactor.holds_erased(md5) else self._clean).add(md5)
        for lock in self._all_locks():
            for stage, out in outputs(lock):
                (self._tainted if self._redactor.is_tainted(stage, out) else self._clean).add(out["md5"])
                if (name := dataset_of(Path(out["path"]))) and Path(out["path"]) == snapshot_folder(Path(), name):
                    self._snapshots[name].add(out["md5"])
        # What a user has added to DVC by hand is theirs to judge.
        self._clean.update(out.hash_info.value for out in self._objects.repo.index.outs if out.stage.is_data_source)
        named = self._objects.with_files(self._tainted | self._clean | _folders(cached))
        self._tainted.update(filter(self._redactor.is_stray_with_erased, cached - named))

    def rewrite_tips(self, author: str, progress: Progress) -> tuple[list[Tip], list[Tip]]:
        """Return the versions and branches that have changed, and those that cannot for want of their files."""
        changes: dict[Tip, Changes] = {}
        incomplete, found = [], tips(self._root)
        for done, tip in enumerate(found):
            progress("Rewriting the versions", done / len(found))
            try:
                changes[tip] = self._changes(tip)
            except IncompleteError:
                incomplete.append(tip)
                changes[tip] = {}
        commit_changes(self._root, changes, author)
        git(self._root, "reset", "--quiet", "--", _LOCK, *(self._paths_in_git() if self._redactor.whole else ()))
        return [tip for tip, files in changes.items() if files], incomplete

    def rewrite_working_folder(self) -> bool:
        """Rewrite dvc.lock, and delete the models in results/ that may have learned. Return whether it could be."""
        path = self._root / _LOCK
        lock = parse_lock(path.read_text("utf-8"), _LOCK) if path.exists() else {}
        unharmed = {out["path"] for stage, out in outputs(lock) if not self._redactor.may_have_learned(stage)}
        for weights in results_folder(self._root, self._redactor.name).glob(f"*/{WEIGHTS}"):
            if weights.relative_to(self._root).as_posix() not in unharmed:
                shutil.rmtree(weights)
        try:
            if text := self._redacted(lock):
                write_whole(path, text)
        except IncompleteError:
            return False
        return True

    def unwanted(self, found_earlier: set[str]) -> set[str]:
        """Return the files that have to go: not those that are also part of something which stays."""
        tainted = self._tainted | (found_earlier - self._clean)
        staying = self._clean.union(_folders(self._objects.held_by() - tainted), *self._needed.values())
        return self._objects.with_files(tainted) - self._objects.with_files(staying)

    def needed_on(self, remote: str) -> set[str]:
        """Return what the versions and branches need of those datasets that were pushed there, and of no other."""
        pushed = (name for name, snapshots in self._snapshots.items() if snapshots & self._objects.held_by(remote))
        return {md5 for name in pushed for md5 in self._needed[name]}

    def has_others_snapshots(self, remote: str | None) -> bool:
        """Whether a snapshot with something erased is left there, or in the cache, that nothing of ours names."""
        left = self._objects.held_by(remote) - self._needed[self._redactor.name]
        return any(md5 in left and self._redactor.holds_erased(md5) for md5 in self._redactor.stored_snapshots())

    def forget_runs(self, unwanted: set[str]) -> None:
        """Keep DVC from looking for those files in place of running a stage."""
        for path, lock in self._runs():
            if any(out["md5"] in unwanted for _, out in outputs(lock)):
                path.unlink()

    def _changes(self, tip: Tip) -> Changes:
        name, listing = self._redactor.name, file_at(self._root, tip.commit, DATASET_LIST)
        names = datasets_listed(listing)
        if tip.is_version and name not in names:  # Its dvc.lock may still have the stages, which DVC ignores.
            return {}
        text = self._redacted(parse_lock(file_at(self._root, tip.commit, _LOCK), f"{tip.ref}:{_LOCK}"))
        changes: dict[str, str | None] = {_LOCK: text} if text else {}
        if self._redactor.whole and name in names:
            changes |= dict.fromkeys(self._paths_in_git())
            changes[DATASET_LIST] = _LIST.sub(
                f"datasets: {json.dumps([each for each in names if each != name])}\n", listing
            )
        return changes

    def _redacted(self, lock: Lock) -> str | None:
        """Return the lock's new text, if it needs one. Whatever it then names is kept."""
        new = deepcopy(lock)
        try:
            if lock:
                self._redactor.redact(new)
        except IncompleteError:
            self._keep(lock)
            raise
        self._keep(new)
        return lock_text(new) if new != lock else None

    def _keep(self, lock: Lock) -> None:
        for _, out in outputs(lock):
            self._needed[dataset_of(Path(out["path"]))].add(out["md5"])

    def _paths_in_git(self) -> list[str]:
        name, here = self._redactor.name, Path()
        files = results_folder(here, name), report_file(here, name, "md"), report_file(here, name, "json")
        return [DATASET_LIST, *map(str, files)]

    def _all_locks(self) -> Iterator[Lock]:
        for commit in ask_git(self._root, "rev-list", "--all", "--full-history", "--", _LOCK).split():
            yield parse_lock(file_at(self._root, commit, _LOCK), f"{commit}:{_LOCK}")
        if (self._root / _LOCK).exists():
            yield parse_lock((self._root / _LOCK).read_text("utf-8"), _LOCK)
        if not self._objects.outside_cache:
            yield from (lock for _, lock in self._runs())

    def _runs(self) -> Iterator[tuple[Path, Lock]]:
        """Yield what DVC remembers of each stage that it has run, as a lock with that one stage."""
        for path in Path(self._objects.repo.stage_cache.cache_dir).glob("*/*/[!.]*"):
            yield path, {"stages": {"run": parse_lock(path.read_text("utf-8"), str(path))}}


def _folders(objects: set[str]) -> set[str]:
    return {md5 for md5 in objects if md5.endswith(FOLDER)}
