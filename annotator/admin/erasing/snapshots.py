"""Takes what was erased out of a snapshot, and leaves the rest of it as it is, a colleague's work included.

It works on the stored JSON, so that a snapshot keeps the format that it was written in.
"""

import gzip
import io
import json
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import IO, Any

from annotator.db.frames import frame_mark
from annotator.durable import write_whole
from annotator.media.pages import gaps_in, only_pages
from annotator.media.store import FrameStore, digest_of
from annotator.versioning.redaction import Redaction
from annotator.versioning.snapshots.field_history import unerased_attributes
from annotator.versioning.snapshots.layout import MANIFEST, FieldHistory, FrameKey, check_format, recording_file

Open = Callable[[str], IO[bytes]]  # a file, by its name in the snapshot
Write = Callable[[str, bytes], None]
Row = dict[str, Any]
_HASH_LENGTH = 16  # in a file's name


@dataclass
class Findings:
    frames: dict[FrameKey, str] = field(default_factory=dict)  # the digest of each that has to go
    recordings: set[str] = field(default_factory=set)  # the paths of those that have to go
    has_labels: bool = False  # that have to go
    has_traces: bool = False  # in frames that stay: an erased subject's name or attributes, or pages of their file

    def __bool__(self) -> bool:
        return bool(self.frames or self.recordings) or self.has_labels or self.has_traces


class SnapshotRedactor:
    """Snapshots share most of their files, which are named for their contents. So each is looked through once."""

    def __init__(self, redaction: Redaction, store: FrameStore) -> None:
        self._redaction, self._store = redaction, store
        self._in_frames: dict[tuple[str, ...], Findings] = {}
        self._in_history: dict[tuple[str, frozenset[FrameKey]], bool] = {}

    def findings(self, open_file: Open) -> Findings:
        manifest, found = read_manifest(open_file), Findings()
        trails = self._trails(manifest)
        history = _field_history(open_file, trails)
        for name in manifest["frames"]:
            if (files := (name, *trails)) not in self._in_frames:
                self._in_frames[files] = self._frame_findings(_parsed(open_file, name), history)
            found.frames |= self._in_frames[files].frames
            found.has_traces |= self._in_frames[files].has_traces
        keys = frozenset(found.frames)
        paths, hides = {path for path, _ in keys}, self._redaction.erased.has_recording
        recordings = manifest.get("recordings", ())
        found.recordings = {
            row["path"] for row in recordings if hides(row["path"], row["digest"], row["path"] in paths)
        }
        for name in manifest["history"]:
            if (name, keys) not in self._in_history:
                self._in_history[name, keys] = any(self._hides(row, found) for row in _parsed(open_file, name))
            if self._in_history[name, keys]:
                found.has_labels = True
                break
        return found

    def rewrite(self, open_file: Open, write: Write) -> set[str]:
        """Write the files that change, under new names and the manifest last. Return the names that it has now."""
        manifest, found = read_manifest(open_file), self.findings(open_file)
        pages = defaultdict(set)
        for name in manifest["frames"]:
            for row in _parsed(open_file, name):
                if _key(row) not in found.frames:
                    pages[row["digest"]].add(row["index"])
        erased = self._redaction.erased
        affected = {*found.frames.values(), *(digest for digest in pages if erased.current_digest(digest) != digest)}
        new_digests: dict[str, str] = {}
        packs = (self._pack(pack, open_file, write, affected, pages, new_digests) for pack in manifest["images"])
        manifest["images"] = [pack for pack in packs if pack]
        marks = {frame_mark(*key) for key in found.frames}
        fields = _field_history(open_file, self._trails(manifest))
        redact: dict[str, Callable[[Any], Any]] = {
            "frames": lambda rows: [
                self._frame(row, new_digests, fields) for row in rows if _key(row) not in found.frames
            ],
            "history": lambda rows: [row for row in rows if not self._hides(row, found)],
            "trails": lambda history: {mark: fields for mark, fields in history.items() if mark not in marks},
        }
        names = {MANIFEST, *(pack["file"] for pack in manifest["images"])}
        if kept := [row for row in manifest.pop("recordings", ()) if row["path"] not in found.recordings]:
            manifest["recordings"] = kept
            names.update(recording_file(row[column]) for row in kept for column in ("digest", "index_digest"))
        for part in redact.keys() & manifest.keys():
            manifest[part] = list(_rewritten(manifest[part], redact[part], open_file, write))
            names.update(manifest[part])
        write(MANIFEST, json.dumps(manifest, indent=1).encode())
        return names

    def rewrite_folder(self, folder: Path) -> bool:
        """Rewrite a snapshot on disk, and return whether it changed. A rerun deletes what a kill has left over."""
        before = (folder / MANIFEST).read_bytes()
        names = self.rewrite(lambda name: (folder / name).open("rb"), lambda name, new: write_whole(folder / name, new))
        for path in folder.rglob("*"):
            if path.is_file() and path.relative_to(folder).as_posix() not in names:
                path.unlink()
        return (folder / MANIFEST).read_bytes() != before

    def _trails(self, manifest: Row) -> list[str]:
        """Return the files of the field history, which matter only once frames are imported again."""
        return manifest.get("trails", []) if self._redaction.erased.values_again else []

    def _frame_findings(self, rows: list[Row], history: FieldHistory) -> Findings:
        found, erased = Findings(), self._redaction.erased
        for row in rows:
            if self._redaction.hides_frame(_key(row), row.get("subject"), row["digest"]):
                found.frames[_key(row)] = row["digest"]
            elif erased.current_digest(row["digest"]) != row["digest"] or self._frame(row, {}, history) != row:
                found.has_traces = True
        return found

    def _hides(self, revision: Row, found: Findings) -> bool:
        key, created_at = _key(revision), datetime.fromisoformat(revision["created_at"])
        return key in found.frames or self._redaction.hides_revision(key, revision["eye"], created_at)

    def _frame(self, row: Row, new_digests: dict[str, str], history: FieldHistory) -> Row:
        new = row | {"digest": new_digests.get(row["digest"], row["digest"])}
        if row.get("subject"):
            new["subject"] = self._redaction.subject_of(_key(row), row["subject"])
        if row.get("attributes"):
            new["attributes"] = unerased_attributes(self._redaction.erased, _key(row), row["attributes"], history)
        return new

    def _pack(
        self,
        pack: Row,
        open_file: Open,
        write: Write,
        affected: set[str],
        pages: dict[str, set[int]],
        new_digests: dict[str, str],
    ) -> Row | None:
        """Return the manifest's entry for a zip of images, once the `affected` ones have only the `pages` that stay."""
        images = {}
        with open_file(pack["file"]) as file, zipfile.ZipFile(file) as old:
            if affected.isdisjoint(digests := old.namelist()):
                return pack
            for digest in filter(pages.__contains__, digests):
                content = old.read(digest)
                if digest in affected:
                    content = self._with_pages(digest, content, pages[digest])
                    new_digests[digest] = digest_of(content)
                images[new_digests.get(digest, digest)] = content
        if not images:
            return None
        zipped = io.BytesIO()
        with zipfile.ZipFile(zipped, "w") as new:
            for digest, content in images.items():
                new.writestr(zipfile.ZipInfo(digest), content)
        write(name := f"images/{digest_of(' '.join(images).encode())[:_HASH_LENGTH]}.zip", zipped.getvalue())
        return {"file": name, "first": next(iter(images)), "count": len(images)}

    def _with_pages(self, digest: str, content: bytes, pages: set[int]) -> bytes:
        """Prefer the file that the frames have in the database, so that a restore takes them for the same."""
        current = self._redaction.erased.current_digest(digest)
        stored = self._store.intact(current) if current != digest else None
        return stored if stored and pages.isdisjoint(gaps_in(stored)) else only_pages(content, pages)


def read_manifest(open_file: Open) -> Row:
    with open_file(MANIFEST) as file:
        manifest: Row = json.load(file)
    check_format(manifest["format"], Path("snapshots", manifest["name"]))
    return manifest


def _rewritten(names: list[str], redact: Callable[[Any], Any], open_file: Open, write: Write) -> Iterator[str]:
    for name in names:
        if (new := redact(old := _parsed(open_file, name))) == old:
            yield name
        elif new:
            content = json.dumps(new).encode()
            new_name = f"{name.partition('-')[0]}-{digest_of(content)[:_HASH_LENGTH]}.json.gz"
            write(new_name, gzip.compress(content, mtime=0))
            yield new_name


def _field_history(open_file: Open, names: list[str]) -> FieldHistory:
    return {key: fields for name in names for key, fields in _parsed(open_file, name).items()}


def _parsed(open_file: Open, name: str) -> Any:
    with open_file(name) as file:
        return json.loads(gzip.decompress(file.read()))


def _key(row: Row) -> FrameKey:
    return row["path"], row["index"]
